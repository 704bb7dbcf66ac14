package spokecluster

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/hub/index"
)

// drainNames is how many Placements status.drain names. Three of the longest fit in it.
const drainNames = 3

// drainReconciler keeps status.drain. It goes by the Bundles, which last until an agent has carried their withdrawal
// out, so it never says "done" just because a Placement has yet to notice the drain.
type drainReconciler struct {
	cache  client.Reader
	client client.Client
}

func setupDrain(mgr ctrl.Manager) error {
	r := &drainReconciler{cache: mgr.GetCache(), client: mgr.GetClient()}
	clusterChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld.(*v1alpha1.SpokeCluster), e.ObjectNew.(*v1alpha1.SpokeCluster)
		return before.Spec.Drain != after.Spec.Drain || before.Status.Drain != after.Status.Drain
	}}
	addedOrDeleted := predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}
	schedulingToggled := predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return isScheduled(e.Object) },
		DeleteFunc: func(e event.DeleteEvent) bool { return isScheduled(e.Object) },
		UpdateFunc: func(e event.UpdateEvent) bool { return isScheduled(e.ObjectOld) != isScheduled(e.ObjectNew) },
	}
	return ctrl.NewControllerManagedBy(mgr).Named("spokecluster-drain").
		For(&v1alpha1.SpokeCluster{}, builder.WithPredicates(clusterChanged)).
		Watches(&v1alpha1.Bundle{}, handler.EnqueueRequestsFromMapFunc(clusterOfBundle), builder.WithPredicates(addedOrDeleted)).
		Watches(&v1alpha1.Placement{}, handler.EnqueueRequestsFromMapFunc(r.clustersOfPlacement), builder.WithPredicates(schedulingToggled)).
		Complete(r)
}

func isScheduled(placement client.Object) bool {
	return placement.(*v1alpha1.Placement).Spec.Scheduling != nil
}

func clusterOfBundle(_ context.Context, b client.Object) []ctrl.Request {
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: b.(*v1alpha1.Bundle).Spec.Cluster}}}
}

func (r *drainReconciler) clustersOfPlacement(ctx context.Context, placement client.Object) (requests []ctrl.Request) {
	bundles, err := index.BundlesOfPlacement(ctx, r.cache, client.ObjectKeyFromObject(placement))
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot list Bundles")
	}
	for i := range bundles {
		requests = append(requests, clusterOfBundle(ctx, &bundles[i])...)
	}
	return requests
}

func (r *drainReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var cluster v1alpha1.SpokeCluster
	if err := r.cache.Get(ctx, request.NamespacedName, &cluster, client.UnsafeDisableDeepCopy); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	progress, err := r.describe(ctx, &cluster)
	if err != nil || progress == cluster.Status.Drain {
		return ctrl.Result{}, err
	}
	updated := cluster.DeepCopy()
	updated.Status.Drain = progress
	switch err := r.client.Status().Patch(ctx, updated, client.MergeFromWithOptions(&cluster, client.MergeFromWithOptimisticLock{})); {
	case apierrors.IsConflict(err):
		return ctrl.Result{RequeueAfter: conflictDelay}, nil
	case client.IgnoreNotFound(err) != nil:
		return ctrl.Result{}, fmt.Errorf("writing status.drain: %w", err)
	}
	return ctrl.Result{}, nil
}

// describe returns a cluster's status.drain.
func (r *drainReconciler) describe(ctx context.Context, cluster *v1alpha1.SpokeCluster) (string, error) {
	if !cluster.Spec.Drain {
		return "", nil
	}
	bundles, err := index.BundlesOfCluster(ctx, r.cache, cluster.Name)
	if err != nil {
		return "", err
	}
	var remaining []string
	for i := range bundles {
		key := client.ObjectKey{Namespace: bundles[i].Namespace, Name: bundles[i].Spec.Placement}
		placement, err := index.Find[v1alpha1.Placement](ctx, r.cache, key)
		if err != nil {
			return "", err
		}
		if placement != nil && isScheduled(placement) {
			remaining = append(remaining, key.String())
		}
	}
	if len(remaining) == 0 {
		return "done", nil
	}
	slices.Sort(remaining)
	return "waiting for " + text.Sample(remaining, drainNames), nil
}
