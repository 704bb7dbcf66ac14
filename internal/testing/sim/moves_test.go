package sim

import (
	"math/rand/v2"
	"strings"
	"testing"

	"pennant.dev/pennant/internal/delivery/rollout"
)

func TestHistoriesOfMovesKeepTheInvariants(t *testing.T) {
	planned, err := planSites(plans.planner)
	if err != nil {
		t.Fatal(err)
	}
	first, count := *firstSeed, (*histories+9)/10
	if first == 0 {
		first = 1 + rand.Uint64N(1<<48)
	}
	counts := map[string]int{}
	for seed := first; seed < first+count; seed++ {
		w := newMoveWorld(seed, planned, noMoveFault).play()
		if w.violation != "" {
			t.Fatalf("%s\n\nTo play it again: make sim SEED=%d HISTORIES=1", strings.Join(w.trace, "\n"), seed)
		}
		for situation := range w.seen {
			counts[situation]++
		}
	}
	t.Logf("%d histories of moves from seed %d kept the invariants. In this many of them:", count, first)
	for _, situation := range []string{loneFailover, approvedFailover, returnedEarly, rollout.ReasonMoving, rollout.ReasonNoReplacement} {
		t.Logf("%8d  %s", counts[situation], situation)
		if counts[situation] == 0 && count >= 300 {
			t.Errorf("in no history: %s", situation)
		}
	}
}

func TestKnownFaultsOfMovesAreCaught(t *testing.T) {
	planned, err := planSites(plans.planner)
	if err != nil {
		t.Fatal(err)
	}
	for _, known := range []struct {
		fault moveFault
		as    violation
	}{
		{oldCopyGoesAtOnce, healthyCopyLost}, {oldCopyGoesAtOnce, copyLost}, {healthNotRanked, healthyCopyLost}, {drainNotRead, drainIgnored},
		{hubStartForgotten, earlyFailover}, {hubStartForgotten, rashFailover}, {otherOutagesHidden, rashFailover},
		{failoverForgotten, placeWonBack}, {noTimer, noFailover},
	} {
		seed := uint64(1)
		for ; newMoveWorld(seed, planned, known.fault).play().violation != known.as; seed++ {
			if seed == 5000 {
				t.Fatalf("with fault %d, no history showed that %s", known.fault, known.as)
			}
		}
		t.Logf("with fault %d, seed %d shows that %s", known.fault, seed, known.as)
	}
}
