package rollout

import (
	"fmt"
	"slices"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
)

// errorGrace is how long an agent may retry an error, such as a webhook that is
// not up yet, before its cluster counts as failed.
const errorGrace = 30 * time.Second

// changing reports whether a cluster has this rollout's content, and is not healthy
// at it. One that was healthy before the rollout, and that it left alone, is not
// the rollout's concern.
func (r progress) changing(c Cluster) bool {
	return c.active() && c.Current() && !c.Ready() && !r.due(c) && (r.updated(c) || !c.Issued.proven())
}

// countFailures notes the failed clusters, and stops the rollout if they are too many.
func (r progress) countFailures() {
	if r.status.Phase == v1alpha1.RolloutComplete {
		return // a finished change is never undone by itself
	}
	// While nothing moves, as when the last stage is offline for weeks, a cluster that
	// has passed its stage and then turns unhealthy says nothing about the change.
	waitsForWindow := r.waitsForWindow()
	moving := slices.ContainsFunc(r.selected, func(c Cluster) bool {
		return c.active() && ((r.due(c) && !waitsForWindow(c)) || (r.changing(c) && !c.Issued.proven()))
	})
	var first string
	for _, c := range r.selected {
		if !r.changing(c) || (c.Issued.newlyHealthy() && !c.Issued.failedChecks()) || (!moving && r.established(c)) {
			continue
		}
		if deadline, problem := r.deadline(c); r.Now.Before(deadline) {
			r.wakeAt(deadline)
		} else if r.failed[c.Name] = problem; first == "" {
			first = c.Name
		}
	}
	if len(r.failed) <= scaled(r.Strategy.MaxFailures, len(r.selected)) {
		return
	}
	event := failedAndHalts
	if r.Strategy.Rollback {
		event = failedAndRollsBack
	}
	cause := fmt.Sprintf("%s failed; %s: %s", text.Count(len(r.failed), "cluster"), first, r.failed[first].Message)
	fire(r.status, event, text.Line(cause, maxProblemBytes))
}

// established reports whether the change has been found good on a cluster. Its stage's status alone
// cannot tell, as that starts afresh when a cluster joins or leaves.
func (r progress) established(c Cluster) bool {
	outlasted := c.Issued.HealthyFor > r.Strategy.Stages[c.Stage].Soak+r.Strategy.Timeout
	return c.Issued.proven() && (r.passed(c.Stage) || outlasted)
}

// deadline returns when a changing cluster counts as failed, and for what.
func (r progress) deadline(c Cluster) (time.Time, Problem) {
	if at, problem, found := r.checksDeadline(c); found {
		return at, problem
	}
	since := latest(time.UnixMilli(c.Issued.History.Time), c.HeardSince)
	timedOut := Problem{ReasonTimedOut, fmt.Sprintf("Not healthy within %s", r.Strategy.Timeout)}
	report := c.Issued.Report
	if report == nil {
		if c.Issued.stayedHealthy() { // The same content was signed again, or the agent cannot read its cluster.
			since = r.Now
		}
		if c.Issued.Unreadable != nil {
			timedOut.Message += ": " + c.Issued.Unreadable.Message
		}
		return since.Add(r.Strategy.Timeout), timedOut
	}
	reported := latest(since, report.Since)
	switch {
	case report.Failed && report.Reason == v1alpha1.ReasonUnhealthy:
		return time.Time{}, report.Problem
	case report.Failed:
		return reported.Add(min(errorGrace, r.Strategy.Timeout)), report.Problem
	case c.Issued.WasHealthy && !c.Issued.stayedHealthy():
		// A crash loop is healthy for a moment after each restart, which must not restart the timeout.
	default:
		since = reported
	}
	timedOut.Message += ": " + report.Message
	return since.Add(r.Strategy.Timeout), timedOut
}

func (d *Decision) wakeAt(at time.Time) {
	if d.WakeAt.IsZero() || at.Before(d.WakeAt) {
		d.WakeAt = at
	}
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
