package projection

import (
	"context"
	"slices"
	"sync"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/condition"
)

// clusterUpdates passes the updates of a SpokeCluster for which matters is true, and all other events.
func clusterUpdates(matters func(before, after *v1alpha1.SpokeCluster) bool) predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return matters(e.ObjectOld.(*v1alpha1.SpokeCluster), e.ObjectNew.(*v1alpha1.SpokeCluster))
	}}
}

func connectionChanged(before, after *v1alpha1.SpokeCluster) bool {
	return condition.Connected(before) != condition.Connected(after)
}

// mirroredClusters remembers which clusters each Projection mirrors, so that a cluster that connects or goes offline
// queues no other Projection. The zero value is ready, and safe for concurrent use.
type mirroredClusters struct {
	mu sync.Mutex
	// names are sorted. They are nil while a pass reads the clusters, as it may then miss a change to any of them.
	names map[ctrl.Request][]string
}

// begin is called before a pass reads the clusters.
func (m *mirroredClusters) begin(projection ctrl.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.names == nil {
		m.names = map[ctrl.Request][]string{}
	}
	m.names[projection] = nil
}

// set follows begin. The clusters are sorted by name.
func (m *mirroredClusters) set(projection ctrl.Request, clusters []*v1alpha1.SpokeCluster) {
	names := make([]string, len(clusters))
	for i, cluster := range clusters {
		names[i] = cluster.Name
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.names[projection] = names
}

func (m *mirroredClusters) forget(projection ctrl.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.names, projection)
}

// projectionsOf returns the Projections that mirror a cluster, or may.
func (m *mirroredClusters) projectionsOf(_ context.Context, cluster client.Object) (requests []ctrl.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for projection, names := range m.names {
		if _, found := slices.BinarySearch(names, cluster.GetName()); found || names == nil {
			requests = append(requests, projection)
		}
	}
	return requests
}
