package preview

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/ops/clusterlist"
	"pennant.dev/pennant/internal/protocol/tunnel"
)

// standInGrant returns a ClusterSet that grants a namespace every cluster, under a name that no real one can have. It
// is for a tenant's preview, which knows of no cluster but those that are granted.
func standInGrant(namespace string) *v1alpha1.ClusterSet {
	set := setOfAllClusters("(granted)")
	set.Spec.Grants = []v1alpha1.Grant{{Namespace: namespace, Identity: v1alpha1.Identity{Type: v1alpha1.IdentityAgent}}}
	return set
}

// readGranted fills in the clusters and sets from the aggregated API, for a tenant who may not list them.
func (h *Hub) readGranted(ctx context.Context, namespace string) error {
	granted, err := clusterlist.Granted(ctx, h.reader, namespace)
	if meta.IsNoMatchError(err) {
		return errors.New("you may not list SpokeClusters, and the hub's aggregated API, which lists a tenant's, is off or down: ask an administrator, or leave out --live")
	} else if err != nil {
		return fmt.Errorf("reading the clusters that namespace %s is granted, which needs the role pennant-editor there: %w", namespace, err)
	}
	h.clusters.Items, h.sets.Items, h.members = nil, []v1alpha1.ClusterSet{*standInGrant(namespace)}, map[string][]string{}
	for _, view := range granted {
		if len(view.Status.ClusterSets) == 0 {
			return errors.New("this hub does not show tenants what a preview needs: have it upgraded, or leave out --live")
		}
		if view.Status.ValuesWithheld {
			return fmt.Errorf("cluster %s has values, which you may not read: --live needs the role pennant-editor in namespace %s, or get on clusters/values (API group %s)",
				view.Name, namespace, tunnel.Group)
		}
		cluster := v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: view.Name, Labels: view.Labels}, Spec: view.Spec}
		cluster.Status.Properties = view.Status.Properties
		if view.Status.Connected { // Scheduling chooses no other.
			cluster.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionConnected, Status: metav1.ConditionTrue}}
		}
		h.clusters.Items = append(h.clusters.Items, cluster)
		for _, set := range view.Status.ClusterSets {
			if h.members[set] == nil {
				h.sets.Items = append(h.sets.Items, *setOfAllClusters(set))
			}
			h.members[set] = append(h.members[set], view.Name)
		}
	}
	return nil
}

// narrowToSet returns a Placement that selects only the members of its ClusterSet by name, if that is how they are
// known. A tenant is not shown a set's selector.
func (h *Hub) narrowToSet(placement *v1alpha1.Placement) *v1alpha1.Placement {
	selection := placement.Spec.Clusters
	if h == nil || selection.ClusterSetRef == nil || h.members[selection.ClusterSetRef.Name] == nil {
		return placement
	}
	narrowed := placement.DeepCopy()
	narrowed.Spec.Clusters.Names = []string{""} // An empty list would be an error.
	for _, name := range h.members[selection.ClusterSetRef.Name] {
		if selection.Names == nil || slices.Contains(selection.Names, name) {
			narrowed.Spec.Clusters.Names = append(narrowed.Spec.Clusters.Names, name)
		}
	}
	return narrowed
}

// grantsAreUnknown reports whether this is a tenant's Fleet without a hub. Its objects are checked all the same.
func (f *Fleet) grantsAreUnknown() bool {
	return !f.Live() && f.repository.options.Namespace != v1alpha1.FleetNamespace
}

const errGrantsUnknown = undetermined("only the hub knows which clusters its namespace is granted")
