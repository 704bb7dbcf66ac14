package pass

import (
	"maps"
	"reflect"
	"slices"
	"sort"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// Memo keeps what one Placement's passes have worked out about each cluster, so that the next reads only the clusters
// that have changed. It has no bearing on the result. The zero value is ready.
type Memo struct {
	// basis and planned are what the rows were made from, besides each cluster's own objects.
	basis   *basis
	planned map[string]*Rendered
	// rows are sorted by name.
	rows []row
	// healthy counts, by stage, the rows that are at rest. restless names the others.
	healthy  map[int]int32
	restless sets.Set[string]
	// finished is set while the rollout may be at rest.
	finished *finished
	// touched are the clusters to describe again.
	touched sets.Set[string]
	// dropped are the clusters that the last Align left out.
	dropped []string
	// view is the memory of the last pass's view, which that pass may have changed.
	view []rollout.Cluster

	// unobserved are the clusters that have been described since Observe last ran, with the plan observed. Nil is all.
	unobserved sets.Set[string]
	observed   map[string]*Rendered
}

// basis is all that describeCluster reads, apart from the time and what is one cluster's own.
type basis struct {
	spec                        *v1alpha1.PlacementSpec
	scopes                      scopes
	sets                        string
	granted, blocked, behindGit bool
	staged                      bool
	started                     time.Time
}

type row struct {
	rollout.Cluster
	// healthySince is set while Issued.HealthyFor grows with the time.
	healthySince time.Time
	// prunes is true if the cluster may have objects to delete, so that its handovers matter.
	prunes bool
}

// Touch says that these clusters' SpokeClusters, identities or Bundles may have come, gone or changed.
func (m *Memo) Touch(clusters ...string) {
	if m.touched == nil {
		m.touched = sets.New[string]()
	}
	m.touched.Insert(clusters...)
}

// Touched returns the clusters that were given to Touch since the last New. Do not change it.
func (m *Memo) Touched() sets.Set[string] { return m.touched }

// describeClusters gives a pass the view of each cluster that the Placement selects or has a Bundle for. While the
// rollout is at rest, it only counts the healthy ones.
func (m *Memo) describeClusters(p *Pass) {
	now := &basis{
		scopes: p.scopes, sets: p.SetsVersion(), started: p.Started,
		granted: p.grants != nil, blocked: p.Obstacle != nil, behindGit: p.behindGit, staged: p.strategy != nil,
	}
	if p.Placement != nil {
		now.spec = &p.Placement.Spec
	}
	if !reflect.DeepEqual(m.basis, now) {
		m.rows, m.planned, m.unobserved, m.finished = m.rows[:0], nil, nil, nil
		m.healthy, m.restless = map[int]int32{}, sets.New[string]()
		m.Touch(slices.Collect(maps.Keys(p.Bundles))...)
	}
	m.Touch(differences(m.planned, p.plan.Clusters)...)
	m.basis, m.planned = now, p.plan.Clusters
	m.update(p)

	p.view.Clusters = m.view[:0]
	for _, name := range sets.List(m.restless) {
		r := m.find(name)
		if r.advance(p.Now); r.Healthy() && !r.prunes {
			m.restless.Delete(name)
			m.healthy[r.Stage]++
		} else if p.view.Clusters = append(p.view.Clusters, r.Cluster); r.prunes {
			p.pruning = append(p.pruning, name)
		}
	}
	if m.finished != nil && p.view.Calm() && reflect.DeepEqual(m.finished, p.finishedAs(p.Placement.Status.Rollout, p.Placement.Status.Prune)) {
		p.view.AtRest = m.healthy
	} else {
		m.finished, p.view.Clusters = nil, slices.Grow(p.view.Clusters[:0], len(m.rows))
		for i := range m.rows {
			m.rows[i].advance(p.Now)
			p.view.Clusters = append(p.view.Clusters, m.rows[i].Cluster)
		}
	}
	m.view = p.view.Clusters
}

func (r *row) advance(now time.Time) {
	if !r.healthySince.IsZero() {
		r.Issued.HealthyFor = max(r.Issued.HealthyFor, now.Sub(r.healthySince))
	}
}

func (m *Memo) find(name string) *row {
	if i := sort.Search(len(m.rows), func(i int) bool { return m.rows[i].Name >= name }); i < len(m.rows) && m.rows[i].Name == name {
		return &m.rows[i]
	}
	return nil
}

// update describes the touched clusters again, and counts them as restless.
func (m *Memo) update(p *Pass) {
	touched, gone := sets.List(m.touched), sets.New[string]() // In order, so that a scan of the rows reads memory in order too.
	var added []row
	m.touched = nil
	for _, name := range touched {
		if m.unobserved != nil {
			m.unobserved.Insert(name)
		}
		last, b := m.find(name), p.Bundles[name]
		if last != nil && !m.restless.Has(name) {
			m.healthy[last.Stage]--
		}
		if b == nil && p.plan.Clusters[name] == nil {
			if m.restless.Delete(name); last != nil {
				gone.Insert(name)
			}
			continue
		}
		next := row{Cluster: p.describeCluster(name, p.scopes)}
		if b != nil {
			next.healthySince, next.prunes = b.healthySince(), b.Statement.Action == bundle.Withdraw || !b.leftovers().None()
			if b.waitsForHub() { // Its HeardSince is the present.
				m.Touch(name)
			}
		}
		if m.restless.Insert(name); last == nil {
			added = append(added, next)
			continue
		}
		if !last.SameTask(next.Cluster) {
			m.finished = nil
		}
		*last = next
	}
	if len(added)+len(gone) > 0 {
		m.rows, m.finished = append(slices.DeleteFunc(m.rows, func(r row) bool { return gone.Has(r.Name) }), added...), nil
		slices.SortFunc(m.rows, func(a, b row) int { return strings.Compare(a.Name, b.Name) })
	}
}

// finished is all that a finished decision read or recorded, apart from the basis and the clusters.
type finished struct {
	uid, attempt, rollbackRequest string
	approved, skipped             sets.Set[v1alpha1.PendingApproval]
	rollout                       *v1alpha1.RolloutStatus
	prune                         *v1alpha1.PruneStatus
}

func (p *Pass) finishedAs(recorded *v1alpha1.RolloutStatus, prune *v1alpha1.PruneStatus) *finished {
	if recorded = recorded.DeepCopy(); recorded != nil { // Leave out what follows the clusters' health.
		recorded.Settled = false
		for i := range recorded.Stages {
			recorded.Stages[i].Clusters = v1alpha1.ClusterCounts{}
		}
	}
	v := &p.view
	return &finished{v.UID, v.Attempt, v.RollbackRequest, sets.New(v.Approved...), sets.New(v.Skipped...), recorded, prune.DeepCopy()}
}

// noteDecision lets the next passes rest, if a decision on all clusters has left nothing to do.
func (m *Memo) noteDecision(p *Pass, d Decision) {
	if p.view.AtRest == nil && d.Finished() && !d.WaitsForOthers && p.view.Calm() {
		m.finished = p.finishedAs(d.Rollout, d.Prune)
	}
}

// differences returns the keys under which two maps differ. Neither may have been changed in place.
func differences[T any](a, b map[string]*T) (keys []string) {
	if sameMap(a, b) {
		return nil
	}
	shared := 0
	for key, value := range b {
		was, found := a[key]
		if found {
			shared++
		}
		if was != value {
			keys = append(keys, key)
		}
	}
	if shared < len(a) {
		for key := range a {
			if b[key] == nil {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// sameMap reports whether a and b are one and the same map.
func sameMap[M ~map[string]V, V any](a, b M) bool {
	return reflect.ValueOf(a).Pointer() == reflect.ValueOf(b).Pointer()
}
