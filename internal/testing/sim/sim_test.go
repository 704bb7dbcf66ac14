package sim

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/renderer"
)

var (
	histories = flag.Uint64("histories", 3000, "how many histories to play")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history, from which the others count up; 0 picks one")
)

var plans planCache

func TestMain(m *testing.M) {
	renderer.RunWorkerIfAsked()
	r := renderer.New(renderer.Options{})
	defer r.Close()
	plans.planner = plan.New(r)
	// Hardly anything outlives a history, so by default the collector would run all the time.
	debug.SetGCPercent(800)
	m.Run()
}

// search plays histories on all cores, and hands each one's world to found, one at a time. It returns
// the lowest seed for which that is true, or 0.
func search(first, count uint64, f fault, found func(*world) bool) (lowest uint64) {
	var (
		workers sync.WaitGroup
		played  atomic.Uint64
		mu      sync.Mutex
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := played.Add(1); n <= count; n = played.Add(1) {
				seed := first + n - 1
				_, w := generate(seed, &plans, f)
				mu.Lock()
				if found(w) && (lowest == 0 || seed < lowest) {
					lowest = seed
					played.Store(count)
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return lowest
}

// explain returns the shrunk history of a seed that fails.
func explain(seed uint64, f fault) string {
	full, failed := generate(seed, &plans, f)
	short := full.shrink(func(h history) bool {
		return h.replay(&plans, f, false).violation == failed.violation && (f == noFault || h.replay(&plans, noFault, false).violation == "")
	})
	trace := short.replay(&plans, f, true).trace
	if most := 200; len(trace) > most {
		trace = slices.Concat(trace[:most-1], []string{"..."}, trace[len(trace)-1:])
	}
	return fmt.Sprintf("seed %d, shrunk from %d steps to %d:\n%s", seed, len(full.steps), len(short.steps), strings.Join(trace, "\n"))
}

func TestHistoriesKeepTheInvariants(t *testing.T) {
	first := *firstSeed
	if first == 0 {
		first = 1 + rand.Uint64N(1<<48)
	}
	var counts [numSituations]int
	exempted := 0
	failing := search(first, *histories, noFault, func(w *world) bool {
		for s, seen := range w.seen {
			if seen {
				counts[s]++
			}
		}
		if w.exempted {
			exempted++
		}
		return w.violation != ""
	})
	if failing != 0 {
		t.Fatalf("%s\n\nTo play it again: make sim SEED=%d HISTORIES=1", explain(failing, noFault), failing)
	}
	t.Logf("%d histories from seed %d kept the invariants. In this many of them:", *histories, first)
	t.Logf("%8d  a released agent deletes a wanted object in the one race that is exempt", exempted)
	for s, count := range counts {
		t.Logf("%8d  %s", count, situationNames[s])
		if count == 0 && *histories >= 3000 {
			t.Errorf("in no history %s", situationNames[s])
		}
	}
}

func TestKnownFaultsAreCaught(t *testing.T) {
	for name, known := range map[string]struct {
		fault fault
		as    violation
	}{
		"an object moves to a Fleet whose commit is refused": {refusedFleetIgnored, wantedDeleted},
		"a rollback after a retry compares clocks":           {rollbackComparesClocks, leaked},
		"an observer names what its owner drops":             {observerBlocksOwner, notConverged},
		"an object moves on before its heir has taken it":    {handoverEndsWithItsHeir, wantedDeleted},
		"a rollback spares nothing":                          {rollbackSparesNothing, adoptedDeleted},
		"a stale status is trusted":                          {staleStatusTrusted, falselyReady},
		"a workload is Ready at once":                        {workloadsNotMarked, falselyReady},
		"a workload is a fallback at once":                   {workloadsNotMarked, fallbackTooNew},
		"a Placement is Ready while its checks run":          {anyMeasurementPasses, readyUnchecked},
		"a stage passes while its checks run":                {anyMeasurementPasses, passedUnchecked},
		"content is a fallback while its checks run":         {anyMeasurementPasses, fallbackUnchecked},
		"a rollback keeps its content's checks":              {rollbackKeepsChecks, rollbackChecked},
		"pruneLimit compares the new content with itself":    {runsWhatIsPlanned, prunedUnapproved},
		"pruneLimit knows no earlier content":                {runningContentLost, heldNeedlessly},
		"the ledger wakes nobody":                            {ledgerWakesNobody, lostWakeUp},
		"time zones are ignored":                             {timeZonesIgnored, changedOutsideWindow},
		"a skip of a window outlives its change":             {skipOutlivesItsChange, changedOutsideWindow},
		"a closed window suspends its clusters":              {closedWindowSuspends, windowHeldRollback},
	} {
		t.Run(name, func(t *testing.T) {
			seed := search(1, 50_000, known.fault, func(w *world) bool { return w.violation == known.as })
			if seed == 0 {
				t.Fatalf("no history showed that %s", known.as)
			}
			if _, w := generate(seed, &plans, noFault); w.violation != "" {
				t.Fatalf("seed %d fails without the fault too: %s", seed, w.detail)
			}
			explanation := explain(seed, known.fault)
			if !strings.Contains(explanation, string(known.as)) {
				t.Errorf("the shrunk history does not show that %s", known.as)
			}
			t.Log(explanation)
		})
	}
}

func TestAHistoryPlaysTheSameAgain(t *testing.T) {
	for seed := range uint64(200) {
		h, first := generate(seed, &plans, noFault)
		again := h.replay(&plans, noFault, false)
		if first.writes != again.writes || first.passes != again.passes || first.seen != again.seen {
			t.Fatalf("seed %d made %d writes in %d turns, and then %d in %d", seed, first.writes, first.passes, again.writes, again.passes)
		}
	}
}
