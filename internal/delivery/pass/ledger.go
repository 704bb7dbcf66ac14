package pass

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/ownership"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/sources"
)

// Ledger holds what each Placement wants on each cluster, and whether it is Ready there.
//
// Each Placement's pass writes its own entry and only reads the others, so no pass plans for another. An entry
// has the versions of the inputs that it was made from, and a reader with other versions ignores it. A
// Placement without a usable entry counts as wanting everything, so an empty or outdated Ledger is safe. The
// zero value is ready, and safe for concurrent use.
type Ledger struct {
	mu         sync.Mutex
	namespaces map[string]*page
}

// page is one namespace's part of the Ledger, by the names of Placements.
type page struct {
	entries map[string]*entry
	// readers are to be run again when an entry changes.
	readers map[string]bool
}

// entry is the result of one pass. It is never changed.
type entry struct {
	spec   specVersion
	shared sharedVersion
	data   map[plan.DataKey]plan.DataVersion
	// blocked is true if it could not be planned.
	blocked bool
	// clusters are the attached ones, as the pass read them.
	clusters map[string]*v1alpha1.SpokeCluster
	// planned is nil if it is blocked. maySelect, or anywhere, then says where it may be meant to run.
	planned   map[string]*Rendered
	maySelect sets.Set[string]
	anywhere  bool
	// unsettled has each cluster with a plan or a Bundle, unless it is Ready at its planned content.
	unsettled map[string]progress
}

// specVersion identifies the inputs that are one Placement's own.
type specVersion struct {
	uid        types.UID
	generation int64
	deleting   bool
	source     *sources.Snapshot
}

func versionOf(p *v1alpha1.Placement, source *sources.Snapshot) specVersion {
	return specVersion{p.UID, p.Generation, p.DeletionTimestamp != nil, source}
}

// sharedVersion identifies the inputs that a namespace's Placements have in common, but for the clusters.
type sharedVersion struct {
	// sets is the version of the ClusterSets and the PlacementDefaults.
	sets string
	// commits are in the order of their Fleets' names.
	commits []*commits.Commit
}

func (in *Inputs) sharedVersion() sharedVersion {
	version := sharedVersion{sets: in.SetsVersion() + in.DefaultsVersion()}
	var fleets []string
	for fleet := range in.Pinned {
		if fleet.Namespace == in.Key.Namespace {
			fleets = append(fleets, fleet.Name)
		}
	}
	slices.Sort(fleets)
	for _, name := range fleets {
		version.commits = append(version.commits, in.Pinned[types.NamespacedName{Namespace: in.Key.Namespace, Name: name}])
	}
	return version
}

func (v sharedVersion) equal(other sharedVersion) bool {
	return v.sets == other.sets && slices.Equal(v.commits, other.commits)
}

// SetsVersion changes whenever a ClusterSet does.
func (in *Inputs) SetsVersion() (version string) {
	for _, name := range slices.Sorted(maps.Keys(in.Sets)) {
		version += string(commits.StampOf(in.Sets[name])) + "\n"
	}
	return version
}

// clusterEntry is what an entry says of one cluster.
type clusterEntry struct {
	// selected is also true if that cannot be told. rendered is nil if there is no plan.
	selected bool
	rendered *Rendered
	progress
}

type progress struct {
	accepted, ready bool
	// withdraws is true if it is not selected, and its objects have yet to be deleted.
	withdraws bool
}

func (e *entry) on(cluster string) clusterEntry {
	c := clusterEntry{rendered: e.planned[cluster]}
	c.selected = c.rendered != nil || e.anywhere || e.maySelect.Has(cluster)
	var unsettled bool
	if c.progress, unsettled = e.unsettled[cluster]; !unsettled && c.rendered != nil {
		c.accepted, c.ready = true, true
	}
	return c
}

// Record stores what a pass has found. It returns the Placements that have to be run again for it.
func (l *Ledger) Record(p *Pass) (wake []string) {
	next := p.entry()
	l.mu.Lock()
	defer l.mu.Unlock()
	page := l.pageOf(p.Key.Namespace)
	last := page.entries[p.Key.Name]
	if next == nil {
		delete(page.entries, p.Key.Name)
	} else {
		page.entries[p.Key.Name] = next
	}
	delete(page.readers, p.Key.Name)
	if !last.equal(next) {
		wake = slices.Collect(maps.Keys(page.readers))
		clear(page.readers) // Each of them reads again, if it still has to.
	}
	if len(page.entries)+len(page.readers) == 0 {
		delete(l.namespaces, p.Key.Namespace)
	}
	return wake
}

