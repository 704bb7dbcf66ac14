package placement

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/pass"
)

// finalizer holds a deleted Placement until its withdrawals are signed. It does
// not wait for agents: the Bundles outlive the Placement.
const finalizer = "pennant.dev/withdraw"

// manageFinalizer adds the finalizer to a Placement. From one that was DeletedByAccident it removes the
// finalizer at once, so that nothing is withdrawn. done is true if the pass must end here.
func (r *reconciler) manageFinalizer(ctx context.Context, in *pass.Inputs) (done bool, _ error) {
	switch {
	case in.Placement == nil:
		return false, nil
	case !in.Deleting():
		// Deliver nothing until the finalizer is set: without it, a deletion would withdraw nothing.
		err := r.setFinalizer(ctx, in.Placement, true)
		return err != nil, client.IgnoreNotFound(err)
	case in.DeletedByAccident() || !controllerutil.ContainsFinalizer(in.Placement, finalizer):
		return true, client.IgnoreNotFound(r.setFinalizer(ctx, in.Placement, false))
	}
	return false, nil
}

// namespaceOrCRDDeleted reports whether the Placement's namespace or CRD is terminating, gone, or newer than
// its Bundles. It asks the API server only if the Placement is being deleted, or is gone and has a Bundle with
// handovers.
func (r *reconciler) namespaceOrCRDDeleted(ctx context.Context, in *pass.Inputs) (bool, error) {
	var withHandovers *pass.Bundle
	if in.Placement == nil {
		for _, b := range in.Bundles {
			if len(b.Statement.Handovers) > 0 {
				withHandovers = b
			}
		}
	}
	if withHandovers == nil && !in.Deleting() {
		return false, nil
	}
	for name, kind := range map[string]schema.GroupVersionKind{
		in.Key.Namespace: corev1.SchemeGroupVersion.WithKind("Namespace"),
		"placements." + v1alpha1.GroupVersion.Group: {Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"},
	} {
		var object metav1.PartialObjectMetadata
		object.SetGroupVersionKind(kind)
		err := r.apiReader.Get(ctx, client.ObjectKey{Name: name}, &object)
		if client.IgnoreNotFound(err) != nil {
			return false, err
		}
		recreated := withHandovers != nil && withHandovers.CreationTimestamp.Before(&object.CreationTimestamp)
		if apierrors.IsNotFound(err) || object.DeletionTimestamp != nil || recreated {
			return true, nil
		}
	}
	return false, nil
}

func (r *reconciler) setFinalizer(ctx context.Context, placement *v1alpha1.Placement, present bool) error {
	if controllerutil.ContainsFinalizer(placement, finalizer) == present {
		return nil
	}
	updated := placement.DeepCopy()
	if present {
		controllerutil.AddFinalizer(updated, finalizer)
	} else {
		controllerutil.RemoveFinalizer(updated, finalizer)
	}
	// Patch a copy: the pass must keep using the version that Align has checked.
	return r.client.Patch(ctx, updated, client.MergeFromWithOptions(placement, client.MergeFromWithOptimisticLock{}))
}
