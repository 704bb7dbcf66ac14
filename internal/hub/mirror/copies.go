package mirror

import (
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/upsync"
	"pennant.dev/pennant/internal/protocol/wire"
)

// copyWriter creates, updates and deletes upsynced copies. It has its own workers, so
// that no status waits behind a large object.
type copyWriter struct {
	*shared
	queue    *queue[upsync.Key]
	store    *upsync.Copies
	problems *problemWriter
	// problemBackoff spaces the retries of copies that need an administrator to act.
	problemBackoff workqueue.TypedRateLimiter[upsync.Key]
}

// copyKeyOf names a copy after its ProjectedStatus, without the cluster: the copy's namespace has that.
func copyKeyOf(key statusKey, kind schema.GroupKind) upsync.Key {
	return upsync.Key{Kind: kind, Projection: key.Projection, Cluster: key.Cluster, Name: strings.TrimPrefix(key.Name, key.Cluster+".")}
}

func (w *copyWriter) write(ctx context.Context, key upsync.Key) error {
	if owned, err := w.ownsCluster(ctx, key.Cluster); !owned {
		return err
	}
	status := statusKey{
		ObjectKey:  client.ObjectKey{Namespace: v1alpha1.FleetNamespace, Name: key.Cluster + "." + key.Name},
		Projection: key.Projection, Cluster: key.Cluster,
	}
	known, err := w.observe(ctx, status, func(assigned *wire.Projection) kindKey {
		resource := upsyncedAs(assigned, key.Kind)
		return kindKey{resource.GetApiVersion(), resource.GetKind()}
	})
	if err == nil {
		err = w.confirmOwnership(ctx, key.Cluster)
	}
	switch {
	case err != nil:
		return err
	case known.invalid != nil: // the copy stays as it is
	case known.state.GetContent() != nil && groupKindOf(known.state.GetObject()) == key.Kind:
		err = w.store.Put(ctx, key, known.state.GetObject(), known.state.GetContent())
	case known.state != nil, known.onlyCounted, upsyncedAs(known.assigned, key.Kind) == nil, known.kindListed():
		if err = w.confirmAssignment(ctx, status, known); err == nil {
			err = w.store.Remove(ctx, key)
		}
	}
	problem, needsRepair := errors.AsType[*upsync.Problem](err)
	if needsRepair {
		w.queue.addAfter(key, w.problemBackoff.When(key))
	} else if err != nil {
		return err
	} else {
		w.problemBackoff.Forget(key)
	}
	w.recordAttempt(status, problem)
	return nil
}

// recordAttempt stores a copy's problem (nil if it has none), and queues its Projection if that
// changes what the Projection shows.
func (w *copyWriter) recordAttempt(key statusKey, problem *upsync.Problem) {
	session, _ := w.Projections.Lookup(key.Cluster)
	if session == nil {
		return
	}
	session.change(key.projection(), func(p *projectionState) {
		before := p.copyProblems[key.Name]
		p.copyProblems[key.Name] = problem
		if problem == nil {
			delete(p.copyProblems, key.Name)
		}
		wasLast := len(p.uncopied) == 1 && p.uncopied.Has(key.Name)
		p.uncopied.Delete(key.Name)
		if wasLast || (before == nil) != (problem == nil) || before != nil && *before != *problem {
			w.problems.queue.add(key.projection())
		}
	})
}
