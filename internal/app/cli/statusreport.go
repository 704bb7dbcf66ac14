package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/ops/overview"
)

// statusReport is what pennant status shows, and its -o json.
type statusReport struct {
	Sources    []objectLine    `json:"sources"`
	Fleets     []objectLine    `json:"fleets"`
	Placements []placementLine `json:"placements"`
	Clusters   struct {
		Connected int      `json:"connected"`
		Offline   []string `json:"offline"`
	} `json:"clusters"`
	// Steering has the suspensions and holds that are in force.
	Steering []overview.Steering `json:"steering,omitempty"`
	// Drains has the clusters that are drained.
	Drains []overview.Drain `json:"drains,omitempty"`
	// Withdrawals are the Bundles of deleted Placements that a connected cluster has yet to carry out.
	Withdrawals []objectLine `json:"withdrawals,omitempty"`
	// Deliveries are there when a Placement or a cluster is named.
	Deliveries []overview.Delivery `json:"deliveries,omitempty"`
	// Notes say what -A may have missed.
	Notes []string `json:"notes,omitempty"`
}

type objectLine struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Ready     bool   `json:"ready"`
	Reason    string `json:"reason"`
	Revision  string `json:"revision,omitempty"`
	Message   string `json:"message"`
}

type placementLine struct {
	objectLine
	// Release is the number of its newest Release.
	Release  int64                   `json:"release,omitempty"`
	Clusters v1alpha1.ClusterCounts  `json:"clusters"`
	Rollout  *v1alpha1.RolloutStatus `json:"rollout,omitempty"`
	// Window is set while DeliveryWindows hold a change.
	Window *v1alpha1.WindowWait `json:"window,omitempty"`
}

// statusQuery is what pennant status was asked.
type statusQuery struct {
	// namespace is the one to show or, with all, one to look in.
	namespace string
	all       bool
	// otherNamespaces are more to look in, if the user cannot list them.
	otherNamespaces []string
	// placement and cluster, if set, are the only ones to show.
	placement, cluster string
}

func (q statusQuery) wantsDeliveries() bool { return q.placement != "" || q.cluster != "" }

func (q statusQuery) wantsCluster(name string) bool { return q.cluster == "" || q.cluster == name }

// statusReader fills a statusReport.
type statusReader struct {
	statusQuery
	hub    client.Client
	report *statusReport
	// tenant is true if the user may not list the SpokeClusters, or the ClusterSets.
	tenant   bool
	clusters []v1alpha1.SpokeCluster
	sets     selection.Sets
	// inherited has, by cluster, the suspensions of SpokeClusters that the Placements repeat.
	inherited map[string]overview.Steering
}

func readStatus(ctx context.Context, hub client.Client, query statusQuery) (*statusReport, error) {
	report := &statusReport{Sources: []objectLine{}, Fleets: []objectLine{}, Placements: []placementLine{}}
	r := &statusReader{statusQuery: query, hub: hub, report: report, inherited: map[string]overview.Steering{}}
	if err := r.readClusters(ctx); err != nil {
		return nil, err
	}
	where, read := "namespace "+query.namespace, func(ctx context.Context) error { return r.readNamespace(ctx, query.namespace) }
	if query.all {
		where, read = "any namespace that could be read", r.readAllNamespaces
	}
	if err := read(ctx); err != nil {
		return nil, err
	}
	if query.placement != "" && len(report.Placements) == 0 && len(report.Withdrawals) == 0 {
		return nil, fmt.Errorf("there is no Placement %s in %s", query.placement, where)
	}
	r.addSuspendedClusters()
	overview.SortDeliveries(report.Deliveries)
	return report, nil
}

// readClusters counts the clusters' connections, and keeps those that the query is about.
func (r *statusReader) readClusters(ctx context.Context) error {
	var clusters v1alpha1.SpokeClusterList
	var sets v1alpha1.ClusterSetList
	err := r.hub.List(ctx, &clusters)
	if err == nil && r.wantsDeliveries() {
		err = r.hub.List(ctx, &sets)
	}
	if r.tenant = apierrors.IsForbidden(err); err != nil && !r.tenant {
		return overview.ExplainMissingKind(err)
	}
	r.sets, r.report.Clusters.Offline = selection.SetsOf(sets.Items), []string{}
	for _, cluster := range clusters.Items {
		if condition.Connected(&cluster) {
			r.report.Clusters.Connected++
		} else {
			r.report.Clusters.Offline = append(r.report.Clusters.Offline, cluster.Name)
		}
		if r.wantsCluster(cluster.Name) {
			r.clusters = append(r.clusters, cluster)
			if drain := overview.DrainOf(&cluster); drain != nil {
				r.report.Drains = append(r.report.Drains, *drain)
			}
		}
	}
	if r.cluster != "" && len(r.clusters) == 0 && !r.tenant {
		return fmt.Errorf("there is no SpokeCluster %s", r.cluster)
	}
	return nil
}

