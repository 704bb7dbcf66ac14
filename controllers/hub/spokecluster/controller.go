// Package spokecluster gives each SpokeCluster its namespace on the hub, and keeps its status.steering and status.drain.
//
// It never changes or deletes a namespace: others keep things there, and a
// detached cluster may come back.
package spokecluster

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"pennant.dev/pennant/api/v1alpha1"
)

type reconciler struct {
	cache  client.Reader
	writer client.Writer
}

// Setup adds the controllers to a manager whose cache has package index's indexes, and has not started.
func Setup(mgr ctrl.Manager) error {
	if err := errors.Join(setupSteering(mgr), setupDrain(mgr)); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.SpokeCluster{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(clusterOf)).
		Complete(&reconciler{cache: mgr.GetCache(), writer: mgr.GetClient()})
}

func clusterOf(_ context.Context, namespace client.Object) []ctrl.Request {
	cluster, found := strings.CutPrefix(namespace.GetName(), v1alpha1.ClusterNamespace(""))
	if !found {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: cluster}}}
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var cluster v1alpha1.SpokeCluster
	if err := r.cache.Get(ctx, request.NamespacedName, &cluster); err != nil || cluster.DeletionTimestamp != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	name := v1alpha1.ClusterNamespace(cluster.Name)
	// A terminating namespace counts as present. Its deletion queues the cluster again.
	if err := r.cache.Get(ctx, client.ObjectKey{Name: name}, &corev1.Namespace{}); !apierrors.IsNotFound(err) {
		return ctrl.Result{}, err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelCluster: cluster.Name}}}
	if err := r.writer.Create(ctx, namespace); client.IgnoreAlreadyExists(err) != nil {
		return ctrl.Result{}, fmt.Errorf("creating namespace %s: %w", name, err)
	}
	return ctrl.Result{}, nil
}
