package sim

import (
	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
)

// situation is something that the histories must bring about, or they would prove nothing about it.
type situation int

const (
	objectDeleted situation = iota
	deletedByReleasedAgent
	deletedByRollback
	objectKept
	objectTakenOver
	objectHandedOver
	objectAdopted
	objectReleased
	statementAmended
	rolledBack
	retried
	halted
	held
	awaitedApproval
	awaitedDependency
	renderFailed
	conflicted
	observerSawDrift
	commitRefused
	placementChangedFleet
	ledgerBehind
	staleWriteRefused
	staleReportDropped
	hubCrashedInPass
	agentCrashedInPass
	agentUpgraded
	pruneHeld
	pruneApproved
	moveNotHeld
	workedAround
	checksPassed
	checksFailed
	checksSignedAgain
	checksRefused
	awaitedWindow
	windowSkipped
	rolledBackOutsideWindow
	passAtRest
	numSituations
)

var situationNames = [numSituations]string{
	objectDeleted:          "an object is deleted",
	deletedByReleasedAgent: "a released agent deletes an object",
	deletedByRollback:      "a rollback deletes an object",
	objectKept:             "an object is kept for another Placement",
	objectTakenOver:        "an object is taken over",
	objectHandedOver:       "an object is handed over",
	objectAdopted:          "an object is adopted",
	objectReleased:         "an object is left running",
	statementAmended:       "a statement is amended",
	rolledBack:             "a cluster is rolled back",
	retried:                "a rollout is retried",
	halted:                 "a rollout halts",
	held:                   "a hold keeps a later commit back",
	awaitedApproval:        "a Placement waits for an approval",
	awaitedDependency:      "a Placement waits for a dependency",
	renderFailed:           "a template does not render",
	conflicted:             "two Placements conflict",
	observerSawDrift:       "an observer reports drift",
	commitRefused:          "a Fleet falls back on its last good commit",
	placementChangedFleet:  "a Placement moves to the other Fleet",
	ledgerBehind:           "a pass finds the ledger behind",
	staleWriteRefused:      "a write from a stale read is refused",
	staleReportDropped:     "a report on an earlier envelope is dropped",
	hubCrashedInPass:       "the hub crashes in a pass",
	agentCrashedInPass:     "an agent crashes in a pass",
	workedAround:           "the end needs a commit to work around a known limit",
	pruneHeld:              "a change is held by its pruneLimit",
	pruneApproved:          "an approved change goes over its pruneLimit",
	moveNotHeld:            "a move does not count toward a pruneLimit",
	agentUpgraded:          "a released agent is upgraded",
	checksPassed:           "a cluster passes its checks",
	checksFailed:           "a cluster fails its checks",
	checksSignedAgain:      "checks are signed again for the same content",
	checksRefused:          "a released agent refuses checks",

	passAtRest:              "a pass only counts its healthy clusters",
	awaitedWindow:           "a Placement waits for a window",
	windowSkipped:           "a window is skipped",
	rolledBackOutsideWindow: "a cluster is rolled back while its window is closed",
}

// situationOfReason has those that show in a Placement's Ready condition.
var situationOfReason = map[string]situation{
	rollout.ReasonHalted:               halted,
	rollout.ReasonHeld:                 held,
	rollout.ReasonAwaitingApproval:     awaitedApproval,
	rollout.ReasonWaitingForDependency: awaitedDependency,
	rollout.ReasonAgentTooOld:          checksRefused,
	rollout.ReasonWaitingForWindow:     awaitedWindow,
	"RenderFailed":                     renderFailed,
	v1alpha1.ReasonConflict:            conflicted,
	v1alpha1.ReasonDrifted:             observerSawDrift,
}

func (w *world) count(s situation) { w.seen[s] = true }

func (w *world) countReason(reason string) {
	if s, found := situationOfReason[reason]; found {
		w.count(s)
	}
}
