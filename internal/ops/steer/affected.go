package steer

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
)

// Affected returns the clusters that a request would change, sorted, or the error with which Do would refuse it. A
// cluster counts even if it gets its new content only once it is connected or resumed. Affected needs only the rights
// of pennant-viewer, and leaves p as it is.
func Affected(ctx context.Context, hub client.Reader, p *v1alpha1.Placement, request Request) (clusters []string, err error) {
	if err := request.check(ctx, hub, p); err != nil {
		return nil, err
	}
	f, err := readFacts(ctx, hub, p, request.To)
	if err != nil {
		return nil, err
	}
	return f.affected(request)
}

// affected is for a request that has passed its check.
func (f *facts) affected(request Request) (clusters []string, err error) {
	switch request.Type {
	case v1alpha1.ActionApprove:
		clusters, err = f.behindGate()
	case v1alpha1.ActionRollback:
		clusters, err = f.rolledBack(request.target(), request.Hold)
	case v1alpha1.ActionRetry:
		clusters = f.retried()
	case v1alpha1.ActionSkip:
		if request.Window {
			clusters, err = f.outsideWindows()
		} else {
			clusters, err = f.skipped(request.Stage)
		}
	case v1alpha1.ActionSuspend:
		clusters = f.suspensionChanges(func(p *v1alpha1.Placement) { markSuspended(p, request.Cluster, request.NoRepair) })
	case v1alpha1.ActionResume:
		clusters, err = f.resumed(request.Cluster)
	}
	slices.Sort(clusters)
	return slices.Compact(clusters), err
}

func (f *facts) behindGate() ([]string, error) {
	p := f.placement
	switch pending := p.Status.PendingApproval; {
	case pending == nil:
		return nil, nil
	case pending.Gate == v1alpha1.GateFailover:
		return namesOf(clustersWith(p, rollout.ReasonAwaitingFailover)), nil
	case p.Status.Release == 0 && pending.Gate != v1alpha1.GateRemoval:
		return nil, errOldHub
	case pending.Gate == v1alpha1.GateRemoval:
		// While the Placement is suspended, that is the verdict on those that wait for the approval too.
		return f.members(func(name string) bool {
			return f.verdicts[name].Leaving && (f.verdicts[name].Reason == rollout.ReasonAwaitingApproval || p.Suspended())
		}), nil
	}
	view, err := f.stagedView()
	if err != nil {
		return nil, err
	}
	return view.WouldApprove(*p.Status.PendingApproval), nil
}

func (f *facts) skipped(stage string) ([]string, error) {
	if stageOf(f.placement, stage).Phase == v1alpha1.StagePassed {
		return nil, nil
	}
	view, err := f.stagedView()
	if err != nil {
		return nil, err
	}
	return view.WouldSkip(stage), nil
}

func (f *facts) rolledBack(target v1alpha1.RollbackTarget, hold bool) (clusters []string, err error) {
	if !inForce(f.placement, target) {
		view := f.view()
		if target.Release != 0 { // Whether a cluster may return to a Release depends on its stage.
			if view, err = f.stagedView(); err != nil {
				return nil, err
			}
		}
		var taken bool
		if clusters, taken = view.WouldRollBack(target); !taken {
			return nil, nothingToRollBack(f.placement, target)
		}
	}
	held := v1alpha1.ScopeOf(f.placement, v1alpha1.AnnotationHold)
	return append(clusters, f.members(func(name string) bool {
		return hold && !held.Has(name) && (target.Cluster == "" || target.Cluster == name)
	})...), nil
}

func (f *facts) retried() []string {
	if nothingToRetry(f.placement) {
		return nil
	}
	released := f.members(v1alpha1.ScopeOf(f.placement, v1alpha1.AnnotationHold).Has)
	if f.placement.Status.Rollout == nil {
		return released
	}
	return append(released, f.view().WouldRetry()...)
}

func (f *facts) resumed(cluster string) ([]string, error) {
	if cluster != "" && suspensionOf(f.placement, cluster) != nil && f.ownSuspension(cluster).suspended &&
		!v1alpha1.ScopeOf(f.placement, v1alpha1.AnnotationSuspend).Has(cluster) {
		return nil, suspendedItself(cluster)
	}
	return f.suspensionChanges(func(p *v1alpha1.Placement) { markResumed(p, cluster) }), nil
}

// suspension is one cluster's state.
type suspension struct{ suspended, noRepair bool }

// suspensionChanges returns the clusters whose state a change of the Placement changes.
func (f *facts) suspensionChanges(change func(*v1alpha1.Placement)) []string {
	changed := f.placement.DeepCopy()
	change(changed)
	before, after := f.suspensionsUnder(f.placement), f.suspensionsUnder(changed)
	return f.members(func(name string) bool { return before(name) != after(name) })
}

func (f *facts) suspensionsUnder(p *v1alpha1.Placement) func(cluster string) suspension {
	suspended, noRepair := v1alpha1.ScopeOf(p, v1alpha1.AnnotationSuspend), v1alpha1.ScopeOf(p, v1alpha1.AnnotationNoRepair)
	suspended.All = p.Suspended()
	return func(cluster string) suspension {
		own, here := f.ownSuspension(cluster), suspended.Has(cluster)
		return suspension{own.suspended || here, own.noRepair || here && noRepair.Has(cluster)}
	}
}

// ownSuspension returns a SpokeCluster's own state. If the user may not read that, it returns what status.steering
// shows of it, which is not a spec.suspend.
func (f *facts) ownSuspension(cluster string) suspension {
	if spoke := f.clusters.ByName[cluster]; spoke != nil && !f.clusters.Forbidden {
		return suspension{spoke.Suspended(), spoke.Suspended() && spoke.Annotations[v1alpha1.AnnotationNoRepair] == "true"}
	}
	p := f.placement
	action := suspensionOf(p, cluster)
	// An entry of the Placement's own looks the same, and hides the cluster's.
	if action == nil || slices.Contains(v1alpha1.ScopeOf(p, v1alpha1.AnnotationSuspend).Names, cluster) ||
		p.Suspended() && slices.Contains(v1alpha1.ScopeOf(p, v1alpha1.AnnotationNoRepair).Names, cluster) {
		return suspension{}
	}
	return suspension{true, action.NoRepair}
}
