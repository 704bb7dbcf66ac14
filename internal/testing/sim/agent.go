package sim

import (
	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/ownership"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// agentPlacement is one Placement on one agent. It follows controllers/spoke/appliedbundle.
type agentPlacement struct {
	w     *world
	spoke *spoke
	id    placementID
	// accepted and inventory are its AppliedBundle.
	accepted  *envelope
	inventory inventory
	agentChecks
	agentMemory

	sync, mirror task
}

// agentMemory is what a crash loses.
type agentMemory struct {
	// offer is nil if the hub offers nothing. It is unread until a pass has looked at it,
	// and offered is then the same, unless the agent has refused it.
	offer, offered *envelope
	unread         bool
	// listed is the stored inventory, less what a pass has let go of since.
	listed objectSet
	// waits is true if the last pass read the claims of other Placements.
	waits  bool
	report *report
	soak   soak
}

type inventory [numObjects]struct {
	listed, created, spared bool
	// noOrigin is true if a released agent listed it, and no later one has created it.
	noOrigin bool
}

func (i inventory) objects() objectSet { return i.without(content{}) }

func (i inventory) without(wanted content) (set objectSet) {
	for o, entry := range i {
		set[o] = entry.listed && wanted[o] == absent
	}
	return set
}

func (a *agentPlacement) deliver(offer *envelope) {
	if offer != a.offer {
		a.offer, a.offered, a.unread = offer, nil, offer != nil
		a.sync.wake()
		a.claimsChanged()
	}
}

func (a *agentPlacement) claimsChanged() {
	for p := range a.spoke.placements {
		if other := &a.spoke.placements[p]; other != a && other.waits {
			other.sync.wake()
		}
	}
}

func (a *agentPlacement) claimOn(o objectID) ownership.Claim {
	claim := ownership.Claim{
		Placement: a.id.address(), Accepted: copyIn(a.accepted, o), Listed: a.listed[o],
		Observes: a.accepted != nil && a.accepted.observes(), Unread: a.unread,
	}
	claim.Offered = claim.Accepted
	if a.offered != nil {
		claim.Offered = copyIn(a.offered, o)
	}
	return a.w.fault.claim(claim)
}

func copyIn(e *envelope, o objectID) ownership.Copy {
	if e == nil || e.content[o] == absent {
		return ownership.Copy{}
	}
	return ownership.Copy{Present: true, Hash: e.content[o].String()}
}

func (a *agentPlacement) publish(r *report) {
	if r.about != nil && !r.equal(a.report) {
		r.healthy, r.released = a.spoke.healthy(), a.spoke.released
		a.report = r
		a.mirror.wake()
	}
}

// reportDelay is what the agent does when a pass takes long.
func (a *agentPlacement) reportDelay() {
	r := &report{about: a.offer, state: progressing}
	if a.accepted != nil {
		r.sequence, r.leftovers = a.accepted.Sequence, a.leftovers(a.offer, a.accepted, a.inventory)
	}
	r.checks = a.results
	a.publish(r)
}

// The states of a report, the gravest last.
var (
	ready       = condition.State{Phase: condition.Ready, Reason: v1alpha1.ReasonHealthy}
	progressing = condition.State{Phase: condition.Reconciling, Reason: v1alpha1.ReasonProgressing}
	drifted     = condition.State{Phase: condition.Reconciling, Reason: v1alpha1.ReasonDrifted}
	failed      = condition.State{Phase: condition.Stalled, Reason: v1alpha1.ReasonUnhealthy}
	conflicting = condition.State{Phase: condition.Stalled, Reason: v1alpha1.ReasonConflict}
	refused     = condition.State{Phase: condition.Stalled, Reason: v1alpha1.ReasonStaleSequence}
	gravity     = [...]condition.State{ready, progressing, drifted, failed, conflicting, refused, tooOld}
)

// syncPass follows Sync of internal/spoke/apply.
type syncPass struct {
	*agentPlacement
	*task
	// seen is the offer when the pass began, and current the statement that it carries out.
	seen, current *envelope
	entries       inventory
	state         condition.State
}

func (a *agentPlacement) reconcile(t *task) {
	p := &syncPass{agentPlacement: a, task: t, seen: a.offer, current: a.accepted, entries: a.inventory, state: ready}
	a.waits = false
	p.admit()
	if p.current == nil {
		if p.state == tooOld {
			a.publish(&report{about: p.seen, state: tooOld})
		}
		return
	}
	t.pause()
	if p.outdated() {
		return
	}
	p.store()
	if applied := p.applyAll(); p.current.observes() {
		p.noteUnpruned()
	} else if applied {
		p.pruneAll()
	}
	p.judge()
	r := &report{about: p.seen, state: p.state, sequence: p.current.Sequence, leftovers: a.leftovers(p.seen, p.current, p.entries)}
	r.checks = p.measure()
	healthy := a.spoke.healthy()
	t.pause()
	p.store()
	if !p.outdated() {
		if a.publish(r); a.report == r {
			r.healthy = healthy
		}
	}
}

func (p *syncPass) outdated() bool { return p.offer != p.seen }

// note makes the report's state at least as grave as the one given.
func (p *syncPass) note(state condition.State) {
	for _, next := range gravity {
		if next == state {
			return
		}
		if next == p.state {
			p.state = state
			return
		}
	}
}

// admit checks the offer's sequence, and tells the other Placements what it wants.
func (p *syncPass) admit() {
	if p.seen == nil {
		return
	}
	if p.spoke.released && p.seen.Checks != nil {
		p.note(tooOld)
	} else if p.accepted != nil && p.accepted != p.seen && p.seen.CheckNewer(p.accepted.Sequence) != nil {
		p.note(refused)
	} else {
		p.current, p.offered = p.seen, p.seen
	}
	if p.unread {
		p.unread = false
		p.claimsChanged()
	}
}

// store writes the AppliedBundle, which accepts the statement.
func (p *syncPass) store() {
	if p.accepted != p.current {
		p.w.logf("%s: accepts %s: %s", p.spoke.id, p.id, p.current)
		p.w.truth.noteAccepted(p.agentPlacement, p.current)
	}
	if !p.current.observes() {
		p.mergeInventory()
	} else if p.current.Action != bundle.Apply {
		p.entries = inventory{}
	}
	if p.accepted != p.current || p.inventory != p.entries {
		p.accepted, p.inventory, p.listed = p.current, p.entries, p.entries.objects()
		p.w.writes++
		p.claimsChanged()
	}
	for o := range p.spoke.objects {
		p.spoke.objects[o].history.noteStored(p.id, p.listed[o])
	}
}

func (p *syncPass) mergeInventory() {
	for o := range objectID(numObjects) {
		switch entry := &p.entries[o]; {
		case p.current.content[o] != absent:
			entry.listed, entry.spared, entry.noOrigin = true, false, entry.noOrigin || p.spoke.released
		case !entry.listed:
		case p.spoke.released:
			entry.spared = entry.spared || p.current.Action == bundle.Orphan
		default:
			entry.spared = entry.spared || ownership.Spare(p.current.Statement, p.storedEntry(o))
		}
	}
}

// storedEntry returns an entry's origin as the AppliedBundle has it.
func (p *syncPass) storedEntry(o objectID) v1alpha1.InventoryEntry {
	switch entry := p.entries[o]; {
	case entry.noOrigin:
		return v1alpha1.InventoryEntry{}
	case p.w.fault.created(entry.created, &p.spoke.objects[o], p.current):
		return v1alpha1.InventoryEntry{Origin: v1alpha1.OriginCreated}
	}
	return v1alpha1.InventoryEntry{Origin: v1alpha1.OriginAdopted}
}

// applyAll reports whether every object of the content is on the cluster.
func (p *syncPass) applyAll() (applied bool) {
	applied = true
	for o := range p.current.content.objects().all() {
		action := p.decideWanted(o)
		if isWrite(action) && !ownership.OnlyReports(p.current.Mode, action) {
			p.pause()
			action = ownership.Wait
			if !p.outdated() {
				action = p.decideWanted(o)
			}
			if isWrite(action) {
				if !p.spoke.objects[o].exists() && !p.spoke.released {
					p.entries[o].created, p.entries[o].noOrigin = true, false
				}
				p.spoke.write(o, p.current.content[o], p.id)
			}
		}
		switch action {
		case ownership.Conflict:
			p.note(conflicting)
			applied = false
		case ownership.Wait:
			p.note(progressing)
			applied = false
		}
	}
	return applied
}

func isWrite(action ownership.Action) bool {
	return action == ownership.Change || action == ownership.Repair
}

// decideWanted serves released agents too: they have the same rule, but take an observer for any other owner.
func (p *syncPass) decideWanted(o objectID) ownership.Action {
	wanted := ownership.Wanted{Placement: p.id.address(), Hash: p.current.content[o].String()}
	if live := &p.spoke.objects[o]; live.labelled {
		wanted.Live = ownership.Live{Owner: live.owner.address(), Hash: live.version.String()}
		if live.owner != p.id {
			p.waits = true
			wanted.Owner = new(p.spoke.placements[live.owner].claimOn(o))
			wanted.Owner.Observes = wanted.Owner.Observes && !p.spoke.released
		}
	}
	return ownership.Apply(wanted).Action
}

// decideLeftover judges an object as if the given Placement owned it.
func (p *syncPass) decideLeftover(o objectID, owner placementID) ownership.Step {
	p.waits = true
	if p.spoke.released {
		return p.pruneAsReleased(o, owner)
	}
	leftover := ownership.Leftover{
		Placement: p.id.address(), Withdrawing: p.current.Action != bundle.Apply, KeptFor: p.current.kept.For(keyOf(o)),
		Unconfirmed: p.seen == nil, Spared: p.entries[o].spared, Others: p.otherClaims(o),
	}
	if owner != nobody {
		leftover.Owner = owner.address()
		leftover.Spared = leftover.Spared || ownership.SpareByAge(p.current.Statement, p.storedEntry(o), p.spoke.objects[o].created)
	}
	return ownership.Prune(leftover)
}

func (p *syncPass) otherClaims(o objectID) []ownership.Claim {
	claims := make([]ownership.Claim, 0, numPlacements)
	for other := range placementID(numPlacements) {
		if other != p.id {
			claims = append(claims, p.spoke.placements[other].claimOn(o))
		}
	}
	return claims
}

func (p *syncPass) pruneAll() {
	for o := range p.entries.without(p.current.content).all() {
		step := p.decideLeftover(o, p.id)
		if step.Action != ownership.Wait && step.Action != ownership.Keep {
			p.pause()
			step = p.dispose(o)
		}
		switch {
		case step.Action == ownership.Keep && p.current.Action == bundle.Apply:
			p.w.count(objectKept)
		case step.Action == ownership.Keep || step.Action == ownership.Wait:
			p.note(progressing)
		default:
			p.entries[o] = inventory{}[o]
			if !p.spoke.released {
				p.listed[o] = false
				p.claimsChanged()
			}
		}
	}
}

// dispose decides again on a fresh read of the object, and carries that out.
func (p *syncPass) dispose(o objectID) ownership.Step {
	s, live := p.spoke, &p.spoke.objects[o]
	switch {
	case p.outdated():
		return ownership.Step{Action: ownership.Wait}
	case !live.exists():
		return ownership.Step{Action: ownership.Forget}
	}
	owner := nobody
	if live.labelled {
		owner = live.owner
	}
	step := p.decideLeftover(o, owner)
	switch step.Action {
	case ownership.HandOver:
		p.w.count(objectHandedOver)
		p.w.logf("%s: %s hands %s over to %s", s.id, p.id, o, step.To.Name)
		s.relabel(o, placementNamed(step.To.Name))
	case ownership.Release:
		p.w.count(objectReleased)
		p.w.logf("%s: %s releases %s", s.id, p.id, o)
		p.w.truth.noteReleased(p.agentPlacement, o)
		s.relabel(o, nobody)
	case ownership.Delete:
		p.w.logf("%s: %s deletes %s", s.id, p.id, o)
		p.w.checkDeletion(p.agentPlacement, o)
		s.change(o, liveObject{})
	}
	return step
}

// noteUnpruned has an observer report what it would prune as drift.
func (p *syncPass) noteUnpruned() {
	for o := range p.entries.without(p.current.content).all() {
		action := p.decideLeftover(o, p.id).Action
		wouldPrune := action == ownership.Delete || action == ownership.Wait
		if p.spoke.released {
			wouldPrune = p.current.kept.For(keyOf(o)) == ""
		}
		if wouldPrune && !p.entries[o].spared {
			p.note(drifted)
		}
	}
}

func (p *syncPass) judge() {
	for o := range p.current.content.objects().all() {
		switch live := &p.spoke.objects[o]; {
		case live.version != p.current.content[o] && p.current.observes():
			p.note(drifted)
		case live.version != p.current.content[o] || live.starting:
			p.note(progressing)
		case live.version == unhealthy:
			p.note(failed)
		}
	}
}

// leftovers lists them only if the hub offers the content that the agent has accepted.
func (a *agentPlacement) leftovers(offer, accepted *envelope, entries inventory) *v1alpha1.Leftovers {
	sameContent := offer != nil && offer == a.offered && offer.Action == accepted.Action && offer.ContentID == accepted.ContentID
	if !sameContent || a.spoke.released || a.w.fault == observerBlocksOwner {
		return nil
	}
	var keys []bundle.ObjectKey
	for o := range entries.without(accepted.content).all() {
		keys = append(keys, keyOf(o))
	}
	return ownership.EncodeLeftovers(keys)
}
