package sim

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/sources"
)

// maxPasses is far more than any history needs to come to rest.
const maxPasses = 5000

// setup is what stays the same throughout a history.
type setup struct {
	clusters, fleets int
	// slowWorkloads makes an object take a step of its own to turn healthy, or to fail.
	slowWorkloads bool
}

// firstTaskOf returns the index in world.tasks at which a cluster's tasks begin. The hub's come before all of them.
func (s setup) firstTaskOf(c clusterID) int {
	return 1 + s.fleets + numPlacements + int(c)*(2+2*numPlacements)
}

// world is one history's git repository, hub and clusters.
type world struct {
	setup
	plans *planCache
	fault fault

	now time.Time
	// worktree becomes the next commit.
	worktree tree
	commits  []*commit
	hub      *hub
	spokes   []*spoke
	truth    truth
	prunes   prunes
	tasks    []*task

	writes, passes int
	checkingQuiet  bool
	metricsMended  bool
	seen           [numSituations]bool
	// exempted is true if a released agent has lost the race that checkDeletion describes.
	exempted  bool
	violation violation
	detail    string
	tracing   bool
	trace     []string
}

type commit struct {
	tree
	number int
	// moment is its index in the truth's timeline.
	moment int
	// snapshot is empty. The real code only compares its address, and the planner is given tree.
	snapshot sources.Snapshot
}

func newWorld(s setup, plans *planCache, f fault) *world {
	w := &world{setup: s, plans: plans, fault: f, now: time.Unix(1e9, 0)}
	w.truth.w = w
	w.worktree.versions = content{v1, v1, v1, v1}
	w.worktree.clusters[0].prod = true
	w.commits = []*commit{{tree: w.worktree}}
	w.truth.advance()

	api := &hubAPI{w: w, clusters: map[string]*v1alpha1.SpokeCluster{}, fleets: make([]v1alpha1.Fleet, s.fleets)}
	h := &hub{w: w, api: api, store: store{}}
	w.hub = h
	add := func(t *task, pass func(*task)) {
		t.pass = pass
		w.tasks = append(w.tasks, t)
	}
	add(&h.fetch, h.fetchHead)
	for f := range fleetID(s.fleets) {
		api.fleets[f].ObjectMeta = metav1.ObjectMeta{Namespace: namespace, Name: f.String(), UID: types.UID(f.String()), Generation: 1}
		add(&h.fleets[f], func(t *task) { h.syncFleet(t, f) })
	}
	for p := range placementID(numPlacements) {
		add(&h.placements[p], func(t *task) { h.reconcile(t, p) })
	}
	for c := range clusterID(s.clusters) {
		api.clusters[c.String()] = &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: c.String(), UID: types.UID(c.String())}}
		cluster := &spoke{w: w, id: c, online: true}
		w.spokes = append(w.spokes, cluster)
		add(&cluster.session, cluster.runSession)
		add(&cluster.workloads, cluster.startWorkloads)
		for p := range placementID(numPlacements) {
			a := &cluster.placements[p]
			a.w, a.spoke, a.id = w, cluster, p
			add(&a.sync, a.reconcile)
			add(&a.mirror, a.mirrorReport)
		}
		cluster.session.wake()
	}
	h.start()
	return w
}

// close ends the passes that are under way.
func (w *world) close() {
	for _, t := range w.tasks {
		t.kill()
	}
}

func (w *world) logf(format string, args ...any) {
	if w.tracing {
		w.trace = append(w.trace, fmt.Sprintf(format, args...))
	}
}

func (w *world) head() *commit { return w.commits[len(w.commits)-1] }

func (w *world) commitOf(snapshot *sources.Snapshot) *commit {
	for _, c := range w.commits {
		if &c.snapshot == snapshot {
			return c
		}
	}
	panic("a snapshot of no commit")
}

// push commits the worktree, if it has changed.
func (w *world) push() bool {
	last := w.head()
	if w.worktree == last.tree {
		return false
	}
	next := &commit{tree: w.worktree, number: len(w.commits)}
	w.commits = append(w.commits, next)
	next.moment = w.truth.advance()
	if w.tracing {
		w.logf("COMMIT %d", next.number)
		for _, line := range next.describe(&last.tree) {
			w.logf("    %s", line)
		}
	}
	w.hub.fetch.wake()
	return true
}

// run gives a task one turn, which takes a second.
func (w *world) run(t *task, pauses int) {
	w.now = w.now.Add(time.Second)
	if w.passes++; w.passes > maxPasses {
		w.fail(neverQuiet, "they are still busy after %d turns", maxPasses)
	}
	t.run(pauses)
}

// drain runs the tasks in turn until none is awake.
func (w *world) drain() {
	for busy := true; busy && w.violation == ""; {
		busy = false
		for _, t := range w.tasks {
			if t.runnable() && w.violation == "" {
				busy = true
				w.run(t, toTheEnd)
			}
		}
	}
}

// wakePollers wakes the tasks that asked to be run again shortly.
func (w *world) wakePollers() (woke bool) {
	for _, t := range w.tasks {
		if t.polls {
			t.wake()
			woke = true
		}
	}
	return woke
}

// skipToTimer moves the clock to the next time that a task has asked for, and wakes that task.
func (w *world) skipToTimer() bool {
	var next *task
	for _, t := range w.tasks {
		if !t.wakeAt.IsZero() && (next == nil || t.wakeAt.Before(next.wakeAt)) {
			next = t
		}
	}
	if next == nil {
		return false
	}
	if next.wakeAt.After(w.now) {
		w.now = next.wakeAt
	}
	w.logf("time passes")
	next.wakeAt = time.Time{}
	next.wake()
	return true
}

// settle runs until nothing is left to do but polls that change nothing.
func (w *world) settle() {
	for w.drain(); w.violation == ""; w.drain() {
		before := w.writes
		w.wakePollers()
		w.drain()
		if w.writes == before && !w.skipToTimer() {
			return
		}
	}
}