func (r *statusReader) readAllNamespaces(ctx context.Context) error {
	names, complete, err := overview.ReadableNamespaces(ctx, r.hub, append([]string{r.namespace}, r.otherNamespaces...))
	if err != nil {
		return err
	}
	if !complete {
		r.report.Notes = append(r.report.Notes,
			"you may not list the hub's namespaces, so this has only those that your kubeconfig or your rights point to; add another with -n")
	}
	for _, name := range names {
		if err := r.readNamespace(ctx, name); apierrors.IsForbidden(err) {
			r.report.Notes = append(r.report.Notes, fmt.Sprintf("namespace %s is left out: %v", name, err))
		} else if err != nil {
			return err
		}
	}
	return nil
}

// readNamespace adds a namespace to the report. After an error it has added nothing.
func (r *statusReader) readNamespace(ctx context.Context, name string) error {
	namespace, err := overview.Read(ctx, r.hub, name)
	if err != nil {
		return err
	}
	withdrawals, err := namespace.Withdrawals(ctx, r.hub)
	if err != nil {
		return err
	}
	withdrawals = slices.DeleteFunc(withdrawals, func(w overview.Withdrawal) bool {
		return r.placement != "" && w.Placement != r.placement || !r.wantsCluster(w.Cluster)
	})
	if r.placement != "" && !namespace.Only(r.placement) && len(withdrawals) == 0 {
		return nil
	}
	deliveries, err := r.readDeliveries(ctx, namespace)
	if err != nil {
		return err
	}
	r.addObjects(namespace)
	r.report.Deliveries = append(r.report.Deliveries, deliveries...)
	for _, step := range withdrawals {
		r.report.Withdrawals = append(r.report.Withdrawals, objectLine{Namespace: name, Name: step.Name, Reason: step.Reason, Message: step.Message})
	}
	return nil
}

func (r *statusReader) readDeliveries(ctx context.Context, namespace *overview.Namespace) ([]overview.Delivery, error) {
	if !r.wantsDeliveries() {
		return nil, nil
	}
	wanted := client.MatchingLabels{}
	if r.placement != "" {
		wanted[v1alpha1.LabelPlacement] = r.placement
	}
	if r.cluster != "" {
		wanted[v1alpha1.LabelCluster] = r.cluster
	}
	var bundles v1alpha1.BundleList
	if err := r.hub.List(ctx, &bundles, client.InNamespace(namespace.Name), wanted); err != nil {
		return nil, err
	}
	if r.tenant {
		return namespace.ReportedDeliveries(bundles.Items, r.cluster), nil
	}
	return namespace.Deliveries(r.clusters, r.sets, bundles.Items), nil
}

// addObjects adds a line for each source, Fleet and Placement, and what steers the Placements.
func (r *statusReader) addObjects(namespace *overview.Namespace) {
	stateOf := namespace.States()
	line := func(kind, name, revision string) objectLine {
		state := stateOf(kind, name)
		return objectLine{Namespace: namespace.Name, Name: name, Ready: state.Phase == condition.Ready, Reason: state.Reason, Revision: revision, Message: state.Message}
	}
	report := r.report
	for _, source := range namespace.Sources {
		report.Sources = append(report.Sources, line(source.Kind, source.Name, source.Revision()))
	}
	for _, fleet := range namespace.Fleets {
		report.Fleets = append(report.Fleets, line("Fleet", fleet.Name, fleet.Status.LastAcceptedRevision))
	}
	for i := range namespace.Placements {
		p := &namespace.Placements[i]
		report.Placements = append(report.Placements, placementLine{
			objectLine: line("Placement", p.Name, p.Status.LastAttemptedRevision), Release: p.Status.Release, Clusters: p.Status.Clusters, Rollout: p.Status.Rollout,
			Window: p.Status.Window,
		})
		for _, s := range overview.PlacementSteering(p) {
			if s.Cluster == "" || r.wantsCluster(s.Cluster) {
				report.Steering = append(report.Steering, s)
			}
		}
		for _, s := range overview.InheritedSteering(p) {
			if r.wantsCluster(s.Cluster) {
				r.inherited[s.Cluster] = s
			}
		}
	}
}

// addSuspendedClusters adds the SpokeClusters that are suspended, but not those that a named Placement does not reach.
func (r *statusReader) addSuspendedClusters() {
	if len(r.clusters) == 0 { // A tenant knows only what its Placements say.
		for _, name := range slices.Sorted(maps.Keys(r.inherited)) {
			r.report.Steering = append(r.report.Steering, r.inherited[name])
		}
		return
	}
	reached := map[string]bool{}
	for _, delivery := range r.report.Deliveries {
		if delivery.State != overview.ReasonNotSelected {
			reached[delivery.Cluster] = true
		}
	}
	for i := range r.clusters {
		if s, suspended := overview.ClusterSteering(&r.clusters[i]); suspended && (r.placement == "" || reached[s.Cluster]) {
			r.report.Steering = append(r.report.Steering, s)
		}
	}
}
