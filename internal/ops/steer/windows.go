package steer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
)

// WindowNamespace returns where the Approval belongs that overrides all the windows which hold a Placement's change.
func WindowNamespace(p *v1alpha1.Placement) string {
	if heldBy(p, v1alpha1.FleetNamespace) {
		return v1alpha1.FleetNamespace
	}
	return p.Namespace
}

func heldBy(p *v1alpha1.Placement, namespace string) bool {
	return p.Status.Window != nil && slices.Contains(p.Status.Window.Namespaces, namespace)
}

func checkSkipWindow(p *v1alpha1.Placement, stage string) error {
	switch {
	case stage != "":
		return errors.New("skip either a stage or the windows")
	case p.Suspended():
		return errSuspended
	}
	return nil
}

// SkipWindow lets the present change through the DeliveryWindows that hold it. For a tenant who may not override those
// of fleet, it overrides the tenant's own, and returns an error.
func (s Steerer) SkipWindow(ctx context.Context, p *v1alpha1.Placement, stage string) (Result, error) {
	if err := checkSkipWindow(p, stage); err != nil {
		return Result{}, err
	}
	if p.Status.Window == nil {
		return done("no DeliveryWindow holds a change")
	}
	digest, namespace := p.Status.Window.PlanDigest, WindowNamespace(p)
	err := s.createWindowApproval(ctx, p, namespace)
	if apierrors.IsForbidden(err) && namespace != p.Namespace {
		err = fmt.Errorf("a DeliveryWindow of the namespace %s holds it, which only an approver there can override: %w", namespace, err)
		if heldBy(p, p.Namespace) && s.createWindowApproval(ctx, p, p.Namespace) == nil {
			err = fmt.Errorf("the windows of %s are overridden, but %w", p.Namespace, err)
		}
	}
	if err != nil {
		return Result{}, err
	}
	superseded := func() bool {
		return rollout.WindowDigest(string(p.UID), p.DeletionTimestamp != nil, p.Status.Rollout) != digest
	}
	switch err := s.await(ctx, p, func() bool { return superseded() || !heldBy(p, namespace) && !heldBy(p, p.Namespace) }); {
	case err != nil:
		return Result{}, err
	case superseded():
		return Result{}, errors.New("a newer change came first: look at pennant status, and try again")
	case namespace != v1alpha1.FleetNamespace && heldBy(p, v1alpha1.FleetNamespace):
		return Result{}, fmt.Errorf("the windows of %s are overridden, but another holds it now: %s", namespace, p.Status.Window.Message)
	}
	return done("this change goes ahead outside its DeliveryWindows" + absentees(p))
}

func (s Steerer) createWindowApproval(ctx context.Context, p *v1alpha1.Placement, namespace string) error {
	digest := p.Status.Window.PlanDigest
	name, spec := approvalName(p, digest)+"-window", v1alpha1.ApprovalSpec{Gate: v1alpha1.GateWindow, PlanDigest: digest, Skip: true}
	if namespace == p.Namespace {
		return s.createApproval(ctx, p, name, spec)
	}
	// It has no owner, as that would have to be in its own namespace. The hub deletes it once the Placement is gone.
	spec.PlacementRef.Name, spec.PlacementNamespace, spec.User, spec.Reason = p.Name, p.Namespace, s.User, s.Reason
	return client.IgnoreAlreadyExists(s.Hub.Create(ctx, &v1alpha1.Approval{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: p.Namespace + "." + name, Labels: map[string]string{v1alpha1.LabelPlacement: p.Name}},
		Spec:       spec,
	}))
}

// outsideWindows returns the clusters that get the change, or their withdrawal, once the windows are overridden.
func (f *facts) outsideWindows() ([]string, error) {
	p := f.placement
	if p.Status.Window == nil {
		return nil, nil
	}
	clusters := f.members(func(name string) bool {
		verdict := f.verdicts[name]
		return verdict.Leaving && slices.Contains([]string{rollout.ReasonWaitingForWindow, rollout.ReasonInvalidWindow, rollout.ReasonWithdrawing}, verdict.Reason)
	})
	if p.Status.Rollout == nil {
		return clusters, nil
	}
	view, err := f.stagedView()
	return append(clusters, view.WouldSkipWindow()...), err
}
