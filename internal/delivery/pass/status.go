package pass

import (
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/publish"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// Status returns the Placement's status once a Decision has been carried out. written holds, by
// cluster, the statements that were written, and nil for a Bundle that was deleted.
func (p *Pass) Status(d Decision, written map[string]*bundle.Statement, writeErr error) (v1alpha1.PlacementStatus, condition.State) {
	for i := range p.view.Clusters {
		c := &p.view.Clusters[i]
		if statement, changed := written[c.Name]; statement != nil {
			c.Issued = issuedAs(statement)
		} else if changed {
			c.Issued = nil
		}
	}
	summary := rollout.Summarize(p.view, d.Decision)
	state := summary.State
	switch {
	case p.Obstacle != nil:
		state = *p.Obstacle
	case writeErr == nil || apierrors.IsConflict(writeErr): // An agent's report came between; the retry is due at once.
	case errors.Is(writeErr, publish.ErrLost):
		state = condition.Stalled.Because(rollout.ReasonRollbackIncomplete, "The rollback is not made: %v", writeErr)
	case state.Phase == condition.Stalled:
		state.Message += ". But " + writeErr.Error()
	default:
		state = condition.Reconciling.Because("PublishFailed", "%v", writeErr)
	}
	if p.Placement.Suspended() && state.Phase == condition.Ready {
		state.Message += "; the Placement is suspended"
	}

	s := *p.Placement.Status.DeepCopy()
	state.Write(&s.Observed, p.Placement.Generation)
	s.Clusters, s.Problems, s.Rollout = summary.Counts, summary.Problems, summary.Rollout
	s.Verdicts, s.Steering = summary.Verdicts, p.steering(d)
	s.Prune, s.Defaults = d.Prune.DeepCopy(), p.applied.DeepCopy()
	s.FailedOver = p.failedOver(written)
	condition.SetIf(&s.Observed, v1alpha1.ConditionDrifted, summary.Drift != "", v1alpha1.ReasonDrifted, summary.Drift)
	if !p.view.Frozen { // A gate can be approved while the hub starts, or the Placement is suspended.
		s.PendingApproval = d.Approval
		s.ApprovedRemoval = d.ApprovedRemoval
	}
	s.Window = d.Window
	condition.SetIf(&s.Observed, v1alpha1.ConditionSuspended, p.Placement.Suspended(), v1alpha1.ReasonSuspended, "Nothing new is delivered or withdrawn")
	if p.plan.Clusters != nil {
		condition.SetIf(&s.Observed, v1alpha1.ConditionWarnings, len(p.plan.Warnings) > 0, "TemplateWarnings", strings.Join(p.plan.Warnings, "; "))
	}
	if p.Snapshot != nil {
		s.LastAttemptedRevision = p.Snapshot.Revision()
		if state.Phase == condition.Ready {
			s.LastReadyRevision = p.Snapshot.Revision()
		}
	}
	if p.commit != nil {
		s.LastFleetRevision = p.commit.Snapshot.Revision()
	}
	return s, state
}

// AtRest reports whether the pass has only counted the healthy clusters.
func (p *Pass) AtRest() bool { return p.view.AtRest != nil }

// Listed is how many clusters the pass decides on one by one.
func (p *Pass) Listed() int { return len(p.view.Clusters) }

// Staged reports whether the Placement's changes go out in stages.
func (p *Pass) Staged() bool { return p.strategy != nil }

// Degraded returns each cluster that is Degraded, with the cause. Call it after Status.
func (p *Pass) Degraded() []v1alpha1.ClusterProblem { return rollout.Degraded(p.view) }
