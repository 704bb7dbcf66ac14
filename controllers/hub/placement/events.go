package placement

import (
	"context"
	"maps"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/kube/condition"
)

// These handlers mark an object before they queue a pass, so that the pass reads it again. A Placement that has had
// no pass yet needs neither: it has one queued, which reads everything.

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

func (r *reconciler) markBundle(_ context.Context, object client.Object) []ctrl.Request {
	b := object.(*v1alpha1.Bundle)
	request := requestFor(b.Namespace, b.Spec.Placement)
	if cached, found := r.caches.Load(request.NamespacedName); found {
		cached.(*passCache).bundles.marked.add(b.Spec.Cluster)
	}
	return []ctrl.Request{request}
}

// reach says which Placements a change of a cluster concerns.
type reach int

const (
	// nobody is concerned by a change that no pass reads.
	nobody reach = iota
	// its Placements are those that select it, have a Bundle for it, or may schedule onto it.
	its
	// everybody is concerned if it may now be selected by others.
	everybody
)

// reachOf takes a SpokeCluster or a SpokeIdentity, before and after an update.
func reachOf(old, updated client.Object) reach {
	before, isCluster := old.(*v1alpha1.SpokeCluster)
	if !isCluster {
		return its
	}
	switch after := updated.(*v1alpha1.SpokeCluster); {
	case before.UID != after.UID || before.Generation != after.Generation || !maps.Equal(before.Annotations, after.Annotations) || !plan.SameVariables(before, after):
		return everybody
	case condition.Connected(before) != condition.Connected(after):
		return its
	}
	return nobody
}

// onCluster handles the events of SpokeClusters and SpokeIdentities, which have the same names.
func (r *reconciler) onCluster(w requestMapper) handler.EventHandler {
	handle := func(ctx context.Context, q queue, cluster string, who reach) {
		if r.roster.marked.add(cluster); who == nobody {
			return
		}
		for key, cached := range r.caches.Range {
			if selected := cached.(*passCache).selected.Load(); who == everybody || selected == nil || selected.Clusters[cluster] != nil {
				r.pacer.Add(q, ctrl.Request{NamespacedName: key.(client.ObjectKey)})
			}
		}
		bundles, err := index.BundlesOfCluster(ctx, w.cache, cluster)
		if err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "cannot list Bundles")
		}
		for i := range bundles {
			r.pacer.Add(q, requestFor(bundles[i].Namespace, bundles[i].Spec.Placement))
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { handle(ctx, q, e.Object.GetName(), everybody) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { handle(ctx, q, e.Object.GetName(), everybody) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			handle(ctx, q, e.ObjectNew.GetName(), reachOf(e.ObjectOld, e.ObjectNew))
		},
	}
}
