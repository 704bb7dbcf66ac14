package rollout

import (
	"fmt"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// Reasons of a cluster whose content came with checks.
const (
	ReasonChecking     = "Checking"
	ReasonChecksFailed = "ChecksFailed"
	// ReasonAgentTooOld means that the agent has refused a statement with checks.
	ReasonAgentTooOld = "AgentTooOld"
)

// Unproven is where the checks of a cluster's content stand, until all have passed.
type Unproven struct {
	// Problem has the values that were seen.
	Problem
	// Failed is final for this delivery of the content.
	Failed bool
	// NextBy is when the next report of a measurement is due at the latest.
	NextBy time.Time
}

// ChecksOf returns the checks of a stage, or nil. The Strategy may be nil.
func (s *Strategy) ChecksOf(stage int) *bundle.Checks {
	if s == nil {
		return nil
	}
	return s.Stages[stage].checks
}

// proven reports whether the content has stayed healthy on the cluster, and passed any checks that it came with.
func (i *Issued) proven() bool { return i.stayedHealthy() && i.Unproven == nil }

// checking reports whether the cluster is healthy, and its checks are running.
func (i *Issued) checking() bool { return i.ready() && i.Unproven != nil && !i.Unproven.Failed }

func (i *Issued) failedChecks() bool { return i != nil && i.Unproven != nil && i.Unproven.Failed }

// mustRecheck reports whether a cluster is to get its stage's checks anew: they were edited, or its soak has outlasted
// their last measurement. It does only while it is being checked, or its stage waits on it. So an edit cannot undo a
// failure, nor reopen a stage that has passed.
func (r progress) mustRecheck(c Cluster) bool {
	outlasted := r.Strategy != nil && c.Issued.good() && c.Issued.CheckedTooSoon && !r.Now.Before(r.Strategy.Stages[c.Stage].passesAt(c))
	if !c.ChecksDiffer && !outlasted || !c.active() || !c.Current() || c.Issued.failedChecks() || r.due(c) || r.stopped() {
		return false
	}
	return c.Issued.Unproven != nil || r.Strategy != nil && r.status.Phase == v1alpha1.RolloutProgressing && r.updated(c) && !r.passed(c.Stage)
}

// recheck lists a cluster in Recheck if it must be, and reports that.
func (r progress) recheck(c Cluster) bool {
	must := r.mustRecheck(c)
	if must {
		r.Recheck = append(r.Recheck, c.Name)
	}
	return must
}

// checksDeadline returns when a cluster counts as failed for its checks, and for what. found is false if its health decides.
func (r progress) checksDeadline(c Cluster) (_ time.Time, _ Problem, found bool) {
	i := c.Issued
	switch {
	case i.failedChecks():
		return time.Time{}, i.Unproven.Problem, true
	case i.Unproven == nil || !i.ready() && (i.Report != nil || !i.stayedHealthy()):
		return time.Time{}, Problem{}, false
	}
	message := fmt.Sprintf("No result of its checks within %s: see that its agent runs and is not too old for checks, and run pennant retry", r.Strategy.Timeout)
	if i.Unreadable != nil {
		message = fmt.Sprintf("No result of its checks within %s: %s", r.Strategy.Timeout, i.Unreadable.Message)
	}
	return latest(i.Unproven.NextBy, c.HeardSince).Add(r.Strategy.Timeout), Problem{ReasonTimedOut, message}, true
}
