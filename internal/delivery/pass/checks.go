package pass

import (
	"fmt"
	"strings"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/checks"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// describeChecks adds where the checks of a Bundle's content stand.
func describeChecks(b *Bundle, issued *rollout.Issued) {
	signed := b.Statement.Checks
	if result, failed := checks.Failed(b.Status.Checks); failed && b.Status.Checks.ContentSequence == b.Statement.History.Since {
		issued.Unproven = &rollout.Unproven{Failed: true, Problem: rollout.Problem{
			Reason:  rollout.ReasonChecksFailed,
			Message: fmt.Sprintf("Check %s failed %d of %d measurements: %s", result.Name, result.Failures, result.Measurements, result.LastFailure),
		}}
		return
	}
	if signed == nil {
		return
	}
	if report := issued.Report; report != nil && report.Reason == v1alpha1.ReasonBadStatement {
		report.Problem = rollout.Problem{
			Reason:  rollout.ReasonAgentTooOld,
			Message: "Its agent is too old to run checks, and has refused the change: upgrade the agent or remove the stage's checks, and run pennant retry",
		}
	}
	status := checks.For(b.Statement, b.Status.Checks)
	var running []string
	var interval time.Duration
	for _, check := range signed.Items {
		if result := checks.ResultOf(status, check.Name); result.Phase != v1alpha1.CheckPassed {
			running, interval = append(running, describeRunning(result, check)), max(interval, check.Interval())
		}
	}
	if len(running) == 0 {
		issued.CheckedTooSoon = checkedTooSoon(b)
		return
	}
	heard := time.UnixMilli(signed.Time)
	if since := b.Status.HealthySince; since != nil && since.After(heard) {
		heard = since.Time
	}
	if last := status.HeardTime; last != nil && last.After(heard) {
		heard = last.Time
	}
	issued.Unproven = &rollout.Unproven{NextBy: heard.Add(checks.ReportEvery + interval), Problem: rollout.Problem{
		Reason: rollout.ReasonChecking, Message: "It is healthy, and its checks are running: " + strings.Join(running, "; "),
	}}
}

// checkedTooSoon reports whether passed checks were last measured before the end of the soak as the hub counts it.
// That starts again after each break in what the hub knows, while the agent's goes on if it is only offline.
func checkedTooSoon(b *Bundle) bool {
	status, signed := &b.Status, b.Statement.Checks
	if status.LongestHealthy == nil || status.HealthySince == nil || status.Checks.HeardTime == nil {
		return false
	}
	needed := status.HealthySince.Time
	// A slow apply of checks that were signed again is a break too. It must not call for yet another measurement.
	if signed.Since == b.Statement.History.Since {
		needed = needed.Add(signed.Soak())
	}
	return status.Checks.HeardTime.Time.Before(needed.Truncate(time.Second))
}

func describeRunning(result v1alpha1.CheckResult, check bundle.Check) string {
	said := result.Name + " has no value yet"
	if result.Value != "" {
		said = result.Name + " is " + result.Value
	}
	if result.Failures > 0 {
		said += fmt.Sprintf(" (%d failed, with a failureLimit of %d: %s)", result.Failures, check.FailureLimit, result.LastFailure)
	}
	return said
}

// checksDiffer reports whether a Bundle has other checks than its cluster's stage. A rollback never gets any, so that
// an agent of any age accepts it.
func (in *Inputs) checksDiffer(b *Bundle, stage int) bool {
	return !b.Statement.Checks.Same(in.strategy.ChecksOf(stage)) && !b.Statement.IsRollback()
}

// withChecks gives a draft the checks of its cluster's stage.
func (d *decider) withChecks(draft Draft, c rollout.Cluster) Draft {
	draft.Checks = nil
	if wanted := d.strategy.ChecksOf(c.Stage); wanted != nil {
		draft.Checks = new(*wanted)
		draft.Checks.Since, draft.Checks.Time = draft.Sequence, d.Now.UnixMilli()
	}
	return draft
}

func (d *decider) recheck(c rollout.Cluster) Draft { return d.withChecks(amend(d.Bundles[c.Name]), c) }
