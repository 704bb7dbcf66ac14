package live

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/kube/fluxsource"
	"pennant.dev/pennant/internal/ops/overview"
)

// snapshotEvery is the least time between two Snapshots, so that a rollout's stream of changes costs a bounded share of a CPU.
const snapshotEvery = 100 * time.Millisecond

// Snapshot is all that the Hub held at one time. It is never changed. Show it only through a Viewer.
type Snapshot struct {
	Freshness
	clusters   []*Cluster
	sets       selection.Sets
	namespaces []*namespace
	made       time.Time
	outdated   chan struct{}
}

// Freshness says how far a Snapshot can be trusted.
type Freshness struct {
	// Failure is why the objects may be out of date, as they have been since FailingSince. It is nil if they are current.
	Failure      error
	FailingSince time.Time
	// SilentSince is when pennant-hub last ran, if it does not now. Nothing then updates the objects' status.
	SilentSince time.Time

	unlisted        sets.Set[*Kind]
	leaseUnreadable bool
}

// Loading reports whether any of the kinds has yet to be read for the first time. Until the Bundles have been, a
// Placement has deliveries only to the clusters that are not ready.
func (f Freshness) Loading(kinds ...*Kind) bool { return f.unlisted.HasAny(kinds...) }

// Outdated is closed once something has changed.
func (s *Snapshot) Outdated() <-chan struct{} { return s.outdated }

func (s *Snapshot) isOutdated() bool {
	select {
	case <-s.outdated:
		return true
	default:
		return false
	}
}

type namespace struct {
	name        string
	feeds       []Feed
	placements  []*Placement
	projections []*Projection
	withdrawals []overview.Withdrawal
}

// Feed is a source or a Fleet: what brings commits to the Placements.
type Feed struct {
	overview.Step
	Namespace, Revision string

	kind *Kind
}

// Projection is one with its objects.
type Projection struct {
	*v1alpha1.Projection
	statuses []*v1alpha1.ProjectedStatus
}

// Snapshot returns the present state or, while that changes quickly, one that is at most snapshotEvery old.
func (h *Hub) Snapshot() *Snapshot {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.snapshot; s != nil && (!s.isOutdated() || time.Since(s.made) < snapshotEvery) {
		return s
	}
	s := h.index.snapshot()
	s.Freshness = Freshness{Failure: h.failure(), FailingSince: h.failingSince, SilentSince: h.silentSince, unlisted: sets.New[*Kind](), leaseUnreadable: h.leaseUnreadable}
	if h.watches == nil {
		s.unlisted.Insert(kinds...)
	}
	for scope, watch := range h.watches {
		if !watch.listed {
			s.unlisted.Insert(scope.kind)
		}
	}
	h.snapshot = s
	return s
}

func (x index) snapshot() *Snapshot {
	s := &Snapshot{
		clusters: x.clusters(),
		sets:     selection.SetsOf(valuesOf(list[*v1alpha1.ClusterSet](x, groupKey{kind: ClusterSets}))),
		outdated: make(chan struct{}),
	}
	names, deleted := sets.New[string](), map[string][]string{}
	for key := range x {
		names.Insert(key.namespace)
		if placements := x[groupKey{kind: Placements, namespace: key.namespace}]; key.kind == Bundles && (placements == nil || placements.byName[key.owner] == nil) {
			deleted[key.namespace] = append(deleted[key.namespace], key.owner)
		}
	}
	for _, name := range sets.List(names.Delete("")) {
		s.namespaces = append(s.namespaces, x.namespace(name, deleted[name]))
	}
	s.made = time.Now()
	return s
}

// clusters returns the SpokeClusters by name. The slice is shared, and never changed.
func (x index) clusters() []*Cluster {
	key := groupKey{kind: SpokeClusters}
	g := x[key]
	if g == nil {
		return nil
	}
	if g.clusters == nil {
		g.clusters = make([]*Cluster, len(g.byName))
		for i, object := range list[*v1alpha1.SpokeCluster](x, key) {
			g.clusters[i] = &Cluster{Name: object.Name, Labels: object.Labels, Known: true, Connected: condition.Connected(object), Object: object}
		}
	}
	return g.clusters
}

// namespace sums one up. deleted names its Placements that are gone, but still have Bundles.
func (x index) namespace(name string, deleted []string) *namespace {
	placements := list[*v1alpha1.Placement](x, groupKey{kind: Placements, namespace: name})
	read := overview.Namespace{
		Name: name, Placements: valuesOf(placements), Fleets: valuesOf(list[*v1alpha1.Fleet](x, groupKey{kind: Fleets, namespace: name})),
	}
	n := &namespace{name: name}
	for _, kind := range sourceKinds {
		for _, object := range list[client.Object](x, groupKey{kind: kind, namespace: name}) {
			source := fluxsource.Of(object)
			read.Sources = append(read.Sources, source)
			n.feeds = append(n.feeds, Feed{overview.Step{Kind: source.Kind, Name: source.Name}, name, source.Revision(), kind})
		}
	}
	for _, fleet := range read.Fleets {
		n.feeds = append(n.feeds, Feed{overview.Step{Kind: Fleets.Kind, Name: fleet.Name}, name, fleet.Status.LastAcceptedRevision, Fleets})
	}
	stateOf := read.States()
	for i := range n.feeds {
		n.feeds[i].State = stateOf(n.feeds[i].Kind, n.feeds[i].Name)
	}
	for _, object := range placements {
		n.placements = append(n.placements, x.placement(object, stateOf(Placements.Kind, object.Name)))
	}
	for _, object := range list[*v1alpha1.Projection](x, groupKey{kind: Projections, namespace: name}) {
		n.projections = append(n.projections, &Projection{object, list[*v1alpha1.ProjectedStatus](x, groupKey{ProjectedStatuses, name, object.Name})})
	}
	slices.Sort(deleted)
	for _, placement := range deleted {
		n.withdrawals = append(n.withdrawals, overview.WithdrawalsAmong(valuesOf(list[*v1alpha1.Bundle](x, groupKey{Bundles, name, placement})))...)
	}
	return n
}

// placement works out a Placement's deliveries again only if it or one of its Bundles has changed.
func (x index) placement(object *v1alpha1.Placement, state condition.State) *Placement {
	key := groupKey{Bundles, object.Namespace, object.Name}
	var p Placement
	if g := x[key]; g == nil {
		p = *NewPlacement(object, nil)
	} else {
		if g.placement == nil || g.placement.Placement != object {
			g.placement = NewPlacement(object, list[*v1alpha1.Bundle](x, key))
		}
		p = *g.placement
	}
	p.Step.State, p.releases = state, list[*v1alpha1.Release](x, groupKey{Releases, object.Namespace, object.Name})
	return &p
}
