// Package clusterset keeps each ClusterSet's count of clusters.
package clusterset

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/hub/gitowned"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/hub/pace"
	"pennant.dev/pennant/internal/hub/status"
	"pennant.dev/pennant/internal/kube/condition"
)

type reconciler struct {
	cache   client.Reader
	status  status.Writer
	pacer   pace.Pacer
	members memberships
}

// Setup adds the ClusterSet controller to a manager.
func Setup(mgr ctrl.Manager) error {
	r := &reconciler{cache: mgr.GetCache(), status: status.Writer{Client: mgr.GetClient()}}
	r.members.bySet = map[string]*membership{}
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.ClusterSet{}).
		Watches(&v1alpha1.SpokeCluster{}, r.pacer.Enqueue(r.all), builder.WithPredicates(predicate.Or[client.Object](predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{}))).
		Watches(&v1alpha1.Fleet{}, r.pacer.Enqueue(r.all), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(r)
}

// all notes a change of a SpokeCluster or a Fleet, and returns every set.
func (r *reconciler) all(ctx context.Context, changed client.Object) (requests []ctrl.Request) {
	r.members.note(changed)
	sets, err := index.ClusterSets(ctx, r.cache)
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot list ClusterSets")
	}
	for name := range sets {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Name: name}})
	}
	return requests
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	read := r.pacer.Begin(request)
	sets, err := gitowned.ClusterSets(ctx, r.cache)
	before := sets[request.Name]
	if before == nil || err != nil {
		r.members.forget(request.Name)
		return ctrl.Result{}, err
	}
	set := before.DeepCopy()
	set.Status.Clusters = 0
	members, invalid := selection.Members(set)
	if invalid != nil {
		r.members.forget(request.Name)
		condition.Stalled.Because("InvalidSelector", "%v", invalid).Write(&set.Status.Observed, set.Generation)
		return ctrl.Result{}, r.status.Patch(ctx, before, set)
	}
	count, looked, err := r.members.count(ctx, r.cache, set, members)
	if err != nil {
		return ctrl.Result{}, err
	}
	read(looked)
	set.Status.Clusters = int32(count)
	condition.Ready.Because("Counted", "%s", text.Count(set.Status.Clusters, "cluster")).Write(&set.Status.Observed, set.Generation)
	return ctrl.Result{}, r.status.Patch(ctx, before, set)
}
