package replicatedresource

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const fieldManager = "pennant-replicator"

// ensure makes one cluster's copy as wanted. It decides on a fresh read, and each
// write fails if the object has appeared or changed since, so it never touches
// one that is someone else's.
func (a *access) ensure(ctx context.Context, r *record) *problem {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	want, namespace := r.wanted, r.wanted.GetNamespace()
	live, err := a.Namespace(namespace).Get(ctx, want.GetName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		live = nil
	case err != nil:
		return a.explain("get", namespace, err)
	case !isCopyOf(a.parent, live):
		return stalled("Conflict", "%s %s/%s is someone else's, and is left alone: delete it, or change the template's name", want.GetKind(), namespace, want.GetName())
	case live.GetDeletionTimestamp() != nil:
		return passing("Terminating", "%s %s/%s is being deleted, and is made again once its finalizers are done", want.GetKind(), namespace, want.GetName())
	default:
		if current, err := a.isCurrent(ctx, see(live), r); current || err != nil {
			return a.explain("patch", namespace, err)
		}
	}

	isRepair := r.verified != fingerprint{}
	if contested := r.repairs.waiting(time.Now()); isRepair && contested != nil {
		return contested
	}
	verb := "create"
	var written *unstructured.Unstructured
	if live == nil {
		written, err = a.Namespace(namespace).Create(ctx, want.Unstructured, metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
	} else {
		verb = "patch"
		written, err = a.update(ctx, live, want)
	}
	if err != nil {
		return a.explain(verb, namespace, err)
	}
	r.verified = fingerprintOf(written)
	if isRepair {
		_ = r.repairs.note(time.Now(), passing("Contested", "Something keeps changing or deleting %s %s/%s, so repairs are spaced out: stop it, or take its fields out of the template",
			want.GetKind(), namespace, want.GetName()))
	}
	return nil
}

// isCurrent reports whether writing the copy would change nothing, and notes it if so.
func (a *access) isCurrent(ctx context.Context, live *seen, r *record) (bool, error) {
	if r.recognizes(live) {
		return true, nil
	}
	if live.GetAnnotations()[annotationDigest] != r.wanted.digest {
		return false, nil
	}
	result, err := a.apply(ctx, live.Unstructured, r.wanted, metav1.DryRunAll)
	if err != nil || fingerprintOf(result) != live.fingerprint {
		return false, err
	}
	r.verified = live.fingerprint
	return true, nil
}

// recognizes reports, without a request, whether a copy is known to be as wanted.
func (r *record) recognizes(live *seen) bool {
	if live.fingerprint != r.verified && untouched(live, r.wanted) {
		r.verified = live.fingerprint
	}
	return live.fingerprint == r.verified
}

func (a *access) update(ctx context.Context, live *unstructured.Unstructured, want *wanted) (*unstructured.Unstructured, error) {
	// Fields that were set by creating the copy must be handed to the apply, or it
	// would not remove those that the template has dropped.
	handover, err := csaupgrade.UpgradeManagedFieldsPatch(live, sets.New(fieldManager), fieldManager)
	if err == nil && handover != nil {
		live, err = a.Namespace(live.GetNamespace()).Patch(ctx, live.GetName(), types.JSONPatchType, handover, metav1.PatchOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return nil, err
	}
	return a.apply(ctx, live, want)
}

func (a *access) apply(ctx context.Context, live *unstructured.Unstructured, want *wanted, dryRun ...string) (*unstructured.Unstructured, error) {
	object := want.DeepCopy()
	object.SetUID(live.GetUID())
	object.SetResourceVersion(live.GetResourceVersion())
	body, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return a.Namespace(live.GetNamespace()).Patch(ctx, live.GetName(), types.ApplyPatchType, body,
		metav1.PatchOptions{FieldManager: fieldManager, Force: new(true), FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun})
}

// remove deletes a copy only as it was seen, when it still was one.
func (a *access) remove(ctx context.Context, object *seen) *problem {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := a.Namespace(object.GetNamespace()).Delete(ctx, object.GetName(), metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	return a.explain("delete", object.GetNamespace(), client.IgnoreNotFound(err))
}
