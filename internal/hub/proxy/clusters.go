package proxy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/hub/gitowned"
	"pennant.dev/pennant/internal/protocol/tunnel"
)

const apiVersion = tunnel.Group + "/" + tunnel.Version

// discovery offers no watch or delete, so the garbage collector and the namespace controller skip this resource.
var discovery = metav1.APIResourceList{
	TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
	GroupVersion: apiVersion,
	APIResources: []metav1.APIResource{
		{Name: resource, SingularName: "cluster", Namespaced: true, Kind: "Cluster", Verbs: []string{"get", "list"}},
		{Name: resource + "/" + subresource, Namespaced: true, Kind: "Cluster", Verbs: []string{"create", "delete", "get", "patch", "update"}},
		{Name: resource + "/" + logSubresource, Namespaced: true, Kind: "Cluster", Verbs: []string{"get"}},
	},
}

// openAPI describes nothing, as nothing here is written. Without it, the API server logs an error every minute.
var openAPI = map[string]json.RawMessage{
	"/openapi/v2": []byte(`{"swagger":"2.0","info":{"title":"` + tunnel.Group + `","version":"` + tunnel.Version + `"},"paths":{}}`),
	"/openapi/v3": []byte(`{"paths":{}}`),
}

type clusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []tunnel.Cluster `json:"items"`
}

func (s *server) serveClusters(w http.ResponseWriter, r *http.Request, call request) {
	wantsTable := strings.Contains(r.Header.Get("Accept"), "as=Table")
	if call.cluster != "" {
		if !s.authorize(w, r, call, permission{verb: "get", purpose: "seeing a cluster"}) {
			return
		}
		cluster, found := s.requireGrant(w, r, call)
		if !found.granted {
			return
		}
		clusterSets, err := gitowned.ClusterSets(r.Context(), s.cache)
		views := s.withTunnels(r.Context(), viewOf(clusterSets, call.namespace, cluster))
		switch err = errors.Join(err, s.withholdValues(r.Context(), call, views)); {
		case err != nil:
			s.fail(w, r, err)
		case wantsTable:
			writeJSON(w, tableOf(views...))
		default:
			writeJSON(w, views[0])
		}
		return
	}

	query := r.URL.Query()
	if watch := query.Get("watch"); watch != "" && watch != "false" && watch != "0" {
		tunnel.Refuse(w, r, http.StatusMethodNotAllowed, "clusters cannot be watched; list them")
		return
	}
	byLabel, labelErr := labels.Parse(query.Get("labelSelector"))
	byField, fieldErr := fields.ParseSelector(query.Get("fieldSelector"))
	if err := errors.Join(labelErr, fieldErr); err != nil {
		tunnel.Refuse(w, r, http.StatusBadRequest, "invalid selector: %v", err)
		return
	}
	call.cluster, _ = byField.RequiresExactMatch(metav1.ObjectNameField) // as RBAC's resourceNames see it
	if !s.authorize(w, r, call, permission{verb: "list", purpose: "listing clusters"}) {
		return
	}
	views, err := s.list(r.Context(), call.namespace, byLabel, byField)
	switch err = errors.Join(err, s.withholdValues(r.Context(), call, views)); {
	case err != nil:
		s.fail(w, r, err)
	case wantsTable:
		writeJSON(w, tableOf(views...))
	default:
		writeJSON(w, clusterList{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: "ClusterList"}, Items: views})
	}
}

func (s *server) list(ctx context.Context, namespace string, byLabel labels.Selector, byField fields.Selector) ([]tunnel.Cluster, error) {
	clusterSets, setsErr := gitowned.ClusterSets(ctx, s.cache)
	clusters, clustersErr := gitowned.Clusters(ctx, s.cache)
	if err := errors.Join(setsErr, clustersErr); err != nil {
		return nil, err
	}
	namespaces := []string{namespace}
	if namespace == "" {
		namespaces = grantedNamespaces(clusterSets)
	}
	slices.SortFunc(clusters, func(a, b v1alpha1.SpokeCluster) int { return cmp.Compare(a.Name, b.Name) })
	views := []tunnel.Cluster{}
	for _, namespace := range namespaces {
		for i := range clusters {
			cluster := &clusters[i]
			if byLabel.Matches(labels.Set(cluster.Labels)) && grantOf(clusterSets, namespace, cluster).granted &&
				byField.Matches(fields.Set{metav1.ObjectNameField: cluster.Name, "metadata.namespace": namespace}) {
				views = append(views, viewOf(clusterSets, namespace, cluster))
			}
		}
	}
	return s.withTunnels(ctx, views...), nil
}

func viewOf(clusterSets selection.Sets, namespace string, cluster *v1alpha1.SpokeCluster) tunnel.Cluster {
	return tunnel.Cluster{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiVersion, Kind: "Cluster"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: cluster.Name, Labels: cluster.Labels, CreationTimestamp: cluster.CreationTimestamp},
		Spec:       v1alpha1.SpokeClusterSpec{Values: cluster.Spec.Values, Drain: cluster.Spec.Drain, Suspend: cluster.Suspended()},
		Status:     tunnel.ClusterStatus{Properties: cluster.Status.Properties, ClusterSets: clusterSets.GrantsOf(namespace).SetsOn(cluster)},
	}
}

// withTunnels asks about all the clusters at once, as other replicas may have to answer.
func (s *server) withTunnels(ctx context.Context, views ...tunnel.Cluster) []tunnel.Cluster {
	names := sets.New[string]()
	for i := range views {
		names.Insert(views[i].Name)
	}
	access := s.Tunnels.Access(ctx, names.UnsortedList()...)
	for i := range views {
		views[i].Status.Tunnel, views[i].Status.Connected = access[views[i].Name]
	}
	return views
}

func tableOf(views ...tunnel.Cluster) metav1.Table {
	table := metav1.Table{
		TypeMeta: metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: "Table"},
		ColumnDefinitions: []metav1.TableColumnDefinition{
			{Name: "Name", Type: "string", Format: "name"}, {Name: "Connected", Type: "boolean"}, {Name: "Tunnel", Type: "string"}, {Name: "Age", Type: "string"},
		},
	}
	for _, view := range views {
		row := metav1.TableRow{Cells: []any{
			view.Name, view.Status.Connected, cmp.Or(view.Status.Tunnel, "<unknown>"), duration.HumanDuration(time.Since(view.CreationTimestamp.Time)),
		}}
		// A table has no use for these, and they are large.
		view.Spec.Values, view.Status.Properties = nil, nil
		row.Object.Raw, _ = json.Marshal(view) // strings and bools cannot fail
		table.Rows = append(table.Rows, row)
	}
	return table
}

func writeJSON[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body)
}
