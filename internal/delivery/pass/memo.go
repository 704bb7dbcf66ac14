package pass

import (
	"maps"
	"reflect"
	"slices"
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

// describeClusters returns the view of each cluster that the Placement selects or has a Bundle for, and the names of
// those that prune.
func (m *Memo) describeClusters(in *Inputs, steered scopes) (view []rollout.Cluster, pruning []string) {
	now := &basis{
		scopes: steered, sets: in.SetsVersion(), started: in.Started,
		granted: in.grants != nil, blocked: in.Obstacle != nil, behindGit: in.behindGit, staged: in.strategy != nil,
	}
	if in.Placement != nil {
		now.spec = &in.Placement.Spec
	}
	if !reflect.DeepEqual(m.basis, now) {
		m.rows, m.planned, m.unobserved = m.rows[:0], nil, nil
		m.Touch(slices.Collect(maps.Keys(in.Bundles))...)
	}
	m.Touch(differences(m.planned, in.plan.Clusters)...)
	m.basis, m.planned = now, in.plan.Clusters
	m.update(in, steered)

	m.view = slices.Grow(m.view[:0], len(m.rows))
	for i := range m.rows {
		r := &m.rows[i]
		if !r.healthySince.IsZero() {
			r.Issued.HealthyFor = max(r.Issued.HealthyFor, in.Now.Sub(r.healthySince))
		}
		if m.view = append(m.view, r.Cluster); r.prunes {
			pruning = append(pruning, r.Name)
		}
	}
	return m.view, pruning
}

// update describes the touched clusters again.
func (m *Memo) update(in *Inputs, steered scopes) {
	touched, known, gone := m.touched, len(m.rows), sets.New[string]()
	m.touched = nil
	for _, name := range sets.List(touched) { // In order, so that a scan of the rows reads memory in order too.
		if m.unobserved != nil {
			m.unobserved.Insert(name)
		}
		i, found := slices.BinarySearchFunc(m.rows[:known], name, func(r row, name string) int { return strings.Compare(r.Name, name) })
		b := in.Bundles[name]
		if b == nil && in.plan.Clusters[name] == nil {
			if found {
				gone.Insert(name)
			}
			continue
		}
		next := row{Cluster: in.describeCluster(name, steered)}
		if b != nil {
			next.healthySince, next.prunes = b.healthySince(), b.Statement.Action == bundle.Withdraw || !b.leftovers().None()
			if b.waitsForHub() { // Its HeardSince is the present.
				m.Touch(name)
			}
		}
		if found {
			m.rows[i] = next
		} else {
			m.rows = append(m.rows, next)
		}
	}
	if len(m.rows) > known {
		slices.SortFunc(m.rows, func(a, b row) int { return strings.Compare(a.Name, b.Name) })
	}
	if len(gone) > 0 {
		m.rows = slices.DeleteFunc(m.rows, func(r row) bool { return gone.Has(r.Name) })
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
