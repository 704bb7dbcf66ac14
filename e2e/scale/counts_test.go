package scale

import (
	"testing"
	"time"
)

// TestCostFollowsTheChange counts what reaches etcd. Its steps share one fleet, and each leaves it at rest.
func TestCostFollowsTheChange(t *testing.T) {
	const clusters, placements = 12, 3
	f := newFleet(t, clusters, "--offline-after=10m") // so that no cluster goes offline on a slow machine
	f.charted = true
	f.deliver(f.growTo(placements, standardObjects))
	f.project(f.commit(projectionFile))
	f.awaitMirrored()

	// Each step ends with a commit that changes nothing. Once that is Ready, every Placement has had another pass, so
	// a write that was about to come has had its chance.
	writes := func(work func()) ledger {
		before := f.ledger()
		work()
		f.deliver(f.changeNothing())
		return f.ledger().since(before)
	}
	expect := func(after string, written ledger, want map[string]int) {
		t.Helper()
		for _, resource := range []string{bundles, statuses, spokeClusters, spokeIdentities} {
			if got := written.to(resource); got != want[resource] {
				t.Errorf("%s: %d writes to %s, want %d; all writes: %v", after, got, resource, want[resource], written)
			}
		}
		// A Release is written at its start and its end, and on a stalled machine once in between.
		if got := written.to(releases); got < want[releases] || got > want[releases]*3/2 {
			t.Errorf("%s: %d writes to Releases, want %d", after, got, want[releases])
		}
	}

	expect("a commit that changes nothing", writes(func() {}), nil)

	// One write for the envelope, and one for the report.
	sent := changedEnvelopes.Load()
	expect("a change to one Placement", writes(func() { f.deliver(f.changeApps(1)) }), map[string]int{bundles: 2 * clusters, releases: 2})
	if sent = changedEnvelopes.Load() - sent; sent != clusters {
		t.Errorf("a change to one Placement sent %d envelopes, want one for each cluster", sent)
	}

	expect("a relabelled cluster", writes(func() { f.deliver(f.relabel()) }), map[string]int{bundles: 2 * placements, spokeClusters: 1, releases: 2 * placements})

	expect("a change to five projected objects", writes(func() {
		for range 5 {
			f.step()
		}
		f.awaitMirrored()
	}), map[string]int{statuses: 5})

	expect("a cluster that reconnects", writes(func() {
		f.reconnect(f.agents[0])
		f.awaitAgents("to report", func(i int) bool { return f.agents[i].mirror.reporting() })
	}), nil)

	expect("a restart of the hub", writes(func() {
		f.program.Kill()
		commit := f.changeNothing()
		f.push(commit)
		f.restart(commit)
		f.awaitAgents("to report", func(i int) bool { return f.agents[i].mirror.reporting() })
	}), nil)

	// Only a span of time can show that nothing happens. The benchmark watches for longer.
	expect("an idle spell", writes(func() { time.Sleep(2 * time.Second) }), nil)

	checkBundleSizes(t, f)

	// The number of its writes depends on the order of events, but not what becomes of the objects.
	f.deliverMove(f.moveAndDrop())
}

// checkBundleSizes compares Bundles that have been changed once, of 20 objects and of 200.
func checkBundleSizes(t *testing.T, f *fleet) {
	// A change is two writes, and may put a third of the peer's bytes into etcd.
	const limit, slack = peerBytesPerCluster / 3 / 2, 32
	large := appName(f.placements)
	f.deliver(f.growTo(f.placements+1, 10*standardObjects))
	f.deliver(f.commit(edit(large, f.fresh())))
	ofSmall, ofLarge := len(f.bundleOf(appName(0))), len(f.bundleOf(large))
	if ofLarge > ofSmall+slack || float64(ofLarge) > limit {
		t.Errorf("a Bundle of 20 objects takes %d bytes in etcd, and one of 200 takes %d; want the same, and at most %.0f", ofSmall, ofLarge, limit)
	}
}
