package sim

import (
	"reflect"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/ownership"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/sources"
)

var errConflict = apierrors.NewConflict(schema.GroupResource{}, "", nil)

// hub is the hub's process. A crash loses all of it but api and store.
type hub struct {
	w     *world
	api   *hubAPI
	store store

	started time.Time
	// fetched is the newest commit that it knows of.
	fetched *commit
	pins    *commits.Pins
	ledger  *pass.Ledger
	memos   *[numPlacements]memo

	fetch      task
	fleets     [numFleets]task
	placements [numPlacements]task
}

// envelope is a signed statement.
type envelope struct {
	bundle.Statement
	content content
	kept    ownership.Kept
	// hasWorkloads and dependsOn go into the Bundle.
	hasWorkloads bool
	dependsOn    []string
	// moment is the index in the truth's timeline of what the content was planned from.
	moment int
	// undoes is, for a rollback, when the hub decided on the change that it undoes.
	undoes time.Time
	// leftToAgent is set if it was amended after a released agent's report. It has the objects of the cluster's other Bundles then.
	leftToAgent objectSet
	// handoverEnded is for the fault handoverEndsWithItsHeir.
	handoverEnded bool
}

func (e *envelope) observes() bool { return e.Mode == v1alpha1.ModeObserve }

func (e *envelope) String() string {
	text := string(e.Action)
	if e.Action == bundle.Apply {
		text += " " + e.content.String()
	}
	if e.observes() {
		text += ", Observe"
	}
	if e.Checks != nil {
		text += ", with checks"
	}
	if e.IsRollback() {
		text += ", as a rollback"
	}
	if ownership.Undecided(e.Handovers) {
		return text + ", keeping all until the hub has decided"
	}
	for _, handover := range e.Handovers {
		text += ", keeping"
		if handover.Any {
			text += " all"
		}
		for _, key := range handover.Objects {
			text += " " + key.Name
		}
		text += " for " + handover.To
	}
	return text
}

func (h *hub) start() {
	h.memos = new([numPlacements]memo)
	h.started, h.fetched, h.pins, h.ledger = h.w.now, nil, commits.NewPins(), &pass.Ledger{}
	h.pins.Subscribe(func(commits.Change) {
		h.w.writes++
		h.wakeEveryKey()
		if len(h.api.fleets) > 1 {
			h.wakeFleets()
		}
	})
	h.fetch.wake()
	h.wakeFleets()
	h.wakeEveryKey()
}

func (h *hub) crash() {
	for _, t := range h.w.tasks[:h.w.firstTaskOf(0)] {
		if t.running() {
			h.w.count(hubCrashedInPass)
		}
		t.kill()
	}
	for _, s := range h.w.spokes {
		s.dropSession()
	}
	h.start()
}

func (h *hub) wakeFleets() {
	for f := range h.api.fleets {
		h.fleets[f].wake()
	}
}

// wakeEveryKey wakes the Placements, and the Bundles that have outlived theirs.
func (h *hub) wakeEveryKey() {
	for p := range h.placements {
		if h.api.placements[p] != nil || h.api.bundles[p] != [numClusters]*bundleObject{} {
			h.placements[p].wake()
		}
	}
}

func (h *hub) wakeNamed(names []string) {
	for _, name := range names {
		h.placements[placementNamed(name)].wake()
	}
}

func (h *hub) fetchHead(t *task) {
	head := h.w.head()
	t.pause()
	if head != h.fetched {
		h.w.logf("hub: fetches commit %d", head.number)
		h.fetched = head
		h.wakeFleets()
	}
}

func (h *hub) latest(v1alpha1.SourceReference) *sources.Snapshot {
	if h.fetched == nil {
		return nil
	}
	return &h.fetched.snapshot
}

// placementPass follows Reconcile of controllers/hub/placement.
type placementPass struct {
	*hub
	*task
	id placementID
	in pass.Inputs
	// object and bundles are as the pass read them.
	object  *placementObject
	bundles [numClusters]*bundleObject
}

