package scale

import (
	"os"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
)

const (
	// offlineEvents is how many clusters go offline and return, and relabelEvents the most that are relabelled.
	offlineEvents, relabelEvents = 10, 10
	// reconnectPause leaves the hub the time to compare an agent's reports, before the next agent comes.
	reconnectPause = 15 * time.Millisecond
)

// pingEvery is how often the gateway pings an idle agent, which is nearly all that an idle hub does. Agents that last
// spoke together are pinged together, so only whole periods can be compared.
func pingEvery() time.Duration { return *offlineAfter / 3 }

// events measures the hub's CPU for what happens to one cluster: the mean of many, one at a time, less the idle hub's.
func (t *trial) events() {
	leaving := t.agents[:min(offlineEvents, len(t.agents))]
	t.settle()
	t.collectGarbage()

	// The hub does nothing about a closed connection until --offline-after has passed, so that wait is the idle spell.
	// It is profiled like the others, so that the profiler's own cost is taken off too.
	saveProfiles := t.profile(t.profileName("idle-spell"))
	start := time.Now()
	idleSpell := t.window(func() {
		for i, a := range leaving {
			time.Sleep(time.Until(start.Add(time.Duration(i) * 2 * pingEvery() / offlineEvents)))
			a.disconnect()
		}
	})
	saveProfiles()
	record := func(scenario string, work func() (events int)) {
		defer t.profile(t.profileName(scenario))()
		r := result{scenario: scenario, shape: t.shape()}
		r.cost = t.window(func() { r.events = work() })
		r.idleCPU = time.Duration(float64(idleSpell.cpu) * ratio(r.wall, idleSpell.wall))
		t.record(r)
	}

	time.Sleep(time.Until(start.Add(*offlineAfter - pingEvery()/10)))
	record(offlineOne, func() int {
		t.awaitOffline(len(leaving))
		for i, a := range leaving {
			check(t.t, a.connect(t.ctx))
			t.awaitOffline(len(leaving) - 1 - i)
			time.Sleep(pingEvery() / 20)
		}
		return len(leaving)
	})

	t.collectGarbage()
	record(reconnectOne, func() (events int) {
		for start := time.Now(); time.Since(start) < pingEvery()*9/10; events++ {
			t.reconnect(t.agents[events%len(t.agents)])
			time.Sleep(reconnectPause)
		}
		return events
	})

	t.collectGarbage()
	record(relabelOne, func() (events int) {
		for start := time.Now(); events < 3 || events < relabelEvents && time.Since(start) < 2*pingEvery(); events++ {
			t.fleet.deliver(t.relabel())
			time.Sleep(pingEvery() / 20)
		}
		return events
	})
}

// window returns the hub's CPU from the start of work until the end of the period of pings in which it ends.
func (h *hub) window(work func()) (c cost) {
	before, _ := h.usage()
	start := time.Now()
	work()
	time.Sleep(pingEvery() - time.Since(start)%pingEvery())
	after, _ := h.usage()
	check(h.t, h.group.Err())
	return cost{wall: time.Since(start), cpu: after - before}
}

// collectGarbage has the hub do so now. On a large heap, one collection inside a window would outweigh all its events.
func (h *hub) collectGarbage() { check(h.t, download(h.profiler, "heap?gc=1", os.DevNull)) }

// reconnect returns as soon as the hub has answered the new connection.
func (f *fleet) reconnect(a *agent) {
	a.disconnect()
	before := a.states.Load()
	check(f.t, a.connect(f.ctx))
	for start := time.Now(); a.states.Load() == before; time.Sleep(time.Millisecond) {
		if time.Since(start) > f.patience {
			f.t.Fatalf("%s did not reconnect (%v)", a.address.Name, f.group.Err())
		}
	}
}

// awaitOffline waits until each Placement counts that many clusters as Unknown, and the others as Ready.
func (f *fleet) awaitOffline(clusters int) {
	counted := map[string]bool{}
	watchUntil(f.hub, "every Placement to count the offline clusters", &v1alpha1.PlacementList{}, func(p *v1alpha1.Placement) bool {
		if counts := p.Status.Clusters; int(counts.Unknown) == clusters && int(counts.Ready) == len(f.agents)-clusters {
			counted[p.Name] = true
		}
		return len(counted) == f.placements
	})
}

// perEvent is the hub's CPU for one of a result's events.
func (r result) perEvent() time.Duration { return (r.cpu - r.idleCPU) / time.Duration(r.events) }
