package placement

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/hub/fairqueue"
	"pennant.dev/pennant/internal/hub/snapshots"
	"pennant.dev/pennant/internal/hub/status"
	"pennant.dev/pennant/internal/kube/condition"
)

// Setup adds the Placement controller to a manager whose cache has package
// index's indexes, and whose client reads its own writes.
func Setup(mgr ctrl.Manager, options Options) error {
	watcher, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	r := &reconciler{
		data:      newDataWatches(watcher),
		Options:   options,
		client:    mgr.GetClient(),
		apiReader: mgr.GetAPIReader(),
		clock:     options.Clock,
		started:   sync.OnceValue(options.Clock.Now),
		status:    status.Writer{Client: mgr.GetClient(), Events: mgr.GetEventRecorder("pennant-placement")},
	}
	w := requestMapper{mgr.GetCache()}
	inProcess := source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		r.started()
		r.enqueue = func(request ctrl.Request) { r.pacer.Add(queue, request) }
		r.data.ctx, r.data.enqueue = ctx, r.enqueue
		enqueueMatching := func(matches func(*v1alpha1.Placement) bool) {
			for _, request := range w.placements(ctx, matches) {
				queue.Add(request)
			}
		}
		options.Pins.Subscribe(func(change commits.Change) {
			enqueueMatching(func(p *v1alpha1.Placement) bool { return change.Concerns(p.Namespace) })
			for _, request := range r.knownPlacements(ctx, nil) {
				if change.Concerns(request.Namespace) {
					queue.Add(request)
				}
			}
		})
		options.Snapshots.Subscribe(func(source snapshots.Key) {
			enqueueMatching(func(p *v1alpha1.Placement) bool {
				return p.Namespace == source.Namespace && p.Spec.SourceRef != nil && *p.Spec.SourceRef == source.SourceReference
			})
		})
		return nil
	})

	shared := fairqueue.ForRequests(8)
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.Placement{}, builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{}))).
		WithOptions(shared.Options(workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](5*time.Millisecond, time.Minute))).
		WatchesRawSource(inProcess).
		Watches(&v1alpha1.Placement{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []ctrl.Request {
			r.siblings.forget(changed.GetNamespace()) // before those that are queued here read it
			return w.possibleCycle(ctx, changed)
		}), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.SpokeCluster{}, r.onCluster(w)).
		Watches(&v1alpha1.SpokeIdentity{}, r.onCluster(w)).
		Watches(&v1alpha1.ClusterSet{}, handler.EnqueueRequestsFromMapFunc(r.knownPlacements), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.Fleet{}, handler.EnqueueRequestsFromMapFunc(r.concernedByFleet), builder.WithPredicates(predicate.Funcs{UpdateFunc: fleetChanged})).
		Watches(&v1alpha1.Bundle{}, r.pacer.Enqueue(r.markBundle)).
		Watches(&v1alpha1.Bundle{}, r.pacer.Enqueue(dependenciesOfWithdrawal), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.PlacementDefaults{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, defaults client.Object) []ctrl.Request {
			return w.placements(ctx, func(p *v1alpha1.Placement) bool { return p.Namespace == defaults.GetNamespace() })
		})).
		Watches(&v1alpha1.Approval{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, a client.Object) []ctrl.Request {
			approval := a.(*v1alpha1.Approval)
			return []ctrl.Request{requestFor(pass.PlacementNamespace(approval), approval.Spec.PlacementRef.Name)}
		})).
		Watches(&v1alpha1.DeliveryWindow{}, r.pacer.Enqueue(r.concernedByFleet)).
		Complete(shared.Reconciler(r))
}

func requestFor(namespace, name string) ctrl.Request {
	return ctrl.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}

// dependenciesOfWithdrawal returns the Placements whose own withdrawal may be waiting for this one to end.
func dependenciesOfWithdrawal(_ context.Context, b client.Object) (requests []ctrl.Request) {
	for _, name := range rollout.DependenciesOf(b.(*v1alpha1.Bundle)) {
		requests = append(requests, requestFor(b.GetNamespace(), name))
	}
	return requests
}

func fleetChanged(e event.UpdateEvent) bool {
	phase := func(object client.Object) condition.Phase {
		state, _ := condition.Read(object.(*v1alpha1.Fleet).Status.Conditions, object.GetGeneration())
		return state.Phase
	}
	// The generation also rises when a Fleet with a finalizer is deleted.
	return phase(e.ObjectOld) != phase(e.ObjectNew) || e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration()
}

// requestMapper maps an event to the Placements to reconcile.
type requestMapper struct{ cache client.Reader }

func (w requestMapper) placements(ctx context.Context, matches func(*v1alpha1.Placement) bool) (requests []ctrl.Request) {
	var list v1alpha1.PlacementList
	if err := w.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot list Placements")
	}
	for i := range list.Items {
		if p := &list.Items[i]; matches(p) {
			requests = append(requests, requestFor(p.Namespace, p.Name))
		}
	}
	return requests
}

// possibleCycle returns the Placements for which a change of this one may close or break a cycle of dependencies.
func (w requestMapper) possibleCycle(ctx context.Context, changed client.Object) []ctrl.Request {
	if len(changed.(*v1alpha1.Placement).Spec.DependsOn) == 0 {
		return nil
	}
	return w.placements(ctx, func(p *v1alpha1.Placement) bool {
		return p.Namespace == changed.GetNamespace() && len(p.Spec.DependsOn) > 0
	})
}

// knownPlacements returns a request for each Placement that has had a pass, including deleted ones that still
// have Bundles.
func (r *reconciler) knownPlacements(context.Context, client.Object) (requests []ctrl.Request) {
	for key := range r.caches.Range {
		requests = append(requests, ctrl.Request{NamespacedName: key.(client.ObjectKey)})
	}
	return requests
}

// concernedByFleet is knownPlacements for the namespaces that can depend on a Fleet or a DeliveryWindow: all, if it is in fleet.
func (r *reconciler) concernedByFleet(ctx context.Context, fleet client.Object) []ctrl.Request {
	return slices.DeleteFunc(r.knownPlacements(ctx, nil), func(request ctrl.Request) bool {
		return fleet.GetNamespace() != v1alpha1.FleetNamespace && fleet.GetNamespace() != request.Namespace
	})
}
