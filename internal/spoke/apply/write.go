package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/object"
	"pennant.dev/pennant/internal/spoke/managedfields"
)

func (e *Engine) client(resource schema.GroupVersionResource, id object.ID) dynamic.ResourceInterface {
	return e.objects.Resource(resource).Namespace(id.Namespace)
}

// readIfUnwatched reads an object into the cache if its kind's watch is not current.
func (p *pass) readIfUnwatched(ctx context.Context, obj *wantedObject) error {
	p.engine.mu.Lock()
	current := p.engine.watches[obj.id.GroupKind].isCurrent()
	p.engine.mu.Unlock()
	if current {
		return nil
	}
	found, err := p.read(ctx, obj)
	if found != nil {
		p.engine.cachePut(obj.id, p.engine.judgeLive(found))
	}
	return err
}

// read gets an object from the API server. It returns nil if there is none.
func (p *pass) read(ctx context.Context, obj *wantedObject) (*unstructured.Unstructured, error) {
	found, err := p.engine.client(obj.resource, obj.id).Get(ctx, obj.id.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return found, err
}

// readIfNeeded reads an object only if its live fields can change what is written. live is zero for an
// object that is absent, or has no labels.
func (p *pass) readIfNeeded(ctx context.Context, obj *wantedObject, live liveState) (*unstructured.Unstructured, error) {
	o := obj.manifest
	editedByOthers := slices.Contains(deployToolManagers, live.editor) || live.editor != "" && isWebhookConfiguration(obj.id.GroupKind)
	mayRefuse := p.Content.statement.RefuseAdoption && !live.owned()
	if o.Once || o.Reruns || len(o.UnmanagedFields()) > 0 || o.SetsReplicas || live.hasReplicas || editedByOthers || mayRefuse {
		return p.read(ctx, obj)
	}
	return nil, nil
}

// write applies an object, or recreates it if it is a hook or an immutable field has changed. It returns
// what the object has to wait for, if anything. current is what readIfNeeded gave.
func (p *pass) write(ctx context.Context, obj *wantedObject, live liveState, current *unstructured.Unstructured) (_ *problem, err error) {
	switch {
	case current == nil:
	case p.refusesToAdopt(obj, current):
		return nil, errAdoptionRefused
	case obj.manifest.Once:
		obj.applied, obj.adopting = obj.shortHash, false
		obj.countWrite()
		return nil, p.relabel(ctx, obj.resource, obj.id, current, p.placement, "it is applied only once")
	case obj.manifest.Reruns && newLiveObject(current).hash != obj.hash:
		if object.ReplacesHook(obj.id, obj.manifest.Prune, current) {
			return p.recreate(ctx, obj, safeError("it changed while it was being replaced"))
		}
	}
	if current != nil && obj.fields != "" && managedfields.AgentEntry(current) != nil {
		// A tool that has applied the object since the agent did would keep the fields that this write drops.
		if current, err = p.removeOtherFieldManagers(ctx, obj, current); err != nil {
			return nil, err
		}
	}
	body, err := p.bodyOf(ctx, obj, current)
	if err != nil {
		return nil, err
	}
	err = p.applyBody(ctx, obj, body)
	if mayLackAllocation(obj.id, err) {
		var obstacle *problem
		if obstacle, err = p.takeOverAllocations(ctx, obj, body, err); obstacle != nil {
			return obstacle, nil
		}
	}
	// A repair must not run a Job a second time.
	if rerun := obj.id.GroupKind == object.JobKind && live.hash == obj.hash; obj.manifest.Recreate && !rerun && isInvalidField(err) {
		return p.recreate(ctx, obj, err)
	}
	if apierrors.IsNotFound(err) && !isMissingNamespace(err) {
		// The kind is no longer served, or now has another plural or scope.
		p.engine.kinds.Forget(obj.resource.GroupVersion())
		obj.resolveAgain = true
	}
	return nil, err
}

// bodyOf returns the request that applies an object over current, which may be nil.
func (p *pass) bodyOf(ctx context.Context, obj *wantedObject, current *unstructured.Unstructured) ([]byte, error) {
	lines, err := p.lines()
	if err != nil {
		return nil, safeError(err.Error())
	}
	m, err := object.ParseManifest(withServiceAccountAlias(obj.id.GroupKind, lines[obj.line]))
	if err != nil {
		return nil, safeError(err.Error())
	}
	if current != nil {
		kept := append(obj.manifest.UnmanagedFields(), adjustedWebhookFields(obj, lines[obj.line], current)...)
		if keep, err := p.leaveReplicasToAutoscaler(ctx, obj, m, current); err != nil {
			return nil, err
		} else if keep {
			kept = append([]object.Pointer{replicasField}, kept...)
		}
		if len(kept) > 0 {
			if m, err = m.WithLiveValues(kept, current.Object, current.GetResourceVersion()); err != nil {
				return nil, safeError(err.Error())
			}
		}
	}
	return m.ApplyBody(obj.id.Namespace, p.placement, obj.hash, cmp.Or(obj.revision, p.Content.statement.Revision)), nil
}

// send writes an object by server-side apply or, if the server refuses that, by a clientMerge.
func (p *pass) send(ctx context.Context, obj *wantedObject, body []byte, dryRun bool) (_ *unstructured.Unstructured, created bool, _ error) {
	applied, created, err := p.sendApply(ctx, obj, body, dryRun)
	if isInvalidField(err) || isMergeFailure(err) {
		return p.mergeAndSend(ctx, obj, body, err, dryRun)
	}
	return applied, created, err
}

// sendApply sends a server-side apply. It uses the REST client, because the dynamic client does not tell
// whether the object was created.
func (p *pass) sendApply(ctx context.Context, obj *wantedObject, body []byte, dryRun bool) (_ *unstructured.Unstructured, created bool, _ error) {
	options := &metav1.PatchOptions{FieldManager: FieldManager, Force: new(true), FieldValidation: metav1.FieldValidationStrict, DryRun: dryRunOption(dryRun)}
	// Kubernetes refuses an apply with an unknown field in any case. For Strict it only parses the body a second time,
	// to find duplicate keys, which JSON encoded from maps cannot have. A group with a dot may be another server's.
	if !strings.Contains(obj.resource.Group, ".") {
		options.FieldValidation = metav1.FieldValidationIgnore
	}
	applied := &unstructured.Unstructured{}
	err := p.engine.server.Patch(types.ApplyPatchType).AbsPath(apiPath(obj.resource)).
		NamespaceIfScoped(obj.id.Namespace, obj.id.Namespace != "").Resource(obj.resource.Resource).Name(obj.id.Name).
		SpecificallyVersionedParams(options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		Body(body).Do(ctx).WasCreated(&created).Into(applied)
	return applied, created, err
}

// applyBody writes an object, caches the response, and takes the object over from other tools.
func (p *pass) applyBody(ctx context.Context, obj *wantedObject, body []byte) error {
	applied, created, err := p.send(ctx, obj, body, false)
	if created {
		obj.origin = v1alpha1.OriginCreated
	}
	if err != nil {
		return err
	}
	live := p.engine.judgeLive(applied)
	p.engine.cachePut(obj.id, live)
	if live.owner != p.placement || live.hash != obj.hash {
		return safeError("the cluster did not keep its pennant.dev labels and annotations; exempt them from mutating admission")
	}
	_, err = p.removeOtherFieldManagers(ctx, obj, applied)
	obj.adopting = err != nil
	if err != nil {
		return err
	}
	obj.revision, obj.fields = live.revision, live.fields
	if !obj.manifest.Reruns {
		obj.applied = obj.shortHash
	}
	obj.countWrite()
	if r := obj.repairs.current; r != nil {
		r.after, r.created = applied, created
	}
	p.log.V(1).Info("Applied an object", "object", obj.id.String())
	return nil
}

// createDefaultNamespace creates the defaultNamespace if it is missing. That gets no labels and is in no
// inventory, so it is never pruned.
func (p *pass) createDefaultNamespace(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	name := p.Content.statement.DefaultNamespace
	client := p.engine.objects.Resource(namespaces)
	_, err := client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		return nil // a tenant need not be able to see it; if it is missing, the apply says so
	}
	if apierrors.IsNotFound(err) {
		if p.Content.find(object.NewID(object.NamespaceKind, "", name)) != nil {
			// An empty one would lack what the bundle's has, such as its Pod Security labels.
			return safeError(fmt.Sprintf("its Namespace %s could not be applied", name))
		}
		namespace := &unstructured.Unstructured{}
		namespace.SetGroupVersionKind(object.NamespaceKind.WithVersion(namespaces.Version))
		namespace.SetName(name)
		_, err = client.Create(ctx, namespace, metav1.CreateOptions{FieldManager: FieldManager})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return safeError(fmt.Sprintf("creating the default namespace %s: %v", name, err))
	}
	return nil
}
