package rollout

import (
	"fmt"
	"slices"
	"strings"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/text"
)

// progress is one decision about the selected clusters' content.
type progress struct {
	Placement
	*Decision
	selected []Cluster
	status   *v1alpha1.RolloutStatus
}

func (d *Decision) rollOut(p Placement, selected []Cluster) {
	d.waiting, d.failed = map[string]Problem{}, map[string]Problem{}
	r := progress{Placement: p, Decision: d, selected: selected}
	r.status = r.resume()
	d.Rollout = r.status
	r.takeRollbackRequest()
	if p.Strategy == nil {
		r.allAtOnce()
	} else {
		r.countFailures()
		r.byStage()
	}
	if r.status.Phase != v1alpha1.RolloutRolledBack {
		return
	}
	for _, c := range selected {
		// Also while it is offline: it must not come back to the content that failed.
		if c.Joined && !c.Suspended && c.Current() && r.updated(c) && c.Issued.History.Fallback != "" && c.Issued.History.Rejected == "" {
			d.RollBack = append(d.RollBack, c.Name)
		}
	}
}

// updated reports whether this rollout gave the cluster its content.
func (r progress) updated(c Cluster) bool {
	return c.Issued.applies() && c.Issued.History.Rollout == r.status.ID
}

// resume carries the recorded rollout on, or starts the one that supersedes it.
func (r progress) resume() *v1alpha1.RolloutStatus {
	plan := digest(r.UID+" "+r.Attempt, r.selected, func(c Cluster) string {
		if r.Strategy == nil {
			return c.ContentID
		}
		return c.ContentID + " " + r.Strategy.Stages[c.Stage].Name
	})
	id := strings.TrimPrefix(plan, "sha256:")[:16]
	if r.Previous == nil {
		return r.keepRejection(&v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutProgressing, ID: id, PlanDigest: plan})
	}
	next := r.Previous.DeepCopy()
	if next.PlanDigest == plan {
		return r.keepRejection(next)
	}
	next.PlanDigest, next.Stages, next.Cause = plan, nil, ""
	// The second half is for a hub that died between signing and recording.
	changes := slices.ContainsFunc(r.selected, func(c Cluster) bool { return c.Issued.applies() && (r.due(c) || c.Issued.History.Rollout == id) })
	switch unfinished := next.Phase == v1alpha1.RolloutProgressing || next.Phase == v1alpha1.RolloutHalted; {
	case r.Strategy != nil && unfinished:
		next.Phase = v1alpha1.RolloutProgressing // it inherits the clusters that were updated so far
	case changes:
		next.Phase, next.ID = v1alpha1.RolloutProgressing, id
	case next.Phase != v1alpha1.RolloutProgressing:
		// Clusters only came or went. One that fails must not undo the others' last change.
		next.Phase = v1alpha1.RolloutComplete
	}
	return r.keepRejection(next)
}

// keepRejection keeps a staged rollout stopped while any cluster is to run content
// that it was rolled back from, whatever else has changed.
func (r progress) keepRejection(status *v1alpha1.RolloutStatus) *v1alpha1.RolloutStatus {
	i := slices.IndexFunc(r.selected, r.rejected)
	if i < 0 || r.Strategy == nil || status.Phase == v1alpha1.RolloutRolledBack {
		return status
	}
	status.Phase, status.ID = v1alpha1.RolloutRolledBack, r.selected[i].Issued.History.Rollout
	if status.Cause = "it failed before"; r.Previous != nil && r.Previous.Cause != "" {
		status.Cause = r.Previous.Cause
	}
	return status
}

func (r progress) takeRollbackRequest() {
	request := text.Line(r.RollbackRequest, 256)
	if request != r.status.HandledRollback && strings.HasPrefix(request, r.status.PlanDigest) && r.status.Phase != v1alpha1.RolloutRolledBack {
		r.status.Phase, r.status.Cause = v1alpha1.RolloutRolledBack, "a rollback was requested"
	}
	r.status.HandledRollback = request
}

func (r progress) stopped() bool {
	return r.status.Phase == v1alpha1.RolloutHalted || r.status.Phase == v1alpha1.RolloutRolledBack
}

func (r progress) allAtOnce() {
	r.status.Stages = nil
	if r.status.Phase == v1alpha1.RolloutHalted { // spec.rollout has been removed since
		r.status.Phase, r.status.Cause = v1alpha1.RolloutProgressing, ""
	}
	for _, c := range r.selected {
		if r.due(c) && c.Joined && !c.Suspended && !r.stopped() {
			r.deliver(c)
		}
	}
	unready := slices.ContainsFunc(r.selected, func(c Cluster) bool { return c.active() && !c.Ready() })
	if r.status.Phase == v1alpha1.RolloutProgressing && !unready && len(r.Deliver) == 0 {
		r.status.Phase = v1alpha1.RolloutComplete
	}
}

// deliver reports whether the cluster's dependencies let it go ahead.
func (r progress) deliver(c Cluster) bool {
	if c.Dependency != nil {
		r.waiting[c.Name] = *c.Dependency
		return false
	}
	r.Deliver = append(r.Deliver, c.Name)
	return true
}

func (r progress) wait(c Cluster, reason, format string, args ...any) {
	r.waiting[c.Name] = Problem{reason, fmt.Sprintf(format, args...)}
}
