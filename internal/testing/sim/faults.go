package sim

import (
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/ownership"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// fault is put in by changing what the simulator passes to the real code, or takes from it,
// to show that the invariants catch it. Pennant has had the first four.
type fault int

const (
	noFault fault = iota
	// refusedFleetIgnored has a Fleet whose commit is refused want nothing new.
	refusedFleetIgnored
	// rollbackComparesClocks has a rollback spare whatever is older than the last attempt.
	rollbackComparesClocks
	// observerBlocksOwner has an object's owner wait for an observer to take it over.
	observerBlocksOwner
	// handoverEndsWithItsHeir has a statement that kept everything for one Placement keep nothing for any other.
	handoverEndsWithItsHeir
	// rollbackSparesNothing has an agent take every object for one that it created.
	rollbackSparesNothing
	// staleStatusTrusted has a Bundle's status on an earlier envelope count for the present one.
	staleStatusTrusted
	// ledgerWakesNobody drops the wake-ups that Ledger.Record returns.
	ledgerWakesNobody
	// workloadsNotMarked has no Bundle say that it has workloads.
	workloadsNotMarked
	// anyMeasurementPasses has the hub take a check for passed as soon as it hears of it.
	anyMeasurementPasses
	// rollbackKeepsChecks has a rollback carry the checks that its content first came with.
	rollbackKeepsChecks
	// timeZonesIgnored has every cluster's windows read in UTC.
	timeZonesIgnored
	// skipOutlivesItsChange has an Approval of the gate Window serve for later changes too.
	skipOutlivesItsChange
	// closedWindowSuspends has a closed window suspend its clusters.
	closedWindowSuspends
	// runsWhatIsPlanned has the hub take every cluster to run its new content already.
	runsWhatIsPlanned
	// runningContentLost has the hub never know what a cluster runs.
	runningContentLost
)

func (f fault) fleetsToWaitFor(fleets []v1alpha1.Fleet) []v1alpha1.Fleet {
	if f != refusedFleetIgnored {
		return fleets
	}
	return slices.DeleteFunc(slices.Clone(fleets), func(fleet v1alpha1.Fleet) bool {
		state, _ := condition.Read(fleet.Status.Conditions, fleet.Generation)
		return state.Phase == condition.Stalled
	})
}

func (f fault) created(stored bool, live *liveObject, statement *envelope) bool {
	if f == rollbackComparesClocks {
		return live.created.Unix() >= statement.SpareBefore
	}
	return stored || f == rollbackSparesNothing
}

func (f fault) claim(claim ownership.Claim) ownership.Claim {
	claim.Observes = claim.Observes && f != observerBlocksOwner
	return claim
}

// amend may change an amended statement, and reports whether it is still to be signed.
func (f fault) amend(next, last *envelope) bool {
	if f != handoverEndsWithItsHeir {
		return true
	}
	if len(last.Handovers) == 1 && last.Handovers[0].Any && len(last.Handovers[0].To) == 1 && !ownership.Undecided(last.Handovers) {
		heir := last.Handovers[0].To
		next.Handovers = slices.DeleteFunc(next.Handovers, func(h bundle.Handover) bool { return h.To != heir })
		next.handoverEnded = len(next.Handovers) == 0
	}
	return !last.handoverEnded
}
