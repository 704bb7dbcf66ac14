package steer

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
)

// Request is one way to steer a Placement.
type Request struct {
	Type v1alpha1.ActionType
	// Cluster is for a rollback, a suspension or a resume. It is empty for all.
	Cluster string
	// To is the Release that a rollback returns to, or zero for the last healthy content.
	To int64
	// Stage is the one to skip.
	Stage string
	// Window skips the DeliveryWindows, in place of a stage.
	Window bool
	// Hold is for a rollback, and NoRepair for a suspension.
	Hold, NoRepair bool
	// PlanDigest is the plan to approve. If it is empty, that is whichever the Placement shows.
	PlanDigest string
}

func (r Request) target() v1alpha1.RollbackTarget {
	return v1alpha1.RollbackTarget{Cluster: r.Cluster, Release: r.To}
}

// validate refuses an unknown type, and a cluster that the action would ignore and so go beyond.
func (r Request) validate() error {
	switch r.Type {
	case v1alpha1.ActionRollback, v1alpha1.ActionSuspend, v1alpha1.ActionResume:
	case v1alpha1.ActionApprove, v1alpha1.ActionRetry, v1alpha1.ActionSkip:
		if r.Cluster != "" {
			return fmt.Errorf("the action %s cannot be limited to one cluster", r.Type)
		}
	default:
		return fmt.Errorf("there is no action %.64q", r.Type)
	}
	return nil
}

// check returns the error with which Do refuses a request before it writes anything.
func (r Request) check(ctx context.Context, hub client.Reader, p *v1alpha1.Placement) error {
	if err := r.validate(); err != nil {
		return err
	}
	switch r.Type {
	case v1alpha1.ActionApprove:
		return checkApproval(ctx, hub, p, r.PlanDigest)
	case v1alpha1.ActionRollback:
		return checkRollback(ctx, hub, p, r.target(), r.Hold)
	case v1alpha1.ActionRetry:
		return checkRetry(p)
	case v1alpha1.ActionSkip:
		if r.Window {
			return checkSkipWindow(p, r.Stage)
		}
		return checkSkip(p, r.Stage)
	case v1alpha1.ActionSuspend:
		return checkSuspend(ctx, hub, p, r.Cluster, r.NoRepair)
	}
	return checkResume(ctx, hub, p, r.Cluster)
}

// Do carries out a request. Unlike the methods that it calls, it leaves p as it is.
func (s Steerer) Do(ctx context.Context, p *v1alpha1.Placement, request Request) (Result, error) {
	if err := request.validate(); err != nil {
		return Result{}, err
	}
	if len(s.Reason) > MaxReasonBytes {
		return Result{}, fmt.Errorf("the reason may have at most %d bytes", MaxReasonBytes)
	}
	p = p.DeepCopy()
	switch request.Type {
	case v1alpha1.ActionApprove:
		return s.Approve(ctx, p, request.PlanDigest)
	case v1alpha1.ActionRollback:
		return s.RollBack(ctx, p, request.target(), request.Hold)
	case v1alpha1.ActionRetry:
		return s.Retry(ctx, p)
	case v1alpha1.ActionSkip:
		if request.Window {
			return s.SkipWindow(ctx, p, request.Stage)
		}
		return s.Skip(ctx, p, request.Stage)
	case v1alpha1.ActionSuspend:
		return s.Suspend(ctx, p, request.Cluster, request.NoRepair)
	}
	return s.Resume(ctx, p, request.Cluster)
}

// Offered returns the requests that make sense for a Placement now, in the order for a row of buttons. It leaves out
// approval. It goes by the Placement alone, so Affected may still refuse one.
func Offered(p *v1alpha1.Placement) (requests []Request) {
	if p.Status.Rollout != nil && !p.Suspended() && p.DeletionTimestamp == nil {
		requests = offeredForRollout(p)
	}
	if p.Status.Window != nil && !p.Suspended() {
		requests = append(requests, Request{Type: v1alpha1.ActionSkip, Window: true})
	}
	if !p.Suspended() {
		requests = append(requests, Request{Type: v1alpha1.ActionSuspend})
	}
	byName := v1alpha1.ScopeOf(p, v1alpha1.AnnotationSuspend).Names
	if p.Suspended() && !suspendedByGit(p) || !p.Suspended() && len(byName) > 1 {
		requests = append(requests, Request{Type: v1alpha1.ActionResume})
	}
	if !p.Suspended() {
		for _, cluster := range byName {
			requests = append(requests, Request{Type: v1alpha1.ActionResume, Cluster: cluster})
		}
	}
	return requests
}

func offeredForRollout(p *v1alpha1.Placement) (requests []Request) {
	status, held := p.Status.Rollout, v1alpha1.ScopeOf(p, v1alpha1.AnnotationHold)
	undone := inForce(p, v1alpha1.RollbackTarget{})
	// Updated lacks the clusters that have yet to accept the change, so zero alone does not say that none has it.
	undelivered := p.Status.Clusters.Updated == 0 && (p.Status.PendingApproval != nil || p.Status.Window != nil || held.All)
	if p.Status.Release > 1 && !undone && !undelivered {
		requests = append(requests, Request{Type: v1alpha1.ActionRollback})
	}
	if undone || status.Phase == v1alpha1.RolloutHalted || held.String() != "" || len(status.Rollbacks) > 0 {
		requests = append(requests, Request{Type: v1alpha1.ActionRetry})
	}
	for _, stage := range status.Stages {
		if stage.Phase != v1alpha1.StagePassed && checkSkip(p, stage.Name) == nil {
			requests = append(requests, Request{Type: v1alpha1.ActionSkip, Stage: stage.Name})
		}
	}
	return requests
}
