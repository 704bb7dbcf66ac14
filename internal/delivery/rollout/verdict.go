package rollout

import (
	"fmt"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
)

// standing orders clusters by how much they need attention.
type standing int

const (
	rollbackPending standing = iota
	rolledBack
	unrendered
	failed
	progressing
	unreadable
	queued
	moving
	held
	suspended
	unknown
	ready
)

// verdict is where one cluster stands.
type verdict struct {
	cluster  string
	standing standing
	Problem
}

func judge(p Placement, d Decision, c Cluster) verdict {
	is := func(standing standing, reason, message string) verdict {
		return verdict{c.Name, standing, Problem{reason, message}}
	}
	failure, hasFailed := d.failed[c.Name]
	wait, waits := d.waiting[c.Name]
	stopped := isStopped(d.Rollout)
	undone := isUndone(p, d, c)
	if problem := notRolledBack(p, d, c); problem != nil {
		return verdict{c.Name, rollbackPending, *problem}
	}
	switch {
	case !c.Joined:
		return is(unknown, ReasonNotJoined, "No agent has joined: run pennant join "+c.Name)
	case p.Schedule.awaitsFailover(c.Name):
		return is(unknown, ReasonAwaitingFailover, "It is offline, and another cluster takes its place once that is approved")
	case !c.Connected:
		return is(unknown, v1alpha1.ReasonOffline, "The agent is not connected; the cluster keeps what it runs")
	case c.Ready():
		return verdict{cluster: c.Name, standing: ready}
	case c.Suspended:
		return is(suspended, v1alpha1.ReasonSuspended, "The cluster is suspended")
	case c.paused():
		return verdict{c.Name, suspended, c.Issued.Report.Problem}
	case c.Unrendered != nil:
		return verdict{c.Name, unrendered, *c.Unrendered}
	case (undone || c.Held && !c.Current() || wait.isWindow()) && c.Issued.reportsFailure():
		return verdict{c.Name, failed, c.Issued.Explain(p.Now)}
	case c.Held && !c.Current() && !c.degraded(p.Now) && (c.Issued == nil || c.Issued.Unreadable == nil):
		return is(held, ReasonHeld, "It gets nothing new until pennant retry"+runsMeanwhile(c, p.Now))
	case !c.Held && undone:
		problem := c.Issued.Explain(p.Now)
		if problem.Reason == v1alpha1.ReasonHealthy { // It had its target already.
			problem.Reason = ReasonRolledBack
		}
		return verdict{c.Name, rolledBack, problem}
	case c.degraded(p.Now):
		return verdict{c.Name, failed, c.Issued.Explain(p.Now)}
	case c.Issued != nil && c.Issued.Unreadable != nil && !hasFailed:
		return verdict{c.Name, unreadable, *c.Issued.Unreadable}
	case !c.Current() && p.Frozen:
		return is(queued, v1alpha1.ReasonSuspended, "New content waits until the Placement is resumed")
	case !c.Current() && stopped:
		return is(queued, ReasonHalted, "The rollout stopped before it; it keeps what it runs")
	case wait.isWindow():
		return judgeWaitingForWindow(p, c, wait)
	case p.needsDelivery(c) && waits:
		return verdict{c.Name, queued, wait}
	case hasFailed:
		return verdict{c.Name, failed, failure}
	case c.Current() && c.Issued.failedChecks():
		return verdict{c.Name, failed, c.Issued.Unproven.Problem}
	case !c.Current() || c.Issued.Report == nil:
		return verdict{c.Name, progressing, waitingForAgent}
	case c.Issued.Report.Failed:
		return verdict{c.Name, failed, c.Issued.Report.Problem}
	case c.Issued.newlyHealthy(), c.Issued.checking():
		return verdict{c.Name, progressing, c.Issued.Explain(p.Now)}
	}
	return verdict{c.Name, progressing, c.Issued.Report.Problem}
}

// isUndone reports whether a rollback keeps the cluster from git's content.
func isUndone(p Placement, d Decision, c Cluster) bool {
	target, _ := d.Target(c.Name)
	return p.rejected(c, d.Rollout) || target.Cluster != "" && c.Issued.applies() && !c.Current()
}

func (i *Issued) reportsFailure() bool { return i.applies() && i.Report != nil && i.Report.Failed }

func runsMeanwhile(c Cluster, now time.Time) string {
	if !c.Issued.applies() {
		return ""
	}
	return ". " + c.Issued.Explain(now).Message
}

var waitingForAgent = Problem{v1alpha1.ReasonProgressing, "Waiting for the agent"}

// Explain says where a cluster stands with the content of its Bundle, whatever it should run.
func (i *Issued) Explain(now time.Time) Problem {
	const returning, healthyAgain = "It is returning to its earlier content", "It is healthy again at its earlier content"
	switch undone := i.History.Rejected != ""; {
	case i.Unreadable != nil:
		return *i.Unreadable
	case i.degraded(now):
		return Problem{ReasonDegraded, i.Report.Message}
	case undone && !i.Accepted && !i.WasHealthy:
		return rollingBack
	case i.reportsFailure():
		return i.Report.Problem
	case undone && i.Report == nil:
		return Problem{ReasonRolledBack, returning}
	case undone && !i.ready():
		return Problem{ReasonRolledBack, returning + ": " + i.Report.Message}
	case undone && i.Report.Keeps:
		return Problem{ReasonRolledBack, healthyAgain + ", but not everything is pruned: " + i.Report.Message}
	case undone:
		return Problem{ReasonRolledBack, healthyAgain}
	case i.failedChecks(), i.checking():
		return i.Unproven.Problem
	case i.Report == nil:
		return waitingForAgent
	case i.newlyHealthy():
		return Problem{v1alpha1.ReasonProgressing, fmt.Sprintf("Its workloads are up, and must stay so for %s (minHealthyTime)", i.MinHealthyTime)}
	}
	return i.Report.Problem
}

func judgeRemoval(c Cluster) verdict {
	switch report := c.Issued.Report; {
	case report == nil:
		return verdict{c.Name, progressing, Problem{ReasonWithdrawing, "The Placement is leaving this cluster"}}
	case report.Failed:
		return verdict{c.Name, failed, report.Problem}
	case c.paused():
		return verdict{c.Name, suspended, report.Problem}
	default:
		return verdict{c.Name, progressing, Problem{ReasonWithdrawing, "The Placement is leaving this cluster: " + report.Message}}
	}
}
