package apply

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/object"
	"pennant.dev/pennant/internal/delivery/ownership"
)

// claims is what a Placement wants and has. Other Placements read it before they take over or delete an object.
type claims struct {
	accepted *Content
	// listed has the objects of its stored inventory, without those that it has pruned since.
	listed map[object.ID]bool
	offer  Offer
}

// Offer is the hub's latest bundle for a Placement, which may want objects that the accepted content lacks.
// It is zero if there is no such bundle, or if the agent has refused it for good.
type Offer struct {
	// Unread is true until its layers have been read. It may then want any object.
	Unread  bool
	Content *Content
}

// SetOffer adds an offer to the Placement's claims.
func (a *Applier) SetOffer(offer Offer) {
	a.engine.mu.Lock()
	defer a.engine.mu.Unlock()
	if offer != a.offer {
		a.offer = offer
		a.engine.claimed.update(a)
		a.wakeWaiters()
	}
}

// LoadClaims sets the Placement's claims from its stored AppliedBundle. When the agent starts, call it for
// every AppliedBundle before the first Sync of any Placement.
func (a *Applier) LoadClaims(content *Content, inventory []v1alpha1.InventoryEntry) {
	e := a.engine
	e.mu.Lock()
	for _, entry := range inventory {
		id := object.IDOf(entry.ObjectReference)
		if _, known := e.jobRuns[id][a.placement.Namespace]; a.accepted == nil && !known && entry.Run.SpecHash != "" {
			e.jobRuns.set(id, a.placement.Namespace, entry.Run)
		}
	}
	e.mu.Unlock()
	a.setClaims(content, inventory)
}

// StopWatching unsubscribes the Placement from all watches. It keeps its claims.
func (a *Applier) StopWatching() { a.unsubscribe(nil) }

// setClaims shows the other Placements the content and the inventory, which must be stored already.
func (a *Applier) setClaims(content *Content, inventory []v1alpha1.InventoryEntry) {
	a.engine.mu.Lock()
	defer a.engine.mu.Unlock()
	unlisted := func(entry v1alpha1.InventoryEntry) bool { return !a.listed[object.IDOf(entry.ObjectReference)] }
	if a.accepted == content && len(a.listed) == len(inventory) && !slices.ContainsFunc(inventory, unlisted) {
		return
	}
	a.accepted, a.listed = content, make(map[object.ID]bool, len(inventory))
	for _, entry := range inventory {
		a.listed[object.IDOf(entry.ObjectReference)] = true
	}
	a.engine.claimed.update(a)
	a.wakeWaiters()
}

// The functions below need the engine's lock.

// waitFor asks for a pass when the claims of another Placement next change.
func (a *Applier) waitFor(other *Applier) {
	if other.waiters == nil {
		other.waiters = map[*Applier]bool{}
	}
	other.waiters[a] = true
}

func (a *Applier) wakeWaiters() {
	for waiter := range a.waiters {
		waiter.wake()
	}
	a.waiters = nil
}

// claimOn returns the Placement's claim on an object. ids holds its identity in each API group that serves it.
func (a *Applier) claimOn(ids []object.ID) ownership.Claim {
	copyIn := func(content *Content) ownership.Copy {
		if found := content.find(ids...); found != nil {
			return ownership.Copy{Present: true, Hash: found.Hash}
		}
		return ownership.Copy{}
	}
	claim := ownership.Claim{
		Placement: a.placement,
		Accepted:  copyIn(a.accepted),
		Listed:    slices.ContainsFunc(ids, func(id object.ID) bool { return a.listed[id] }),
		Observes:  a.accepted != nil && a.accepted.statement.Mode == v1alpha1.ModeObserve,
		Unread:    a.offer.Unread,
	}
	claim.Offered = claim.Accepted
	if a.offer.Content != nil {
		claim.Offered = copyIn(a.offer.Content)
	}
	return claim
}

// otherClaims returns the claims that the tenant's other Placements have on an object, sorted by name, and
// asks for a pass when one of them changes.
func (a *Applier) otherClaims(id object.ID, uid types.UID) (found []ownership.Claim) {
	ids := a.engine.aliases(id, uid)
	for _, other := range a.engine.claimed.candidates(id.NamespacedName) {
		if other == a || other.placement.Namespace != a.placement.Namespace {
			continue
		}
		if claim := other.claimOn(ids); isKnownClaim(claim) {
			a.waitFor(other)
			found = append(found, claim)
		}
	}
	// One unread offer is enough. The last by name tends to be read last, which saves passes.
	for _, other := range slices.Backward(a.engine.claimed.unread[a.placement.Namespace]) {
		if claim := other.claimOn(ids); other != a && !isKnownClaim(claim) {
			a.waitFor(other)
			found = append(found, claim)
			break
		}
	}
	slices.SortFunc(found, func(a, b ownership.Claim) int { return strings.Compare(a.Placement.Name, b.Placement.Name) })
	return found
}

func isKnownClaim(claim ownership.Claim) bool {
	return claim.Accepted.Present || claim.Offered.Present || claim.Listed
}

// anyWanted reports whether some Placement wants an object that matches.
func (e *Engine) anyWanted(matches func(object.ID) bool) bool {
	for _, a := range e.appliers {
		for _, content := range []*Content{a.accepted, a.offer.Content} {
			if content != nil && slices.ContainsFunc(content.objects, func(wanted *object.Object) bool { return matches(wanted.ID) }) {
				return true
			}
		}
	}
	return false
}

// keptFor returns the names for which some Placement's statement keeps an object that matches.
func (a *Applier) keptFor(matches func(object.ID) bool) (names []string) {
	for _, other := range a.engine.appliers {
		for id := range other.listed {
			if other.accepted == nil || !matches(id) {
				continue
			}
			if name := other.accepted.kept.For(id.Key()); name != "" {
				a.waitFor(other)
				names = append(names, name)
			}
		}
	}
	return names
}