func (h *hub) reconcile(t *task, id placementID) {
	r := &placementPass{hub: h, task: t, id: id}
	in := r.gather()
	if in.Align(); in.Inconsistent {
		t.polls = true
		return
	}
	if in.Plannable() {
		planned, err := h.w.plans.plan(in, &h.w.commitOf(in.Snapshot).tree)
		h.w.prunes.notePlan(id, planned)
		in.SetPlan(planned, err)
	}
	t.pause()
	in.Now = h.w.now
	r.trackRunning()
	p := pass.New(in)
	if p.AtRest() {
		h.w.count(passAtRest)
	}
	if readers := h.ledger.Record(p); h.w.fault != ledgerWakesNobody {
		h.wakeNamed(readers)
	}
	if done := r.manageFinalizer(); done {
		return
	}

	t.pause()
	decision, err := p.Decide(func() *pass.Others {
		in.Fleets = h.w.fault.fleetsToWaitFor(in.Fleets)
		return h.ledger.Read(p, h.api.placementList())
	})
	if err != nil {
		h.w.fail(decisionFailed, "Placement %s: %v", id, err)
	}
	r.checkWindows(decision)
	if !decision.WaitsForOthers {
		h.ledger.StopReading(in.Key)
	}
	h.wakeNamed(decision.Unplanned)
	if len(decision.Unplanned) > 0 {
		h.w.count(ledgerBehind)
	}

	r.checkPruneGate(decision)
	written, writeErr := r.writeBundles(decision)
	t.pause()
	if decision.Withdrawn && writeErr == nil {
		r.setFinalizer(false)
	} else if in.Placement != nil {
		r.writeStatus(p.Status(decision, written, writeErr))
	}
	if writeErr != nil {
		h.w.count(staleWriteRefused)
		t.wake()
	}
	t.polls, t.wakeAt = decision.RetrySoon, decision.WakeAt
}

func (r *placementPass) gather() *pass.Inputs {
	r.object = r.api.placements[r.id]
	r.pause()
	pinned := r.pins.All()
	r.pause()
	r.bundles = r.api.bundles[r.id]
	r.in = pass.Inputs{
		Key: types.NamespacedName{Namespace: namespace, Name: r.id.String()}, Pinned: pinned, Fleets: r.api.fleets,
		Clusters: r.api.clusters, Sets: clusterSets, Identities: identities, Bundles: openBundles(r.bundles),
		Approvals: r.api.approvals, Sources: pass.Sources{Latest: r.latest}, Started: r.started,
		WithdrawalsDependingOn: r.api.withdrawalsDependingOn,
	}
	r.memos[r.id].follow(&r.in, r.bundles)
	r.gatherWindows()
	if r.object != nil {
		r.in.Placement = &r.object.Placement
		if r.object.spec.dependsOn != nobody {
			r.in.Siblings = r.api.placementList()
		}
	}
	return &r.in
}

func (r *placementPass) manageFinalizer() (done bool) {
	switch {
	case r.object == nil:
		return false
	case !r.in.Deleting():
		return !r.setFinalizer(true)
	case r.in.DeletedByAccident():
		if r.setFinalizer(false) {
			r.w.truth.noteLetGo(r.id, r.object.droppedBy)
		}
		return true
	}
	return false
}

// setFinalizer fails, and has the pass run again, if the Placement has changed since it was read.
func (r *placementPass) setFinalizer(present bool) (ok bool) {
	switch live := r.api.placements[r.id]; {
	case r.object.finalizer == present:
	case live != r.object:
		r.wake()
		return false
	default:
		r.api.updatePlacement(r.id, func(object *placementObject) { object.finalizer = present })
		r.w.truth.cameBack[r.id] = false
	}
	return true
}

// writeBundles makes one write at a time. Each fails if the Bundle has changed since it was read.
func (r *placementPass) writeBundles(decision pass.Decision) (written map[string]*bundle.Statement, writeErr error) {
	write := func(c clusterID, signed *envelope) {
		r.pause()
		if r.api.bundles[r.id][c] != r.bundles[c] {
			writeErr = errConflict
			return
		}
		if written == nil {
			written = map[string]*bundle.Statement{}
		}
		if signed == nil {
			r.w.logf("hub: deletes the Bundle %s.%s", r.id, c)
			r.api.setBundle(r.id, c, nil)
			written[c.String()] = nil
			return
		}
		r.putBundle(c, signed)
		written[c.String()] = &signed.Statement
	}
	for _, draft := range decision.Drafts {
		if signed := r.sign(draft); signed != nil {
			write(clusterNamed(draft.Cluster.Name), signed)
		}
	}
	for _, cluster := range decision.DeleteBundle {
		write(clusterNamed(cluster), nil)
	}
	return written, writeErr
}

