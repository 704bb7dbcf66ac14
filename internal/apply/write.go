package apply

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

func (e *Engine) client(resource schema.GroupVersionResource, id objectID) dynamic.ResourceInterface {
	return e.objects.Resource(resource).Namespace(id.namespace)
}

// readIfUnwatched learns an object's owner and content when no watch can tell.
func (p *pass) readIfUnwatched(ctx context.Context, t *target) error {
	p.engine.mu.Lock()
	sound := p.engine.watches[t.id.kind].sound()
	p.engine.mu.Unlock()
	if sound {
		return nil
	}
	found, err := p.engine.client(t.resource, t.id).Get(ctx, t.id.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	p.engine.observe(t.id, compact(found))
	return nil
}

func (p *pass) write(ctx context.Context, t *target) (*problem, error) {
	lines, err := p.lines()
	if err != nil {
		return nil, advice(err.Error())
	}
	m, err := parseManifest(lines[t.line])
	if err != nil {
		return nil, advice(err.Error())
	}
	body := m.stamp(t.id.namespace, p.placement, t.object.hash, cmp.Or(t.revision, p.Content.statement.Revision))
	err = p.serverSideApply(ctx, t, body)
	if t.object.recreate && isInvalidField(err) {
		return p.recreate(ctx, t, body, err)
	}
	if apierrors.IsNotFound(err) && !isMissingNamespace(err) {
		// The kind has gone, or has come back in another shape.
		p.engine.kinds.Forget(t.resource.GroupVersion())
		t.misplaced = true
	}
	return nil, err
}

func (p *pass) serverSideApply(ctx context.Context, t *target, body []byte) error {
	applied, err := p.engine.client(t.resource, t.id).Patch(ctx, t.id.name, types.ApplyPatchType, body, metav1.PatchOptions{
		FieldManager: FieldManager, Force: new(true), FieldValidation: metav1.FieldValidationStrict,
	})
	if err != nil {
		return err
	}
	live := compact(applied)
	p.engine.observe(t.id, live)
	if live.owner != p.placement || live.hash != t.object.hash {
		return advice("the cluster did not keep its pennant.dev labels and annotations; exempt them from mutating admission")
	}
	t.revision = live.revision
	t.wrote()
	p.log.V(1).Info("Applied an object", "object", t.id.String())
	return nil
}

// createDefaultNamespace makes the namespace without Pennant's labels. It is in
// no inventory, so it is never pruned.
func (p *pass) createDefaultNamespace(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	name := p.Content.statement.DefaultNamespace
	client := p.engine.objects.Resource(namespaces)
	_, err := client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if p.Content.find(objectID{namespaceKind, objectName{name: name}}) != nil {
			// A bare one would lack what the bundle's has, such as its Pod Security labels.
			return advice(fmt.Sprintf("its Namespace %s could not be applied", name))
		}
		namespace := &unstructured.Unstructured{}
		namespace.SetGroupVersionKind(namespaceKind.WithVersion(namespaces.Version))
		namespace.SetName(name)
		_, err = client.Create(ctx, namespace, metav1.CreateOptions{FieldManager: FieldManager})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return advice(fmt.Sprintf("creating the default namespace %s: %v", name, err))
	}
	return nil
}

// remove deletes exactly the object that was read, unless it has changed since.
// It reports whether the object is gone, rather than held by a finalizer.
func (e *Engine) remove(ctx context.Context, resource schema.GroupVersionResource, id objectID, read *unstructured.Unstructured) (gone bool, err error) {
	client := e.client(resource, id)
	uid, resourceVersion := read.GetUID(), read.GetResourceVersion()
	err = client.Delete(ctx, id.name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &uid, ResourceVersion: &resourceVersion},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil && !isAbsent(err, id.name) {
		return false, err
	}
	left, err := client.Get(ctx, id.name, metav1.GetOptions{})
	if err == nil && left.GetUID() == uid {
		e.observe(id, compact(left))
		return false, nil
	}
	e.observeGone(id, uid, resourceVersion)
	if err != nil && !isAbsent(err, id.name) {
		return false, err
	}
	return true, nil
}
