// Package placement keeps a signed Bundle for each cluster of each Placement.
// A pass gathers its inputs, plans, decides in package rollout, and then writes.
package placement

import (
	"context"
	"errors"
	"sync"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/bundle"
	"pennant.dev/pennant/internal/commits"
	"pennant.dev/pennant/internal/condition"
	"pennant.dev/pennant/internal/plan"
	"pennant.dev/pennant/internal/publish"
	"pennant.dev/pennant/internal/rollout"
	"pennant.dev/pennant/internal/snapshots"
	"pennant.dev/pennant/internal/status"
)

// Options are what the controller plans, stores and signs with.
type Options struct {
	Snapshots  *snapshots.Registry
	Pins       *commits.Pins
	Planner    *plan.Planner
	Store      publish.Store
	Signer     *bundle.Signer
	Verifier   *bundle.Verifier
	ContentKey []byte
}

type reconciler struct {
	Options
	client client.Client
	// live has no cache, for the questions on which a deletion hangs.
	live   client.Reader
	status status.Writer
	// memories holds a *memory for each Placement's key.
	memories sync.Map
}

// memory saves a pass from planning and verifying again what has not changed.
// Losing it costs only time.
type memory struct {
	planned   *planned
	envelopes map[string]*envelope // by cluster
}

// pass is one reconciliation of one Placement.
type pass struct {
	*reconciler
	*memory
	*inputs
	layers *publish.Batch
	// targets is nil unless the Placement could be planned.
	targets map[string]*target
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	in, err := r.gather(ctx, request.NamespacedName)
	if err != nil || in.unsettled {
		return ctrl.Result{}, err // a Fleet that settles wakes every Placement
	}
	if in.placement == nil && len(in.bundles) == 0 {
		r.memories.Delete(request.NamespacedName)
		return ctrl.Result{}, nil
	}
	held, _ := r.memories.LoadOrStore(request.NamespacedName, &memory{})
	p := &pass{reconciler: r, memory: held.(*memory), inputs: in, layers: publish.NewBatch(r.Store)}
	return ctrl.Result{}, p.run(ctx)
}

func (p *pass) run(ctx context.Context) error {
	if released, err := p.guardDeletion(ctx); released || err != nil {
		return err
	}
	p.openEnvelopes()
	planErr := p.plan(ctx)
	view, viewErr := p.view()
	decision := rollout.Decide(view)
	writeErr := p.carryOut(ctx, &view, decision)
	if p.placement == nil {
		return writeErr
	}
	if view.Deleting && !view.Frozen && writeErr == nil && len(decision.Held)+len(decision.Suspended) == 0 {
		return p.setFinalizer(ctx, false)
	}
	summary := rollout.Summarize(view, decision)
	if p.obstacle != nil {
		summary.State = *p.obstacle
	} else if writeErr != nil {
		summary.State = condition.Reconciling.Because("PublishFailed", "%v", writeErr)
	}
	return errors.Join(planErr, viewErr, writeErr, p.writeStatus(ctx, summary, decision.Approval))
}

func (p *pass) writeStatus(ctx context.Context, summary rollout.Summary, approval *v1alpha1.PendingApproval) error {
	updated := p.placement.DeepCopy()
	s := &updated.Status
	summary.State.Write(&s.Observed, updated.Generation)
	s.Clusters, s.Problems, s.PendingApproval = summary.Counts, summary.Problems, approval
	if p.snapshot != nil {
		s.LastAttemptedRevision = p.snapshot.Revision()
		if summary.State.Phase == condition.Ready {
			s.LastReadyRevision = p.snapshot.Revision()
		}
	}
	if p.commit != nil {
		s.LastFleetRevision = p.commit.Snapshot.Revision()
	}
	p.status.Announce(updated, p.placement.Status.Conditions, summary.State)
	return p.status.Patch(ctx, p.placement, updated)
}
