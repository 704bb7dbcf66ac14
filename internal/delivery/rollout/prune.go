package rollout

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
)

// A change that deletes too much from any cluster is held for all. Its digest is made of one mark for each cluster that
// it changes, and the status keeps those marks. So an Approval holds while the clusters get the change one by one, and
// while others come and go, but not for other content, nor once a cluster has had the change and lost it.

const (
	markBytes     = 8
	maxCauseBytes = 1536
)

// Pruning is the input of the Prune gate. It is zero for a Placement that neither has a pruneLimit nor has just had one.
type Pruning struct {
	Limit *intstr.IntOrString
	// Previous is the last decision's Prune, as far as it was recorded.
	Previous *v1alpha1.PruneStatus
	// Assess is asked about each cluster that is to get new content which is not approved yet.
	Assess func(Cluster) Excess
}

// Excess is zero for a cluster whose new content is within the limit.
type Excess struct {
	// Cause says what goes over the limit, or may.
	Cause fmt.Stringer
	// Undecided is true if that depends on Placements which are still being planned.
	Undecided bool
}

var awaitingOthers = Problem{v1alpha1.ReasonProgressing, "It drops more than pruneLimit allows, and waits to see whether another Placement takes those objects"}

// markOf identifies the step of one cluster from what it has to what it should run.
func (p Placement) markOf(c Cluster) string {
	issued := cmp.Or(c.Issued, &Issued{})
	sum := sha256.Sum256(fmt.Appendln(nil, p.UID, c.Name, issued.ContentID, issued.History.Time, c.ContentID))
	return string(sum[:markBytes])
}

// approvedMarks returns the marks of the recorded change, if it is approved.
func (r progress) approvedMarks(last *v1alpha1.PruneStatus) sets.Set[string] {
	if !slices.Contains(r.Approved, v1alpha1.PendingApproval{Gate: v1alpha1.GatePrune, PlanDigest: last.PlanDigest}) {
		return nil
	}
	marks := sets.New[string]()
	for mark := range slices.Chunk(last.Covers, markBytes) {
		marks.Insert(string(mark))
	}
	return marks
}

// checkPruning sets Prune, and holds the change if it may delete too much. A cluster that is suspended or held can
// hold it only once it is free again, but an Approval covers it at once.
func (r progress) checkPruning() {
	if r.Pruning.Assess == nil {
		return
	}
	if r.stopped() { // Nothing is delivered, so nothing is asked.
		r.Prune = withoutCause(r.Prune)
		return
	}
	last := cmp.Or(r.Pruning.Previous, &v1alpha1.PruneStatus{})
	approved := r.approvedMarks(last)
	limitChanges := last.Limit != nil && !ptr.Equal(last.Limit, r.Pruning.Limit)
	var (
		marks                          []byte
		over                           []string
		cause                          fmt.Stringer
		undecided, underWay, postponed bool
	)
	for _, c := range r.selected {
		postponed = postponed || c.Unrendered != nil
		if !c.Joined || c.Current() || !r.due(c) {
			continue
		}
		mark := r.markOf(c)
		marks = append(marks, mark...)
		switch {
		case approved.Has(mark):
			underWay = true
		case c.Suspended || c.Held:
			postponed = postponed || limitChanges && r.Pruning.Assess(c) != Excess{}
		default:
			excess := r.Pruning.Assess(c)
			undecided = undecided || excess.Undecided
			if excess.Cause != nil && !excess.Undecided {
				over, cause = append(over, c.Name), cmp.Or(cause, excess.Cause)
			}
		}
	}

	next := &v1alpha1.PruneStatus{Limit: last.Limit, PlanDigest: fmt.Sprintf("sha256:%x", sha256.Sum256(marks)), Covers: marks}
	switch {
	case undecided && last.Cause != "" && last.PlanDigest == next.PlanDigest: // The question stands while the others are planned again.
		r.askToPrune(last)
	case cause != nil && slices.Contains(r.Approved, v1alpha1.PendingApproval{Gate: v1alpha1.GatePrune, PlanDigest: next.PlanDigest}):
		r.Prune = next // It was approved before the status was written, or after another change had replaced it.
	case cause != nil:
		next.Cause = text.Line(cause.String(), maxCauseBytes)
		if len(over) > 1 {
			next.Cause += "; also over the limit: " + text.Sample(over[1:], namesInMessage)
		}
		r.askToPrune(next)
	case undecided:
		r.Prune, r.pruneHold = withoutCause(r.Prune), &awaitingOthers
	default:
		r.Prune = passed(last, r.Pruning.Limit, underWay, postponed)
	}
}

func withoutCause(status *v1alpha1.PruneStatus) *v1alpha1.PruneStatus {
	if status = status.DeepCopy(); status != nil {
		status.Cause = ""
	}
	return status
}

func (r progress) askToPrune(status *v1alpha1.PruneStatus) {
	r.Prune, r.Approval = status, &v1alpha1.PendingApproval{Gate: v1alpha1.GatePrune, PlanDigest: status.PlanDigest}
	r.pruneHold = &Problem{ReasonAwaitingApproval, "The change needs approval: " + status.Cause}
}

// passed returns the status once nothing is held. The earlier limit and the marks stay while some cluster's part of the
// change is postponed: it does not render, or it would be over the limit were it not suspended or held.
func passed(last *v1alpha1.PruneStatus, limit *intstr.IntOrString, underWay, postponed bool) *v1alpha1.PruneStatus {
	status := &v1alpha1.PruneStatus{Limit: limit}
	if postponed {
		status.Limit = cmp.Or(last.Limit, limit)
	}
	if status.Limit == nil {
		return nil
	}
	if underWay || postponed {
		status.PlanDigest, status.Covers = last.PlanDigest, last.Covers
	}
	return status
}

// showPruneHold gives the hold as the reason of every cluster and stage that waits, since it comes before any other.
func (r progress) showPruneHold() {
	if r.pruneHold == nil {
		return
	}
	for _, c := range r.selected {
		if r.due(c) {
			r.waiting[c.Name] = *r.pruneHold
		}
	}
	if r.pruneHold.Reason != ReasonAwaitingApproval {
		r.Approval = nil // A stage asks once it is known that this gate does not.
		return
	}
	for i := range r.status.Stages {
		if stage := &r.status.Stages[i]; stage.Phase == v1alpha1.StageProgressing {
			stage.Phase = v1alpha1.StageAwaitingApproval
		}
	}
}

// wouldPrune returns the clusters that an Approval of the Prune gate lets go ahead, up to a stage that needs its own.
func (p Placement) wouldPrune() (clusters []string) {
	r := p.undecided()
	if p.Strategy != nil {
		return r.untilNextGate(0, p.needsDelivery)
	}
	for _, c := range r.selected {
		if p.needsDelivery(c) {
			clusters = append(clusters, c.Name)
		}
	}
	return clusters
}
