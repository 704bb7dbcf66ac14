// Package projection keeps each Projection's counts and conditions. Package mirror writes the
// ProjectedStatuses themselves.
package projection

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/fair"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/hub/assignment"
	"pennant.dev/pennant/internal/hub/fairqueue"
	"pennant.dev/pennant/internal/hub/gitowned"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/hub/pace"
	"pennant.dev/pennant/internal/hub/status"
	"pennant.dev/pennant/internal/hub/tally"
	"pennant.dev/pennant/internal/hub/upsync"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/projection/summary"
)

// recountDelay gathers many objects' changes into one write of their parent.
const recountDelay = 250 * time.Millisecond

// recheckDelay is how often a missing CRD or permission on the hub is checked again.
const recheckDelay = 3 * time.Second

// workers lets counts go on while one Projection's summaries are slow.
const workers = 4

type reconciler struct {
	upsyncable *upsync.Kinds
	cache      client.Reader
	status     status.Writer
	pacer      pace.Pacer
	mirrored   mirroredClusters
}

// Setup adds the Projection controller to a manager whose cache has package
// index's indexes.
func Setup(mgr ctrl.Manager) error {
	upsyncable, err := upsync.NewKinds(mgr.GetConfig())
	if err != nil {
		return err
	}
	r := &reconciler{upsyncable: upsyncable, cache: mgr.GetCache(), status: status.Writer{Client: mgr.GetClient()}}
	all := r.pacer.Enqueue(r.projections)
	shared := fairqueue.ForRequests(workers)
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.Projection{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.Projection{}, r.pacer.Enqueue(itself)).                                             // package mirror writes a part of its status
		Watches(&v1alpha1.Projection{}, all, builder.WithPredicates(predicate.GenerationChangedPredicate{})). // it may take or leave room
		Watches(&v1alpha1.SpokeCluster{}, all, builder.WithPredicates(clusterUpdates(assignment.ClusterChanged))).
		Watches(&v1alpha1.SpokeCluster{}, r.pacer.Enqueue(r.mirrored.projectionsOf), builder.WithPredicates(clusterUpdates(connectionChanged))).
		Watches(&v1alpha1.ClusterSet{}, all).
		Watches(&v1alpha1.Fleet{}, all, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.Bundle{}, all, builder.WithPredicates(predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }})).
		Watches(&v1alpha1.ProjectedStatus{}, r.pacer.EnqueueAfter(recountDelay, parentOf)).
		Watches(&v1alpha1.ProjectionTally{}, r.pacer.Enqueue(parentOf)).
		WithOptions(shared.Options(nil)).
		Complete(shared.Reconciler(r))
}

func itself(_ context.Context, projection client.Object) []ctrl.Request {
	return []ctrl.Request{{NamespacedName: client.ObjectKeyFromObject(projection)}}
}

func parentOf(_ context.Context, mirrored client.Object) []ctrl.Request {
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: mirrored.GetNamespace(), Name: mirrored.GetLabels()[v1alpha1.LabelProjection]}}}
}

// projections returns the Projections that a change may affect: a Projection only those of its namespace, and a Bundle
// only those that follow its Placement.
func (r *reconciler) projections(ctx context.Context, changed client.Object) (requests []ctrl.Request) {
	var list v1alpha1.ProjectionList
	var namespace string
	switch changed.(type) {
	case *v1alpha1.Bundle, *v1alpha1.Projection:
		namespace = changed.GetNamespace()
	}
	if err := r.cache.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot list Projections")
	}
	bundle, isBundle := changed.(*v1alpha1.Bundle)
	for i := range list.Items {
		if ref := list.Items[i].Spec.PlacementRef; isBundle && (ref == nil || ref.Name != bundle.Spec.Placement) {
			continue
		}
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
	}
	return requests
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	read := r.pacer.Begin(request)
	var before v1alpha1.Projection
	if err := r.cache.Get(ctx, request.NamespacedName, &before); err != nil {
		r.mirrored.forget(request)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	r.mirrored.begin(request)
	clusterSets, err := gitowned.ClusterSets(ctx, r.cache)
	if err != nil {
		return ctrl.Result{}, err
	}
	updated := before.DeepCopy()
	// An invalid Projection reaches no cluster, so all that it has counts as unknown.
	reach, invalid := selection.CompileProjection(updated, clusterSets)
	noRoom := assignment.CheckRoom(ctx, r.cache, clusterSets, updated)
	if errors.As(noRoom, new(assignment.InvalidProjection)) {
		reach = selection.Reach{}
	} else if noRoom != nil {
		return ctrl.Result{}, noRoom
	}
	in, err := r.gather(ctx, request.NamespacedName, reach)
	if err != nil {
		return ctrl.Result{}, err
	}
	r.mirrored.set(request, in.Clusters)
	read(len(in.Statuses)*max(len(updated.Spec.Summary), 1) + len(in.Clusters) + len(in.Others))
	var result ctrl.Result
	if invalid != nil {
		in.Obstacle = new(condition.Stalled.Because("InvalidProjection", "%v", invalid))
	} else if noRoom != nil {
		in.Obstacle = new(condition.Stalled.Because(selection.ReasonOverQuota, "%v", noRoom))
	} else if err := r.checkUpsync(ctx, updated); err != nil {
		problem, known := errors.AsType[*upsync.Problem](err)
		if !known {
			return ctrl.Result{}, err
		}
		in.Obstacle, result.RequeueAfter = new(condition.Reconciling.Because(problem.Reason, "%s", problem.Message)), recheckDelay
	}
	fair.Compute(ctx, func(ctx context.Context) { summary.Write(ctx, updated, in) })
	return result, r.status.Patch(ctx, &before, updated)
}

// checkUpsync fails if the hub cannot store an upsynced kind, even before any spoke has an object of it.
func (r *reconciler) checkUpsync(ctx context.Context, projection *v1alpha1.Projection) error {
	for _, resource := range projection.Spec.Resources {
		if resource.Mirror != v1alpha1.MirrorUpsync {
			continue
		}
		if err := r.upsyncable.Check(ctx, schema.FromAPIVersionAndKind(resource.APIVersion, resource.Kind)); err != nil {
			return err
		}
	}
	return nil
}

func (r *reconciler) gather(ctx context.Context, key client.ObjectKey, reach selection.Reach) (in summary.Input, err error) {
	bundles, err := index.BundlesOfPlacement(ctx, r.cache, client.ObjectKey{Namespace: key.Namespace, Name: reach.Placement})
	if err != nil {
		return in, err
	}
	delivered := sets.New[string]()
	for i := range bundles {
		delivered.Insert(bundles[i].Spec.Cluster)
	}
	clusters, err := gitowned.Clusters(ctx, r.cache)
	if err != nil {
		return in, err
	}
	for i := range clusters {
		cluster := &clusters[i]
		included, err := reach.Includes(cluster, delivered.Has(cluster.Name))
		if err != nil {
			return in, err
		}
		if included {
			in.Clusters = append(in.Clusters, cluster)
		} else {
			in.Others = append(in.Others, cluster)
		}
	}
	slices.SortFunc(in.Clusters, func(a, b *v1alpha1.SpokeCluster) int { return cmp.Compare(a.Name, b.Name) })
	if in.Tallies, err = tally.List(ctx, r.cache, key); err != nil {
		return in, err
	}
	in.Statuses, err = index.StatusesOfProjection(ctx, r.cache, key)
	return in, err
}
