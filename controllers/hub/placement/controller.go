// Package placement keeps a signed Bundle for each cluster of each Placement. A pass (one Reconcile) gathers
// the inputs, has package pass decide, and writes the Bundles and the status.
//
// It never talks to an agent. Package gateway sends the Bundles, and package mirror writes the agents' reports
// to their status, which queues the next pass.
package placement

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/fair"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/history"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/publish"
	"pennant.dev/pennant/internal/hub/pace"
	"pennant.dev/pennant/internal/hub/snapshots"
	"pennant.dev/pennant/internal/hub/status"
	"pennant.dev/pennant/internal/protocol/bundle"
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
	// OfflineAfter is how long the gateway lets a cluster be silent before it is marked offline.
	OfflineAfter time.Duration
	// ReachableFor returns how long the API server has answered without a break. If nil, it always has.
	ReachableFor func() time.Duration
	// Clock is the real one if nil.
	Clock clock.PassiveClock
}

type reconciler struct {
	Options
	client client.Client
	// apiReader has no cache. It reads Secrets and ConfigMaps, and checks whether the namespace or the CRD is being deleted.
	apiReader client.Reader
	status    status.Writer
	clock     clock.PassiveClock
	// started returns when this replica began to lead. Rollout timeouts do not count the time before it.
	started  func() time.Time
	ledger   pass.Ledger
	roster   rosterKeeper
	siblings siblingLists
	data     *dataWatches
	// caches holds a *passCache for each Placement's key.
	caches sync.Map
	// pacer rate-limits the passes that agents cause. A pass for a commit or an edit is not delayed.
	pacer pace.Pacer
	// enqueue queues a pass through the pacer.
	enqueue func(ctrl.Request)
}

// passCache holds what a Placement's last pass has worked out, for the next to reuse. Losing it only costs time: what
// the recorder has yet to write is found again in the Bundles. A Placement has one pass at a time, so only what event
// handlers use needs a lock.
type passCache struct {
	roster  roster
	bundles bundleTable
	plan    cachedPlan
	memo    pass.Memo
	// selected is the last plan, if no other cluster's connection can matter. It is nil while a pass plans.
	selected atomic.Pointer[pass.Plan]
	recorder *history.Recorder
	earlier  map[int64]*earlierRelease
	running  runningCache
}

// catchUpAfter is when a pass is retried if it has to wait for a Fleet's sync or another Placement's pass. An
// event nearly always queues it sooner, but none comes if, say, a Fleet only reverts an edit by hand.
const catchUpAfter = time.Second

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	noteObjectsRead := r.pacer.Begin(request)
	held, _ := r.caches.LoadOrStore(request.NamespacedName, &passCache{})
	cached := held.(*passCache)

	// Gather.
	cached.selected.Store(nil)
	in, err := r.gather(ctx, request.NamespacedName, cached)
	if err != nil {
		return ctrl.Result{}, err
	}
	if err := r.checkQuota(ctx, in); err != nil {
		return ctrl.Result{}, err
	}
	if in.Align(); in.Inconsistent {
		return ctrl.Result{RequeueAfter: catchUpAfter}, nil
	}
	if in.Placement == nil && len(in.Bundles) == 0 {
		r.caches.Delete(in.Key)
		if err := errors.Join(r.trimDeleted(ctx, in.Key.Namespace), r.deleteSkipsInFleet(ctx, in)); err != nil {
			return ctrl.Result{}, err
		}
	}
	releases := &earlierReleases{r, ctx, in, cached, map[int64]*earlierRelease{}}
	in.Releases = releases
	lastPlan := cached.plan.plan
	planErr := r.plan(ctx, in, &cached.plan)
	if in.Plannable() && in.Placement.Spec.Scheduling == nil {
		cached.selected.Store(new(cached.plan.plan))
	}
	in.DataIsAt = r.dataIsAt(ctx, in.Key.Namespace, &cached.plan)
	store := publish.NewBatch(r.Store)
	rebuildErr := cached.bundles.rebuildLayers(in, store)
	in.Now = r.clock.Now() // after planning, which can take long
	releases.trackRunning(lastPlan)
	p := pass.New(in)
	noteObjectsRead(p.Listed())
	r.enqueueAll(in.Key.Namespace, r.ledger.Record(p))
	if done, err := r.manageFinalizer(ctx, in); done || err != nil {
		return ctrl.Result{}, err
	}

	// Decide.
	decision, err := r.decide(ctx, p)
	cached.earlier = releases.used
	if err != nil {
		return ctrl.Result{}, err
	}

	// Write.
	fair.GiveWay(ctx)
	written, writeErr := r.writeBundles(ctx, in, decision, cached, store)
	r.announceSigned(ctx, p, decision, written)
	if err := errors.Join(planErr, rebuildErr, writeErr, r.report(ctx, p, decision, written, writeErr, cached)); err != nil {
		return ctrl.Result{}, err
	}
	expires := cached.plan.expires
	if in.OverQuota != nil {
		expires = in.Now.Add(recountAfter)
	}
	return r.nextPass(decision, expires, releases.expiry(), cached.running.expires, cached.recorder.DueAt()), nil
}

// report writes the Releases and then the status, or lets a withdrawn Placement go.
func (r *reconciler) report(ctx context.Context, p *pass.Pass, decision pass.Decision, written map[string]*bundle.Statement, writeErr error, cached *passCache) error {
	if p.Placement == nil {
		return r.record(ctx, p, decision, nil, cached)
	}
	next, state := p.Status(decision, written, writeErr)
	historyErr := r.record(ctx, p, decision, &next, cached)
	if decision.Withdrawn && writeErr == nil {
		return errors.Join(historyErr, client.IgnoreNotFound(r.setFinalizer(ctx, p.Placement, false)))
	}
	if err := r.writeStatus(ctx, p, next, state); err != nil {
		return errors.Join(historyErr, err)
	}
	return errors.Join(historyErr, r.removeUsedAnnotations(ctx, p, decision))
}

func (r *reconciler) decide(ctx context.Context, p *pass.Pass) (pass.Decision, error) {
	var listErr error
	decision, err := p.Decide(func() *pass.Others {
		var placements []*v1alpha1.Placement
		placements, listErr = r.siblingsOf(ctx, p.Inputs)
		return r.ledger.Read(p, placements)
	})
	if !decision.WaitsForOthers {
		r.ledger.StopReading(p.Key)
	}
	r.enqueueAll(p.Key.Namespace, decision.Unplanned)
	return decision, errors.Join(listErr, err)
}

func (r *reconciler) enqueueAll(namespace string, placements []string) {
	for _, name := range placements {
		r.enqueue(requestFor(namespace, name))
	}
}

// nextPass requeues for the earliest of: catchUpAfter, the rollout's next deadline, and the other times that are not zero.
func (r *reconciler) nextPass(decision pass.Decision, others ...time.Time) (result ctrl.Result) {
	if decision.RetrySoon {
		result.RequeueAfter = catchUpAfter
	}
	for _, at := range append(others, decision.WakeAt) {
		if after := max(at.Sub(r.clock.Now()), time.Millisecond); !at.IsZero() && (result.RequeueAfter == 0 || after < result.RequeueAfter) {
			result.RequeueAfter = after
		}
	}
	return result
}