func (l *Ledger) pageOf(namespace string) *page {
	if l.namespaces == nil {
		l.namespaces = map[string]*page{}
	}
	if l.namespaces[namespace] == nil {
		l.namespaces[namespace] = &page{entries: map[string]*entry{}, readers: map[string]bool{}}
	}
	return l.namespaces[namespace]
}

func (e *entry) equal(other *entry) bool {
	if e == nil || other == nil {
		return e == other
	}
	return e.spec == other.spec && e.blocked == other.blocked && e.shared.equal(other.shared) &&
		maps.Equal(e.data, other.data) && maps.Equal(e.unsettled, other.unsettled) && e.anywhere == other.anywhere && e.maySelect.Equal(other.maySelect) &&
		len(differences(e.clusters, other.clusters))+len(differences(e.planned, other.planned)) == 0
}

// entry returns nil for a Placement that is gone.
func (p *Pass) entry() *entry {
	if p.Placement == nil {
		return nil
	}
	e := &entry{
		spec: versionOf(p.Placement, p.latest), shared: p.sharedVersion(), data: p.plan.Data, blocked: p.Obstacle != nil,
		clusters: p.Clusters, planned: p.plan.Clusters, unsettled: map[string]progress{},
	}
	switch {
	case p.DeletedByAccident(), e.blocked && !p.aligned: // The first is not planned until it is back.
		e.anywhere = true
	case e.blocked:
		input := p.PlanInput()
		selected, err := plan.Select(input)
		e.maySelect, e.anywhere = sets.New[string](), err != nil
		if selected.Choice != nil { // An old copy may be the only one that works, and needs its dependencies.
			e.maySelect = input.Incumbents
		}
		for _, target := range selected.Targets {
			e.maySelect.Insert(target.Cluster.Name)
		}
	}
	for i := range p.view.Clusters {
		c := &p.view.Clusters[i]
		var now progress
		if !e.blocked && c.Current() {
			now.accepted, now.ready = c.Issued.Accepted, c.Ready()
		}
		if !now.accepted || !now.ready {
			now.withdraws = !e.on(c.Name).selected && p.withdrawsFrom(c.Name)
			e.unsettled[c.Name] = now
		}
	}
	return e
}

// Read returns the entries of the Placements of a pass's namespace. Until StopReading, or the next change
// that Record reports, the pass's Placement is among those that Record wakes.
func (l *Ledger) Read(p *Pass, placements []*v1alpha1.Placement) *Others {
	others := &Others{clusters: p.Clusters, siblings: make([]sibling, 0, len(placements))}
	l.mu.Lock()
	page := l.pageOf(p.Key.Namespace)
	page.readers[p.Key.Name] = true
	for _, placement := range placements {
		if placement.Name != p.Key.Name {
			others.siblings = append(others.siblings, sibling{placement, page.entries[placement.Name]})
		}
	}
	l.mu.Unlock()
	slices.SortFunc(others.siblings, func(a, b sibling) int { return strings.Compare(a.Name, b.Name) })

	shared := p.sharedVersion()
	for i, s := range others.siblings {
		var source *sources.Snapshot
		if s.Spec.SourceRef != nil {
			source = p.Sources.Latest(*s.Spec.SourceRef)
		}
		if s.entry != nil && (s.entry.spec != versionOf(s.Placement, source) || !s.entry.shared.equal(shared) || !p.dataIsCurrent(s.entry.data)) {
			others.siblings[i].entry = nil
		}
	}
	fleets := p.alignment()
	for _, lag := range fleets.Lagging(p.Key.Namespace, p.Sources.Latest) {
		want := ownership.Want{Name: ownership.FleetName(lag.Fleet), Certainty: ownership.Planning}
		if lag.Stuck {
			want.Certainty = ownership.Unknown
		}
		others.fleets = append(others.fleets, want)
	}
	exists := func(name string) bool { return others.find(name) != nil || name == p.Key.Name && p.Placement != nil }
	if !fleets.Complete(p.Key.Namespace, exists) {
		others.fleets = append(others.fleets, ownership.Want{Certainty: ownership.Planning})
	}
	return others
}

// dataIsCurrent reports whether another Placement was planned from the Secrets and ConfigMaps that are current for this
// pass. For one that both read, that is the version in this pass's own plan, so that no edit is seen by half.
func (p *Pass) dataIsCurrent(theirs map[plan.DataKey]plan.DataVersion) bool {
	for key, version := range theirs {
		own, shared := p.plan.Data[key]
		if shared && own != version || !shared && !p.DataIsAt(key, version) {
			return false
		}
	}
	return true
}

// StopReading says that a Placement's decision did not depend on the others after all.
func (l *Ledger) StopReading(placement types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.pageOf(placement.Namespace).readers, placement.Name)
}