func (r *placementPass) sign(draft pass.Draft) *envelope {
	statement, err := draft.Complete(r.store, identities[draft.Cluster.Name].Spec)
	if err != nil {
		r.w.fail(decisionFailed, "Placement %s: %v", r.id, err)
		return nil
	}
	signed := &envelope{Statement: statement, content: contentOf(statement.Layers), hasWorkloads: draft.HasWorkloads && r.w.fault != workloadsNotMarked}
	signed.dependsOn = draft.DependsOn
	if r.w.fault == rollbackKeepsChecks && signed.History.Rejected != "" {
		signed.Checks = r.store[signed.History.Fallback].Checks
	}
	if last := r.bundles[clusterNamed(draft.Cluster.Name)]; last != nil && amends(signed, last.envelope) && !r.w.fault.amend(signed, last.envelope) {
		return nil
	}
	signed.kept = ownership.KeptBy(signed.Statement)
	return signed
}

// amends reports whether a statement repeats an earlier one, but for what it keeps.
func amends(next, last *envelope) bool {
	return next.Sequence == last.Sequence+1 && next.Action == last.Action && next.History.Since != 0 && next.History.Since <= last.Sequence
}

func (r *placementPass) putBundle(c clusterID, signed *envelope) {
	next, last := &bundleObject{}, r.bundles[c]
	if last != nil {
		*next = *last
	}
	if last != nil && amends(signed, last.envelope) {
		r.w.count(statementAmended)
		signed.moment, signed.undoes = last.envelope.moment, last.envelope.undoes
		if last.byReleasedAgent {
			signed.leftToAgent = r.objectsOfOthers(c)
		}
	} else {
		r.checkPruneLimit(c, signed, last)
		signed.moment = r.w.truth.noteSigned(r.id, c, signed, last, r.plannedFrom(), r.in.Now)
	}
	if last != nil && signed.History.Since != last.envelope.History.Since {
		next.firstReady = time.Time{}
		if signed.History.Fallback == last.Spec.Envelope && last.tooNew(r.in.Now) {
			r.w.fail(fallbackTooNew, "%s on %s falls back on %s", r.id, c, last.envelope)
		}
	}
	r.checkSignedChecks(c, signed)
	next.envelope = signed
	if r.w.fault != staleStatusTrusted {
		next.Generation++
	}
	next.Spec = v1alpha1.BundleSpec{Placement: r.id.String(), Cluster: c.String(), Envelope: strconv.Itoa(len(r.store)), HasWorkloads: signed.hasWorkloads}
	next.Annotations = nil // They are shared with last.
	rollout.SetDependencies(&next.Bundle, signed.dependsOn)
	r.store[next.Spec.Envelope] = signed
	r.w.logf("hub: signs %s.%s: %s", r.id, c, signed)
	r.api.setBundle(r.id, c, next)
}

func (r *placementPass) objectsOfOthers(c clusterID) (set objectSet) {
	for p := range placementID(numPlacements) {
		if other := r.api.bundles[p][c]; other != nil && p != r.id {
			for o := range other.envelope.content.objects().all() {
				set[o] = true
			}
		}
	}
	return set
}

// plannedFrom returns the commit that the Placement's Fleet had pinned for this pass.
func (r *placementPass) plannedFrom() *commit {
	if r.object == nil {
		return r.w.commits[0]
	}
	return r.w.commitOf(r.in.Pinned[r.object.fleet.key()].Snapshot)
}

func (r *placementPass) writeStatus(status v1alpha1.PlacementStatus, state condition.State) {
	live := r.api.placements[r.id]
	if live == nil || live.UID != r.object.UID {
		return
	}
	if state.Phase == condition.Ready {
		r.w.checkReady(r)
	}
	r.checkEvidence(status, state)
	if r.w.checkingQuiet && !reflect.DeepEqual(status, live.Status) {
		r.w.writes++
	}
	if was, _ := condition.Read(live.Status.Conditions, live.Generation); was.Reason != state.Reason {
		r.w.countReason(state.Reason)
		r.w.logf("hub: Placement %s is %s", r.id, state.Reason)
	}
	r.api.updatePlacement(r.id, func(object *placementObject) { object.Status = status })
}
