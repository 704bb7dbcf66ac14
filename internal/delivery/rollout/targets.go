package rollout

import (
	"errors"
	"fmt"
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
)

// A rollback that names neither a Release nor a cluster is the phase RolledBack: each cluster that the rollout
// updated returns to its fallback. One that names either is also kept as a target in the rollout's status.

// Releases gives the content of a Placement's Releases.
type Releases interface {
	// Has reports whether a cluster's Bundle has its content of a Release. The error says why it may not get that.
	Has(release int64, cluster string) (bool, error)
	// Ran reports whether the cluster has had that content before. Otherwise it is a change, and waits for its windows.
	Ran(release int64, cluster string) bool
	// Load makes that content ready to be signed, or says why it cannot.
	Load(release int64, cluster string) error
}

// CheckReturn refuses a cluster a Release's content, unless it has run that, or the Release completed and the cluster's
// stage is not manual. That keeps a rollback from being a way around a stage or its approval: a Release can complete
// without the approval for one cluster, which was skipped or came later.
func CheckReturn(ran, complete, manual bool) error {
	if !ran && (!complete || manual) {
		return errors.New("it never ran that Release, and either that did not complete or its stage needs approval")
	}
	return nil
}

// shortfall is why a cluster is not at its target. It holds while the Bundle has that content.
type shortfall struct {
	contentID string
	Problem
}

// Target returns what a cluster is to be rolled back to, if a request has named it or a Release.
func (d Decision) Target(cluster string) (target v1alpha1.RollbackTarget, found bool) {
	if d.Rollout == nil {
		return target, false
	}
	for _, entry := range d.Rollout.Rollbacks {
		if entry.Cluster == cluster {
			return entry, true
		}
		if entry.Cluster == "" {
			target, found = entry, true
		}
	}
	return target, found
}

// dropEndedTargets ends all targets at a retry, and any that is not held when git has something new for it.
func (r progress) dropEndedTargets() {
	retried := r.Previous != nil && r.Previous.Attempt != r.Attempt
	r.status.Rollbacks = slices.DeleteFunc(r.status.Rollbacks, func(target v1alpha1.RollbackTarget) bool {
		if target.Cluster == "" {
			return retried || !r.Placement.Held && r.status.Phase != v1alpha1.RolloutRolledBack
		}
		c, selected := r.find(target.Cluster)
		return retried || !selected || !c.Held && c.ContentID != "" && c.ContentID != target.From
	})
}

// holdTargets takes the clusters that are rolled back alone out of the rollout. A held cluster that cannot be rolled
// back yet gets a target of its own, since the next commit ends the phase RolledBack, but brings it no fix.
func (r progress) holdTargets() {
	for i, c := range r.selected {
		target, targeted := r.Target(c.Name)
		if !targeted && c.Held && c.Suspended && hasUndoneChange(c, r.status) && canFallBack(c) && len(r.status.Rollbacks) < maxTargets {
			r.status.Rollbacks = append(r.status.Rollbacks, v1alpha1.RollbackTarget{Cluster: c.Name, From: c.ContentID})
		}
		r.selected[i].Held = c.Held || target.Cluster != ""
	}
}

// canFallBack holds also while the cluster is offline: it must not come back to the content that failed.
func canFallBack(c Cluster) bool {
	return c.Joined && c.Current() && c.Issued.History.Fallback != "" && c.Issued.History.Rejected == ""
}

// rollBack fills in RollBack. A suspended cluster is rolled back when it is resumed.
func (d *Decision) rollBack(p Placement, clusters []Cluster) {
	for _, c := range clusters {
		target, targeted := d.Target(c.Name)
		if !targeted {
			if hasUndoneChange(c, d.Rollout) && (canFallBack(c) || !c.Selected && c.Issued.History.Fallback != "") && !c.Suspended && !p.Frozen {
				d.RollBack = append(d.RollBack, c.Name)
			}
			continue
		}
		problem := approach(p, c, target)
		if problem == nil {
			continue
		}
		if problem.Reason == ReasonRollingBack {
			problem = d.returnInsideWindows(p, c, target)
		}
		if problem.Reason == ReasonRollingBack {
			d.RollBack = append(d.RollBack, c.Name)
		}
		if d.shortOfTarget == nil {
			d.shortOfTarget = map[string]shortfall{}
		}
		d.shortOfTarget[c.Name] = shortfall{c.Issued.ContentID, *problem}
	}
}

// approach returns nil if a cluster's Bundle is at its target, the reason RollingBack if it can be signed now,
// and otherwise why it cannot.
func approach(p Placement, c Cluster, target v1alpha1.RollbackTarget) *Problem {
	if !c.Joined || !c.Issued.applies() {
		return nil // It runs nothing that could be rolled back.
	}
	arrived, err := c.Issued.History.Rejected != "", error(nil)
	if target.Release != 0 {
		arrived, err = p.Releases.Has(target.Release, c.Name)
	}
	switch {
	case arrived:
		return nil
	case err != nil:
	case c.Suspended || p.Frozen:
		return &Problem{ReasonRollbackIncomplete, "It keeps what it runs while it or the Placement is suspended, or cannot be planned"}
	case target.Release != 0:
		err = p.Releases.Load(target.Release, c.Name)
	case c.Issued.History.Fallback == "":
		return &Problem{ReasonRollbackIncomplete, "It had no healthy content before"}
	}
	if err != nil {
		return &Problem{ReasonRollbackIncomplete, fmt.Sprintf("It cannot return to Release %d: %v", target.Release, err)}
	}
	return &rollingBack
}
