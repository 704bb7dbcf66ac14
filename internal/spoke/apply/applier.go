package apply

import (
	"github.com/go-logr/logr"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/object"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// Applier applies and prunes the objects of one Placement. Only SetOffer may be called concurrently.
type Applier struct {
	engine    *Engine
	placement bundle.Placement
	wake      func()
	log       logr.Logger

	// Guarded by the engine's lock.
	claims
	// indexed has its keys in the engine's claimIndex.
	indexed []uint64
	// waiters are the Appliers whose last pass depended on these claims.
	waiters map[*Applier]bool
	// comparing means that the last pass compared objects with git instead of writing them.
	comparing bool
	// podWatches are for the workloads that are not healthy.
	podWatches map[object.ID]*podWatch

	content  *Content
	wanted   []*wantedObject
	removals map[object.ID]*removal
	// observedLeftovers is set in the mode Observe, which has no removals.
	observedLeftovers map[object.ID]observedLeftover
	leftovers         *v1alpha1.Leftovers
	answers           map[question]*answer
}

// NewApplier registers a Placement. The engine calls wake, which must not block,
// whenever another Sync could give another result.
func (e *Engine) NewApplier(placement bundle.Placement, wake func()) *Applier {
	a := &Applier{engine: e, placement: placement, wake: wake, answers: map[question]*answer{}, log: e.log.WithValues("placement", placement.String())}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.appliers[placement] = a
	return a
}

// Close stops the Placement's watches and removes it from the engine, so that it no
// longer owns or wants any object. The Applier must not be used afterwards.
func (a *Applier) Close() {
	a.unsubscribe(nil)
	e := a.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.appliers, a.placement)
	e.claimed.remove(a)
	a.wakeWaiters()
	for _, other := range e.appliers {
		delete(other.waiters, a)
	}
}

// Leftovers lists the objects that are still to be pruned for the content of the latest Sync. It is nil
// before the first Sync, and for content that has names only.
func (a *Applier) Leftovers() *v1alpha1.Leftovers { return a.leftovers }

// tryLock makes the Placement the only writer of an object. If another has the lock it fails at once, so as
// not to wait for a slow request, and the Placement is woken when the lock is free.
func (a *Applier) tryLock(id object.ID) (unlock func(), ok bool) {
	e := a.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if waiting, taken := e.locked[id]; taken {
		e.locked[id] = append(waiting, a)
		return nil, false
	}
	e.locked[id] = nil
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		for _, waiting := range e.locked[id] {
			waiting.wake()
		}
		delete(e.locked, id)
	}, true
}
