package steer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/delivery/rollout"
)

// Approve approves the stage, withdrawal, pruning or failover that p shows as waiting. With a planDigest, it does so only if that is the plan.
func (s Steerer) Approve(ctx context.Context, p *v1alpha1.Placement, planDigest string) (Result, error) {
	if err := checkApproval(ctx, s.Hub, p, planDigest); err != nil {
		return Result{}, err
	}
	if p.Status.PendingApproval == nil {
		return done("nothing is waiting for approval")
	}
	pending := *p.Status.PendingApproval
	message := fmt.Sprintf("approved stage %s at %s", pending.Gate, p.Status.LastAttemptedRevision)
	if pending.Gate == v1alpha1.GateRemoval {
		change, _, _ := strings.Cut(stateOf(p).Message, " needs approval")
		message = "approved: " + change
	} else if pending.Gate == v1alpha1.GatePrune && p.Status.Prune != nil {
		message = fmt.Sprintf("approved the change at %s: %s", p.Status.LastAttemptedRevision, p.Status.Prune.Cause)
	}
	if pending.Gate == v1alpha1.GateFailover {
		message = "approved: Failing over from " + text.Sample(namesOf(clustersWith(p, rollout.ReasonAwaitingFailover)), namesInMessage)
	}
	if err := s.createApproval(ctx, p, approvalName(p, pending.PlanDigest), v1alpha1.ApprovalSpec{Gate: pending.Gate, PlanDigest: pending.PlanDigest}); err != nil {
		return Result{}, err
	}
	if err := s.await(ctx, p, func() bool { return p.Status.PendingApproval == nil || *p.Status.PendingApproval != pending }); err != nil {
		return Result{}, err
	}
	asksAgain := pending.Gate == v1alpha1.GatePrune && p.Status.PendingApproval != nil && p.Status.PendingApproval.Gate == pending.Gate
	if stage := stageOf(p, pending.Gate); asksAgain || stage != nil && stage.PlanDigest != pending.PlanDigest {
		return Result{}, errors.New("a newer change came first, which this approval does not cover: review it, and approve again")
	}
	return done(message + absentees(p))
}

// checkApproval refuses a plan, if one is named, that is neither held nor approved already.
func checkApproval(ctx context.Context, hub client.Reader, p *v1alpha1.Placement, planDigest string) error {
	switch pending := p.Status.PendingApproval; {
	case planDigest == "":
	case pending == nil:
		if err := hub.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: approvalName(p, planDigest)}, &v1alpha1.Approval{}); err != nil {
			return fmt.Errorf("that plan is neither held nor approved: %w", err)
		}
	case planDigest != pending.PlanDigest:
		return fmt.Errorf("the held plan is now %s: review it again", pending.PlanDigest)
	}
	return nil
}

// checkSkip refuses a stage that has neither passed nor can be skipped now.
func checkSkip(p *v1alpha1.Placement, name string) error {
	switch stage := stageOf(p, name); {
	case stage == nil:
		return fmt.Errorf("its rollout has no stage %q; it has: %s", name, cmp.Or(stageNames(p), "none"))
	case p.Status.Rollout.SkipDigest == "":
		return errOldHub
	case stage.Phase == v1alpha1.StagePassed:
	case p.Suspended():
		return errSuspended
	case v1alpha1.ScopeOf(p, v1alpha1.AnnotationHold).All:
		return errors.New("it is held: run pennant retry first")
	case p.Status.Rollout.Phase != v1alpha1.RolloutProgressing:
		return fmt.Errorf("its rollout is %s: push a fix, or run pennant retry", p.Status.Rollout.Phase)
	case stage.Phase == v1alpha1.StagePending:
		return fmt.Errorf("the change has not reached stage %s yet", name)
	case stage.Phase == v1alpha1.StageAwaitingApproval:
		return fmt.Errorf("stage %s waits for approval: run pennant approve", name)
	}
	return nil
}

// Skip passes the stage that the present change has reached, so that the later ones go on.
func (s Steerer) Skip(ctx context.Context, p *v1alpha1.Placement, name string) (Result, error) {
	if err := checkSkip(p, name); err != nil {
		return Result{}, err
	}
	if stageOf(p, name).Phase == v1alpha1.StagePassed {
		return done(fmt.Sprintf("stage %s has passed already", name))
	}
	digest := p.Status.Rollout.SkipDigest
	object := fmt.Sprintf("%s-skip-%s", approvalName(p, digest), strings.Trim(name, "()"))
	if err := s.createApproval(ctx, p, object, v1alpha1.ApprovalSpec{Gate: name, PlanDigest: digest, Skip: true}); err != nil {
		return Result{}, err
	}
	superseded := func() bool { return stageOf(p, name) == nil || p.Status.Rollout.SkipDigest != digest }
	passed := func() bool { return stageOf(p, name).Phase == v1alpha1.StagePassed }
	switch err := s.await(ctx, p, func() bool { return superseded() || passed() || p.Status.Rollout.Phase != v1alpha1.RolloutProgressing }); {
	case err != nil:
		return Result{}, err
	case superseded():
		return Result{}, errors.New("a newer change came first: look at pennant status, and try again")
	case !passed():
		return Result{}, errors.New("the rollout stopped first: " + stateOf(p).Message)
	}
	return done(fmt.Sprintf("skipped stage %s at %s%s", name, p.Status.LastAttemptedRevision, absentees(p)))
}

// absentees names the clusters that a change cannot reach now.
func absentees(p *v1alpha1.Placement) string {
	away := clustersWith(p, v1alpha1.ReasonOffline, rollout.ReasonNotJoined, v1alpha1.ReasonSuspended, rollout.ReasonHeld)
	if len(away) == 0 {
		return ""
	}
	return "; these are offline, suspended or held, and get it once they are back: " + text.Sample(namesOf(away), namesInMessage)
}

func stageOf(p *v1alpha1.Placement, name string) *v1alpha1.StageStatus {
	for _, stage := range cmp.Or(p.Status.Rollout, &v1alpha1.RolloutStatus{}).Stages {
		if stage.Name == name {
			return &stage
		}
	}
	return nil
}

func stageNames(p *v1alpha1.Placement) string {
	var names []string
	for _, stage := range cmp.Or(p.Status.Rollout, &v1alpha1.RolloutStatus{}).Stages {
		names = append(names, stage.Name)
	}
	return strings.Join(names, ", ")
}

func (s Steerer) createApproval(ctx context.Context, p *v1alpha1.Placement, name string, spec v1alpha1.ApprovalSpec) error {
	spec.PlacementRef.Name, spec.User, spec.Reason = p.Name, s.User, s.Reason
	return client.IgnoreAlreadyExists(s.Hub.Create(ctx, &v1alpha1.Approval{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       p.Namespace,
			Name:            name,
			Labels:          map[string]string{v1alpha1.LabelPlacement: p.Name},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Placement", Name: p.Name, UID: p.UID}},
		},
		Spec: spec,
	}))
}

func approvalName(p *v1alpha1.Placement, planDigest string) string {
	return fmt.Sprintf("%s-%.12s", p.Name, strings.TrimPrefix(planDigest, "sha256:"))
}
