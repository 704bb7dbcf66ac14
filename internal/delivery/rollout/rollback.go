package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/kube/condition"
)

// Reasons of a Placement's Ready condition between the decision to roll back and RolledBack.
const (
	// ReasonRollingBack means that a connected cluster has yet to accept its earlier content.
	ReasonRollingBack = "RollingBack"
	// ReasonRollbackIncomplete means that a cluster still has the change, and cannot be rolled back now.
	ReasonRollbackIncomplete = "RollbackIncomplete"
)

var rollingBack = Problem{ReasonRollingBack, "It has yet to accept its earlier content"}

// asDecided returns a recorded rollout as Decide made it. Decide knows only the phase RolledBack, which
// Summarize records as RollingBack until the clusters have carried it out.
func asDecided(recorded *v1alpha1.RolloutStatus) *v1alpha1.RolloutStatus {
	if recorded == nil || recorded.Phase != v1alpha1.RolloutRollingBack {
		return recorded
	}
	decided := recorded.DeepCopy()
	decided.Phase = v1alpha1.RolloutRolledBack
	return decided
}

// hasUndoneChange reports whether the rollout is to be rolled back, and the cluster's Bundle still has its content.
func hasUndoneChange(c Cluster, rollout *v1alpha1.RolloutStatus) bool {
	return rollout != nil && rollout.Phase == v1alpha1.RolloutRolledBack && c.Joined &&
		c.Issued.applies() && c.Issued.History.Rollout == rollout.ID && c.Issued.History.Rejected == ""
}

// notRolledBack returns why a cluster that is to be rolled back is not, or nil.
func notRolledBack(p Placement, d Decision, c Cluster) *Problem {
	if short, found := d.shortOfTarget[c.Name]; found && c.Issued.applies() && c.Issued.ContentID == short.contentID {
		return &short.Problem
	}
	_, targeted := d.Target(c.Name)
	unsigned := !targeted && hasUndoneChange(c, d.Rollout) && c.Issued.History.Fallback != ""
	// An ordinary delivery may have signed a target's content, which is no more accepted for that.
	signed := c.Joined && c.Issued.applies() && (targeted || c.Issued.History.Rejected != "" &&
		(c.Held || p.rejected(c, d.Rollout) || d.Rollout != nil && d.Rollout.Phase == v1alpha1.RolloutRolledBack && c.Issued.History.Rollout == d.Rollout.ID))
	if !unsigned && !signed {
		return nil
	}
	incomplete := func(why string) *Problem { return &Problem{ReasonRollbackIncomplete, why} }
	report := c.Issued.Report
	switch {
	case signed && c.Issued.WasHealthy:
		return nil
	case signed && report != nil && report.Failed && report.Reason != v1alpha1.ReasonUnhealthy:
		if report.Reason == v1alpha1.ReasonLayerMissing {
			return incomplete("Neither the hub nor its agent has its earlier content any more: revert the commit instead")
		}
		return incomplete("Its earlier content could not be applied: " + report.Message)
	case signed && c.Issued.Accepted:
		return nil
	case unsigned && c.Suspended, signed && report != nil && report.Reason == v1alpha1.ReasonSuspended:
		return incomplete("It is suspended, and keeps the change until it is resumed")
	case unsigned && !p.Frozen && c.ContentID != "" && !c.Current():
		return incomplete("It keeps an earlier change, whose rollout had not finished when the latest began. If that is bad too, name a Release with pennant rollback --to")
	case unsigned && !slices.Contains(d.RollBack, c.Name):
		return incomplete("It keeps the change while the Placement is suspended, or git no longer renders that change for it")
	case !c.Connected:
		return incomplete("It is offline, and keeps what it runs until its agent connects")
	}
	return &rollingBack
}

// rollbackState says how far a rollback has come. It does not give RolledBack while a cluster is still to get
// its earlier content, or if the change went only to clusters that have none.
func rollbackState(p Placement, d Decision) (_ condition.State, done bool) {
	var waiting, stuck, first, undone []string
	var why string
	for _, c := range p.Clusters {
		_, targeted := d.Target(c.Name)
		switch problem := notRolledBack(p, d, c); {
		case !c.Selected && !d.isOldCopy(p, c.Name):
		case problem != nil && problem.Reason == ReasonRollingBack:
			waiting = append(waiting, c.Name)
		case problem != nil:
			stuck, why = append(stuck, c.Name), cmp.Or(why, c.Name+": "+problem.Message)
		case targeted, c.Issued.applies() && c.Issued.History.Rejected != "":
			undone = append(undone, c.Name)
		case hasUndoneChange(c, d.Rollout):
			first = append(first, c.Name)
		}
	}
	rollout := cmp.Or(d.Rollout, &v1alpha1.RolloutStatus{})
	cause, where, remark, next := cmp.Or(rollout.Cause, causeRequested), "", "", "Push a fix, or run pennant retry"
	if rollout.Phase != v1alpha1.RolloutRolledBack {
		where = " on " + text.Sample(undone, namesInMessage)
	} else if all, found := d.Target(""); found {
		where = fmt.Sprint(" to Release ", all.Release)
	}
	if p.Held {
		next = "It is held: push a fix, and then run pennant retry"
	}
	if len(first) > 0 {
		remark = ". These had no healthy content before, and keep the change: " + text.Sample(first, namesInMessage)
	}
	switch {
	case len(waiting) > 0:
		return condition.Reconciling.Because(ReasonRollingBack, "Rolling back on %s: %s", text.Sample(waiting, namesInMessage), cause), false
	case len(stuck) > 0:
		return condition.Stalled.Because(ReasonRollbackIncomplete, "The rollback is not made on %s (%s). Its cause: %s%s", text.Sample(stuck, namesInMessage), why, cause, remark), false
	case len(undone) == 0 && len(first) > 0:
		return condition.Stalled.Because(ReasonRollbackIncomplete, "The rollout has stopped, with nothing to go back to: %s%s. %s", cause, remark, next), false
	}
	return condition.Stalled.Because(ReasonRolledBack, "The change is rolled back%s: %s%s. %s", where, cause, remark, next), true
}
