package rollout

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
)

// passed reports whether a stage is recorded as having passed this plan. That
// sticks: a canary that goes offline afterwards blocks nothing.
func (r progress) passed(stage int) bool {
	return slices.ContainsFunc(r.status.Stages, func(s v1alpha1.StageStatus) bool {
		return s.Name == r.Strategy.Stages[stage].Name && s.Phase == v1alpha1.StagePassed
	})
}

// byStage opens each stage whose earlier stages have all passed.
func (r progress) byStage() {
	members := make([][]Cluster, len(r.Strategy.Stages))
	sizes := make([]int, len(members))
	for i := range r.selected {
		sizes[r.selected[i].Stage]++
	}
	for _, c := range r.selected {
		members[c.Stage] = append(slices.Grow(members[c.Stage], sizes[c.Stage]-len(members[c.Stage])), c)
	}
	var statuses []v1alpha1.StageStatus
	var behind string // the first stage that has not passed
	for i, stage := range r.Strategy.Stages {
		if stage.Name == restStage && len(members[i]) == 0 {
			continue
		}
		status := r.gateOf(stage, members[i])
		switch {
		case behind != "":
			for _, c := range members[i] {
				r.wait(c, ReasonWaitingForStage, "Stage %s waits for stage %s", stage.Name, behind)
			}
		case r.stopped():
			status.Phase = v1alpha1.StageStopped
		default:
			r.runStage(stage, members[i], &status)
			status.Skipped = slices.Contains(r.Skipped, v1alpha1.PendingApproval{Gate: stage.Name, PlanDigest: r.status.SkipDigest})
		}
		if behind == "" && (r.passed(i) || status.Skipped) {
			status.Phase, status.SoakEnds = v1alpha1.StagePassed, nil
		}
		if behind == "" && status.Phase != v1alpha1.StagePassed {
			behind = stage.Name
		}
		statuses = append(statuses, status)
	}
	r.status.Stages = statuses
	if behind == "" {
		r.finish()
	}
}

// runStage delivers to as many of an open stage's clusters as it may, and says where it stands.
func (r progress) runStage(stage Stage, members []Cluster, status *v1alpha1.StageStatus) {
	var due []Cluster
	var soakEnds time.Time
	changing, checking, ready, readyUpdated := 0, 0, 0, 0
	for _, c := range members {
		_, tolerated := r.failed[c.Name]
		switch {
		case !c.active():
		case r.due(c):
			due = append(due, c)
		case r.recheck(c):
			changing++
		case r.changing(c) && !tolerated:
			changing++
			if c.Issued.checking() {
				checking++
				soakEnds = latest(soakEnds, latest(stage.passesAt(c), c.Issued.Report.Since))
			}
		case c.Ready():
			ready++
			if r.updated(c) {
				readyUpdated++
				soakEnds = latest(soakEnds, stage.passesAt(c))
			}
		}
	}

	// While some member still lacks the change, only members that this rollout has updated count as proof.
	if slices.ContainsFunc(members, func(c Cluster) bool { return c.Joined && (!c.Current() || !c.Issued.proven()) }) {
		ready = readyUpdated
	}

	status.Phase = v1alpha1.StagePassed
	switch {
	case len(due) > 0 && !r.approved(stage, status.PlanDigest, due):
		status.Phase = v1alpha1.StageAwaitingApproval
	case len(due) == 0 && checking > 0 && checking == changing: // The last measurement ends this soak, not the clock.
		status.Phase, status.SoakEnds = v1alpha1.StageSoaking, new(metav1.NewTime(soakEnds).Rfc3339Copy())
	case len(due)+changing > 0:
		status.Phase = v1alpha1.StageProgressing
		if due = r.insideWindows(due); len(due)+changing == 0 {
			status.Phase = v1alpha1.StageWaitingForWindow
		}
		r.fillSlots(stage, due, stage.slots(len(members))-changing)
	case ready == 0 && (len(members) > 0 || r.lostUnproven(stage)):
		status.Phase = v1alpha1.StageBlocked
	case r.Now.Before(soakEnds):
		status.Phase, status.SoakEnds = v1alpha1.StageSoaking, new(metav1.NewTime(soakEnds).Rfc3339Copy())
		r.wakeAt(soakEnds)
	}
}

// passesAt returns when a Ready cluster has been healthy long enough for its stage to pass, or zero if it
// need not wait. A stored report may be out of date just after the hub starts, so minHealthyTime runs again.
func (s Stage) passesAt(c Cluster) (at time.Time) {
	if s.Soak > 0 {
		at = c.Issued.Report.Since.Add(s.Soak)
	}
	if c.Issued.MinHealthyTime > 0 {
		at = latest(at, latest(c.Issued.Report.Since, c.HeardSince).Add(c.Issued.MinHealthyTime))
	}
	return at
}

// gateOf starts a stage's status. A Manual stage's digest covers what each member is
// to run, and the digest before it, so an Approval serves for one change only.
func (r progress) gateOf(stage Stage, members []Cluster) v1alpha1.StageStatus {
	status := v1alpha1.StageStatus{Name: stage.Name, Phase: v1alpha1.StagePending}
	if !stage.Manual {
		return status
	}
	var last v1alpha1.StageStatus
	if r.Previous != nil {
		if i := slices.IndexFunc(r.Previous.Stages, func(s v1alpha1.StageStatus) bool { return s.Name == stage.Name }); i >= 0 {
			last = r.Previous.Stages[i]
		}
	}
	status.ContentDigest, status.PlanDigest = digest(r.UID+" "+stage.Name, members, func(c Cluster) string { return c.ContentID }), last.PlanDigest
	if status.ContentDigest != last.ContentDigest {
		status.PlanDigest = digest(last.PlanDigest+status.ContentDigest, nil, nil)
	}
	return status
}

// approved reports whether the stage may go ahead, and asks for an Approval if not.
func (r progress) approved(stage Stage, planDigest string, due []Cluster) bool {
	if !stage.Manual {
		return true
	}
	gate := v1alpha1.PendingApproval{Gate: stage.Name, PlanDigest: planDigest}
	if slices.Contains(r.Approved, gate) {
		return true
	}
	if r.Approval == nil {
		r.Approval = &gate
	}
	for _, c := range due {
		r.wait(c, ReasonAwaitingApproval, "Stage %s needs approval", stage.Name)
	}
	return false
}

func (r progress) fillSlots(stage Stage, due []Cluster, free int) {
	// Those that are not healthy anyway go first: a fix reaches them soonest, and a
	// second bad change spreads no further than the first.
	for _, healthy := range []bool{false, true} {
		for _, c := range due {
			switch {
			case c.Issued.good() != healthy:
			case free <= 0:
				r.wait(c, ReasonWaitingForStage, "Waiting for its turn in stage %s", stage.Name)
			case r.deliver(c):
				free--
			}
		}
	}
}
