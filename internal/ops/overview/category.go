package overview

import (
	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/kube/condition"
)

// Category sorts the many reasons into the few states that can be told apart at a glance. Of two, the greater needs
// attention more.
type Category int

// The categories.
const (
	// Idle has nothing to deliver.
	Idle Category = iota
	Healthy
	Progressing
	Drifted
	// Paused is kept from git's content, by a suspension, a hold, a halt, a rollback or a DeliveryWindow.
	Paused
	// Waiting needs an approval.
	Waiting
	// Unknown is offline, has not joined, or cannot be read.
	Unknown
	Failing
)

// Categories are all of them, those that need attention most first.
var Categories = []Category{Failing, Unknown, Waiting, Paused, Drifted, Progressing, Healthy, Idle}

func (c Category) String() string {
	return [...]string{"idle", "healthy", "progressing", "drifted", "paused", "waiting", "unknown", "failing"}[c]
}

// CategoryOf returns that of a Delivery's state. A reason that it does not know is Failing, so that a new kind of
// failure never passes for health.
func CategoryOf(reason string) Category {
	switch reason {
	case ReasonNotSelected, rollout.ReasonNoClusters, v1alpha1.ReasonWithdrawn:
		return Idle
	case v1alpha1.ReasonHealthy, v1alpha1.ReasonObserved:
		return Healthy
	case v1alpha1.ReasonProgressing, rollout.ReasonWaitingForStage, rollout.ReasonWaitingForDependency, rollout.ReasonWithdrawing,
		rollout.ReasonMoving, rollout.ReasonRollingBack, rollout.ReasonChecking, commits.ReasonHandingOver, "WaitingForFleet", "WaitingForSource":
		return Progressing
	case rollout.ReasonWaitingForWindow:
		return Paused
	case v1alpha1.ReasonDrifted, v1alpha1.ReasonContested:
		return Drifted
	case v1alpha1.ReasonSuspended, rollout.ReasonHeld, rollout.ReasonHalted, rollout.ReasonRolledBack, rollout.ReasonDetached, rollout.ReasonNoReplacement:
		return Paused
	case v1alpha1.ReasonOffline, v1alpha1.ReasonUnreadable, rollout.ReasonNotJoined, ReasonUnconfirmed:
		return Unknown
	case rollout.ReasonAwaitingApproval, rollout.ReasonAwaitingFailover:
		return Waiting
	}
	return Failing
}

// Category returns that of a source, a Fleet or a Placement. A halt or a rollback pauses clusters, but for their
// Placement it is a failure.
func (s Step) Category() Category {
	switch {
	case s.Phase == condition.Ready:
		return Healthy
	case s.Reason == rollout.ReasonHalted, s.Reason == rollout.ReasonRolledBack:
		return Failing
	}
	return CategoryOf(s.Reason)
}

// Tally counts things by Category.
type Tally [Failing + 1]int

// Total returns the number of things.
func (t Tally) Total() (total int) {
	for _, count := range t {
		total += count
	}
	return total
}

// Worst returns the greatest Category that any has.
func (t Tally) Worst() Category {
	for _, category := range Categories {
		if t[category] > 0 {
			return category
		}
	}
	return Idle
}
