package clusterset

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/gitowned"
)

// memberships remembers each set's clusters, so that a change to one cluster reads only that one.
type memberships struct {
	mu    sync.Mutex
	bySet map[string]*membership
}

type membership struct {
	spec v1alpha1.ClusterSetSpec
	// changed has the clusters to look at again.
	members, changed sets.Set[string]
}

// note takes a SpokeCluster, or a Fleet, which may change how every cluster's labels are read.
func (m *memberships) note(object client.Object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, isCluster := object.(*v1alpha1.SpokeCluster); !isCluster {
		clear(m.bySet)
	}
	for _, known := range m.bySet {
		known.changed.Insert(object.GetName())
	}
}

func (m *memberships) forget(set string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.bySet, set)
}

// count returns how many clusters a set has, and how many it has read to tell.
func (m *memberships) count(ctx context.Context, cache client.Reader, set *v1alpha1.ClusterSet, selector labels.Selector) (count, read int, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	known := m.bySet[set.Name]
	if known == nil || !equality.Semantic.DeepEqual(known.spec, set.Spec) {
		clusters, err := gitowned.Clusters(ctx, cache)
		if err != nil {
			return 0, 0, err
		}
		known = &membership{spec: set.Spec, members: sets.New[string](), changed: sets.New[string]()}
		for i := range clusters {
			if selector.Matches(labels.Set(clusters[i].Labels)) {
				known.members.Insert(clusters[i].Name)
			}
		}
		m.bySet[set.Name], read = known, len(clusters)
	}
	for name := range known.changed {
		cluster, err := gitowned.Cluster(ctx, cache, name)
		if err != nil {
			return 0, 0, err
		}
		if cluster != nil && selector.Matches(labels.Set(cluster.Labels)) {
			known.members.Insert(name)
		} else {
			known.members.Delete(name)
		}
		read++
	}
	known.changed = sets.New[string]()
	return known.members.Len(), read, nil
}
