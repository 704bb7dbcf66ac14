package scale

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/condition"
)

// The scenarios, by the names that -scenarios takes.
const (
	change   = "change"
	noop     = "noop"
	relabel  = "relabel"
	events   = "events"
	move     = "move"
	status   = "status"
	restart  = "restart"
	idle     = "idle"
	commands = "commands"
	web      = "web"
	replicas = "replicas"
	growth   = "growth"
	render   = "render"
	// first always runs, as the others build on it. bare is a part of change, and the rest of status.
	first, bare, burst, steady = "first", "bare", "burst", "steady"
	// These are the parts of events.
	reconnectOne, offlineOne, relabelOne = "reconnect-one", "offline-one", "relabel-one"
)

// idleFor is longer than --offline-after, so any cluster that the hub would take for silent turns Unknown within it.
func idleFor() time.Duration { return *offlineAfter * 7 / 6 }

type shape struct{ clusters, placements int }

// result is one scenario on one fleet.
type result struct {
	scenario string
	shape
	cost
	// For a change: until every agent had its envelope, and the time of one bare write for each cluster.
	offered, floor time.Duration
	// For status traffic: a delivery during it, the statuses still unwritten when that was Ready, and the lag of the sampled ones.
	delivery time.Duration
	backlog  int
	lags     []time.Duration
	// For one cluster's events: their number, and what an idle hub uses in the same time.
	events  int
	idleCPU time.Duration
	// For a restart: the clusters that turned Unknown.
	unknown int
	// For several replicas: the larger peak RSS of those that do not lead, in the change and since their start.
	followerRSS, followerPeak float64
}

// trial runs scenarios on one fleet, as it grows.
type trial struct {
	*fleet
	floor   *floor
	results *results
	// unsettled is true if the last scenario may have left the fleet out of order.
	unsettled bool
}

func (t *trial) shape() shape { return shape{len(t.agents), t.placements} }

func (t *trial) profileName(scenario string) string {
	return fmt.Sprintf("%s-%dx%d", scenario, len(t.agents), t.placements)
}

func (t *trial) measure(scenario string, work func()) result {
	return result{scenario: scenario, shape: t.shape(), cost: t.hub.measure(t.profileName(scenario), work)}
}

// record prints a result at once, with the targets that it decides, so that a run which is cut short still has them.
func (t *trial) record(r result) {
	t.results.runs = append(t.results.runs, r)
	if r.events > 0 {
		fmt.Println(eventRow(r).line())
	} else {
		fmt.Println(costRow(r).line())
	}
	for _, target := range t.results.targets() {
		if line := target.line(); !t.results.printed[line] {
			t.results.printed[line] = true
			fmt.Println("Target:", line)
		}
	}
}

// grow adds the Placements that the fleet lacks. A kept fleet that lacks none only comes to rest.
func (t *trial) grow(placements int) {
	if t.placements > 0 {
		t.mend()
	}
	if t.placements < placements {
		defer t.churn()()
		t.deliver(first, t.growTo(placements, standardObjects))
	}
}

// mend is the fleet's, after which the next scenario need not call it.
func (t *trial) mend() {
	t.fleet.mend()
	t.unsettled = false
}

func (t *trial) deliver(scenario, commit string) {
	t.record(t.measure(scenario, func() { t.fleet.deliver(commit) }))
}

// change takes turns with the floor, so that both meet the same machine, and keeps the median of each.
func (t *trial) change() {
	if t.floor == nil {
		t.floor = newFloor(t.fleet)
	}
	var runs, floors []result
	for range *trials {
		floors = append(floors, t.measure(bare, t.floor.write))
		commit := t.changeApps(1)
		var start time.Time
		r := t.measure(change, func() {
			defer t.churn()()
			start = time.Now()
			t.fleet.deliver(commit)
		})
		r.offered = t.lastOffer().Sub(start)
		runs = append(runs, r)
	}
	run, floor := medianRun(runs), medianRun(floors)
	run.floor, run.peakRSS = floor.wall, t.peakRSS
	t.record(floor)
	t.record(run)
}

func medianRun(runs []result) result {
	slices.SortFunc(runs, func(a, b result) int { return cmp.Compare(a.wall, b.wall) })
	return runs[len(runs)/2]
}

func (t *trial) move() {
	commit := t.moveAndDrop()
	t.record(t.measure(move, func() { t.deliverMove(commit) }))
}

// restart counts writes until the hub's grace for silent clusters has ended, but times only the fleet's return.
func (t *trial) restart() {
	t.notePeak()
	t.program.Kill()
	killed, commit := time.Now(), t.changeNothing()
	t.push(commit)
	var back time.Duration
	r := t.measure(restart, func() {
		start := time.Now()
		listening := t.fleet.restart(commit)
		back = time.Since(start)
		time.Sleep(time.Until(listening.Add(idleFor())))
		t.awaitReady(commit)
	})
	if r.wall = back; r.written.to(spokeClusters) > 0 {
		r.unknown = t.offlineSince(killed)
	}
	t.record(r)
}

// offlineSince counts the clusters that are not Connected, or have not been so all the time.
func (t *trial) offlineSince(since time.Time) (clusters int) {
	var all v1alpha1.SpokeClusterList
	check(t.t, t.api.List(t.t.Context(), &all))
	for i := range all.Items {
		cluster := &all.Items[i]
		if !condition.Connected(cluster) || meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionConnected).LastTransitionTime.After(since) {
			clusters++
		}
	}
	return clusters
}

func (t *trial) idle() { t.record(t.measure(idle, func() { time.Sleep(idleFor()) })) }

// projecting reports whether the fleet has its Projection.
func (f *fleet) projecting() bool { return f.read("fleet/deployments.yaml") != "" }

// status leaves out the burst on a kept fleet that has had it.
func (t *trial) status() {
	if t.projecting() {
		t.awaitMirrored()
	} else {
		t.burst()
	}
	t.steady()
}

// timeDelivery changes one Placement.
func (t *trial) timeDelivery() time.Duration {
	commit, start := t.changeApps(1), time.Now()
	t.fleet.deliver(commit)
	return time.Since(start)
}

// burst has every cluster report all its objects at once, and delivers while the hub works them off.
func (t *trial) burst() {
	var delivery time.Duration
	var written int
	commit := t.commit(projectionFile)
	r := t.measure(burst, func() {
		t.project(commit)
		delivery = t.timeDelivery()
		written = t.stored(statuses, etcdRange{CountOnly: true}).Count
		t.awaitMirrored()
	})
	r.delivery, r.backlog = delivery, len(t.agents)*standardObjects-written
	t.record(r)
}
