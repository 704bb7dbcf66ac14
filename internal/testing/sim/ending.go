package sim

import (
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
)

// finish mends, approves and connects everything, and checks what the world comes to.
func (w *world) finish() {
	// A commit wakes every controller, so look for lost wake-ups before the one that mends.
	w.settle()
	w.checkQuiet()
	before := w.writes
	w.mend()
	// A retry may meet a conflict with a Placement that is itself waiting for one, so it can take several rounds.
	for round := range 4 * numPlacements {
		if w.settle(); !w.approveAll() && !w.workAround() && !w.retryAll() {
			break
		}
		// A retry halts again at once while another Placement's rollback has their shared object. It works only after that
		// one's retry has arrived, and before that has timed out.
		if round >= 2*numPlacements {
			w.drain()
			w.retryAll()
		}
	}
	w.settle()
	if w.writes != before {
		w.checkQuiet()
	}
	w.checkConverged()
}

func (w *world) mend() {
	w.worktree = w.head().tree
	w.worktree.mend()
	w.push()
	w.mendChecks()
	for _, s := range w.spokes {
		if !s.online {
			w.toggleOnline(s)
		}
		// A released agent waits for ever for an observer to take an object over. Only an upgrade mends that.
		if slices.ContainsFunc(w.head().placements[:], func(f placementFiles) bool { return f.observe }) {
			upgradeAgent(w, operands{c: s.id})
		}
	}
	for p, object := range w.hub.api.placements {
		if object != nil && object.Suspended() {
			w.toggleSuspended(placementID(p))
		}
	}
}

func (w *world) approveAll() (acted bool) {
	for p := range placementID(numPlacements) {
		acted = w.approve(p) || acted
	}
	return acted
}

func (w *world) retryAll() (acted bool) {
	for p := range placementID(numPlacements) {
		if w.needsRetry(p) {
			acted = w.retry(p) || acted
		}
	}
	return acted
}

func (w *world) needsRetry(p placementID) bool {
	object := w.hub.api.placements[p]
	stopped := []string{rollout.ReasonHalted, rollout.ReasonRolledBack, rollout.ReasonRollbackIncomplete, rollout.ReasonChecksFailed}
	return slices.Contains(stopped, w.hub.api.reason(p)) || isHeld(object)
}

// workAround pushes the commit that a user has to, in the cases that docs/concepts/simulator.md lists as Pennant's limits.
func (w *world) workAround() bool {
	api := w.hub.api
	for p := range placementID(numPlacements) {
		switch files, live := &w.worktree.placements[p], api.placements[p]; {
		case live == nil && w.truth.cameBack[p]:
			// Git dropped it, brought it back, and dropped it again before the new one had its finalizer.
			// Its Bundles are left, as absence never deletes.
			w.worktree.ensure(p)
		case live == nil || !files.exists:
		case files.fleet == 1 && live.fleet == 0 && api.fleetState(0) == refusing && api.fleetState(1) == refusing:
			// Two Fleets exchange Placements. Each refuses the commit until the other has let go.
			files.fleet = 0
		case files.dependsOn != nobody && w.holdsUpAnother(p):
			files.dependsOn = nobody
		}
	}
	if w.push() {
		w.count(workedAround)
		return true
	}
	return false
}

// holdsUpAnother reports whether a Placement that waits for a dependency owns an object which
// another wants with new content. The other then has a conflict, and may be that dependency.
func (w *world) holdsUpAnother(p placementID) bool {
	waits := func(problem v1alpha1.ClusterProblem) bool {
		return problem.Reason == rollout.ReasonWaitingForDependency
	}
	// The status shows no wait while the Placement's canary fails over the same object.
	waiting, head := slices.ContainsFunc(w.hub.api.placements[p].Status.Problems, waits), w.head()
	for _, s := range w.spokes {
		for other := range placementID(numPlacements) {
			if !waiting && other != head.placements[p].dependsOn {
				continue
			}
			for o := range head.placements[other].objects.all() {
				if other != p && head.selects(other, s.id) && s.objects[o].ownedBy(p) && s.objects[o].version != head.versions[o] {
					return true
				}
			}
		}
	}
	return false
}
