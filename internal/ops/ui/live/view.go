package live

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/ops/overview"
)

// View is what one user may see of a Snapshot. Pages count only what it holds, so no total tells of another tenant.
// Each list is sorted by namespace and name, and is never changed.
type View struct {
	Freshness
	// User is the name that the API server knows the user by.
	User string
	// HubAway is true if pennant-hub is known not to run.
	HubAway bool

	Clusters    []*Cluster
	Feeds       []Feed
	Placements  []*Placement
	Projections []*Projection
	Withdrawals []overview.Withdrawal

	rights rights
	sets   selection.Sets

	mu     sync.Mutex
	shared map[string]any
}

// Cluster is what a user may know of one.
type Cluster struct {
	Name   string
	Labels map[string]string
	// Known is false if only a Placement names the cluster, so that its labels and connection are not known.
	Known, Connected bool
	// Object is nil unless the user may list SpokeClusters.
	Object *v1alpha1.SpokeCluster
}

// Offline reports whether it is known to have no connection.
func (c *Cluster) Offline() bool { return c.Known && !c.Connected }

func newView(s *Snapshot, a *access) *View {
	v := &View{Freshness: s.Freshness, User: a.user, HubAway: a.hubAway || !s.SilentSince.IsZero(), rights: a.rights}
	if v.May("list", SpokeClusters, "") {
		v.Clusters = s.clusters
	}
	v.addClusters(a.granted)
	if v.May("list", ClusterSets, "") {
		v.sets = s.sets
	}
	for _, n := range s.namespaces {
		for _, feed := range n.feeds {
			if v.May("list", feed.kind, n.name) {
				v.Feeds = append(v.Feeds, feed)
			}
		}
		if v.May("list", Placements, n.name) && v.May("list", Bundles, n.name) {
			v.Placements, v.Withdrawals = append(v.Placements, n.placements...), append(v.Withdrawals, n.withdrawals...)
		}
		if v.May("list", Projections, n.name) {
			v.Projections = append(v.Projections, n.projections...)
		}
	}
	for _, p := range v.Placements {
		var unknown []*Cluster
		for d, i := range p.Among(v.Clusters) {
			if i < 0 {
				unknown = append(unknown, &Cluster{Name: d.Cluster})
			}
		}
		v.addClusters(unknown)
	}
	return v
}

// addClusters adds those whose names the View lacks. It leaves the old slice alone, which other Views may share.
func (v *View) addClusters(more []*Cluster) {
	if len(more) > 0 {
		all := slices.Concat(v.Clusters, more)
		slices.SortStableFunc(all, func(a, b *Cluster) int { return strings.Compare(a.Name, b.Name) })
		v.Clusters = slices.CompactFunc(all, func(a, b *Cluster) bool { return a.Name == b.Name })
	}
}

// maxShared is how many results one View keeps for Shared.
const maxShared = 16

// Shared returns the result of work, which must follow from only the View and the key. A user's open pages have the
// same View, so those that are alike do the work once.
func Shared[T any](v *View, key string, work func() T) T {
	v.mu.Lock()
	result, found := v.shared[key].(func() T)
	if !found {
		if len(v.shared) == 0 || len(v.shared) == maxShared {
			v.shared = map[string]any{}
		}
		result = sync.OnceValue(work)
		v.shared[key] = result
	}
	v.mu.Unlock()
	return result()
}

// May reports whether the user has a right. It knows of list on each watched kind, patch on Placements and
// SpokeClusters, and create on Approvals.
func (v *View) May(verb string, kind *Kind, namespace string) bool {
	return v.rights.has(verb, kind, namespace)
}

// Stale reports whether the states may no longer be true.
func (v *View) Stale() bool { return v.Failure != nil || v.HubAway }

// Cluster returns one by name, or nil.
func (v *View) Cluster(name string) *Cluster {
	return find(v.Clusters, func(c *Cluster) bool { return c.Name == name })
}

// Placement returns one by name, or nil.
func (v *View) Placement(namespace, name string) *Placement {
	return find(v.Placements, func(p *Placement) bool { return p.Namespace == namespace && p.Name == name })
}

// Projection returns one by name, or nil.
func (v *View) Projection(namespace, name string) *Projection {
	return find(v.Projections, func(p *Projection) bool { return p.Namespace == namespace && p.Name == name })
}

func find[T any](items []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return nil
}

// Releases returns a Placement's, newest first, or none if the user may not list them.
func (v *View) Releases(p *Placement) []*v1alpha1.Release {
	if !v.May("list", Releases, p.Namespace) {
		return nil
	}
	return slices.SortedFunc(slices.Values(p.releases), func(a, b *v1alpha1.Release) int { return cmp.Compare(b.Spec.Number, a.Spec.Number) })
}

// Statuses returns a Projection's objects, or none if the user may not list them.
func (v *View) Statuses(p *Projection) []*v1alpha1.ProjectedStatus {
	if !v.May("list", ProjectedStatuses, p.Namespace) {
		return nil
	}
	return p.statuses
}

// Explain says where a Placement stands on a cluster, or why it is not there, as pennant status --cluster does.
func (v *View) Explain(p *Placement, cluster *Cluster) Delivery {
	switch there := p.On(cluster.Name); {
	case there != nil:
		return *there
	case cluster.Object != nil && v.sets != nil:
		return newDelivery(p.alone().Deliveries([]v1alpha1.SpokeCluster{*cluster.Object}, v.sets, nil)[0])
	}
	return newDelivery(overview.Delivery{
		Namespace: p.Namespace, Placement: p.Name, Cluster: cluster.Name,
		State: overview.ReasonNotSelected, Message: "Its spec.clusters or spec.scheduling does not choose this cluster, or its namespace has no grant for it",
	})
}
