package scale

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// The scenarios, by the names that -scenarios takes.
const (
	change  = "change"
	noop    = "noop"
	relabel = "relabel"
	status  = "status"
	restart = "restart"
	idle    = "idle"
	growth  = "growth"
	render  = "render"
	// first always runs, as the others build on it. bare is a part of change, and the rest of status.
	first, bare, burst, steady = "first", "bare", "burst", "steady"
)

// idleFor is longer than --offline-after, so it covers the sweep that follows a restart.
const idleFor = 35 * time.Second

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
}

// trial runs scenarios on one fleet, as it grows.
type trial struct {
	*fleet
	floor   *floor
	results *results
}

func (t *trial) measure(scenario string, work func()) result {
	r := result{scenario: scenario, shape: shape{len(t.agents), t.placements}}
	r.cost = t.hub.measure(fmt.Sprintf("%s-%dx%d", scenario, r.clusters, r.placements), work)
	return r
}

func (t *trial) record(r result) {
	fmt.Println(costRow(r).line())
	t.results.runs = append(t.results.runs, r)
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
			start = time.Now()
			t.fleet.deliver(commit)
		})
		r.offered = t.lastOffer().Sub(start)
		runs = append(runs, r)
	}
	run, floor := medianRun(runs), medianRun(floors)
	run.floor = floor.wall
	t.record(floor)
	t.record(run)
}

func medianRun(runs []result) result {
	slices.SortFunc(runs, func(a, b result) int { return cmp.Compare(a.wall, b.wall) })
	return runs[len(runs)/2]
}

func (t *trial) restart() {
	t.program.Kill()
	commit := t.changeNothing()
	t.push(commit)
	t.record(t.measure(restart, func() { t.fleet.restart(commit) }))
}

func (t *trial) idle() { t.record(t.measure(idle, func() { time.Sleep(idleFor) })) }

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
