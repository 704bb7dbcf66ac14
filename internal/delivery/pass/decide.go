package pass

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/internal/delivery/ownership"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// Decision is what a pass has to write.
type Decision struct {
	rollout.Decision
	// Drafts are the statements to sign.
	Drafts []Draft
	// Withdrawn is true if a deleted Placement's finalizer may be removed once the Drafts are written.
	Withdrawn bool
	// WaitsForOthers is true if a change of another Placement could change the decision.
	WaitsForOthers bool
	// RetrySoon is true if the decision waits for a Fleet or another Placement to catch up with this pass's
	// inputs. Unplanned names those Placements, which the caller should queue.
	RetrySoon bool
	Unplanned []string
}

// Decide returns the statements to sign and the Bundles to delete. read should call Ledger.Read. It is called
// at most once, and not at all if the Placement is delivered and pruned everywhere.
func (p *Pass) Decide(read func() *Others) (Decision, error) {
	d := decider{Pass: p, others: sync.OnceValue(read), unplanned: sets.New[string]()}
	d.awaitedDependents = sync.OnceValues(d.findAwaitedDependents)
	d.checkDependencies()
	d.findWindows()
	p.view.Pruning = d.pruneGate()
	d.Decision.Decision = rollout.Decide(p.view)
	d.WakeAt = earliest(d.WakeAt, p.nextFailover())
	if err := d.draftRollout(); err != nil {
		return Decision{}, err
	}
	d.reviseHandovers()
	d.Withdrawn = p.view.Deleting && !p.view.Frozen && len(d.Held)+len(d.Suspended)+len(d.OutsideWindow) == 0
	d.Unplanned = slices.Sorted(maps.Keys(d.unplanned))
	p.memo.noteDecision(p, d.Decision)
	return d.Decision, nil
}

// decider is one call of Decide.
type decider struct {
	*Pass
	Decision
	others            func() *Others
	unplanned         sets.Set[string]
	awaitedDependents func() ([]dependent, error)
}

// awaitPlan notes that a Placement or a Fleet is behind.
func (d *decider) awaitPlan(name string) {
	d.RetrySoon = true
	if d.others().find(name) != nil {
		d.unplanned.Insert(name)
	}
}

// on returns the zero Cluster for one that is not in the view.
func (p *Pass) on(cluster string) rollout.Cluster {
	i, found := slices.BinarySearchFunc(p.view.Clusters, cluster, func(c rollout.Cluster, name string) int { return strings.Compare(c.Name, name) })
	if !found {
		return rollout.Cluster{}
	}
	return p.view.Clusters[i]
}

// checkDependencies notes, for each cluster that is to change, the first dependency that is not Ready there.
func (d *decider) checkDependencies() {
	for i := range d.view.Clusters {
		c := &d.view.Clusters[i]
		if c.ContentID == "" || c.Current() {
			continue
		}
		for _, ref := range d.Placement.Spec.DependsOn {
			why, planning := d.others().whyNotReady(ref.Name, c.Name)
			if planning {
				d.awaitPlan(ref.Name)
			}
			if why != "" {
				c.Dependency = &rollout.Problem{Reason: rollout.ReasonWaitingForDependency, Message: fmt.Sprintf("It depends on Placement %s, which %s", ref.Name, why)}
				d.WaitsForOthers = true
				break
			}
		}
	}
}

// reviseHandovers drafts a statement again, with the same content, if its cluster may still have leftovers and
// its handovers are out of date.
func (d *decider) reviseHandovers() {
	written := sets.New(d.DeleteBundle...)
	for _, draft := range d.Drafts {
		written.Insert(draft.Cluster.Name)
	}
	for _, name := range d.pruning {
		c, b := d.on(name), d.Bundles[name]
		if written.Has(c.Name) || !c.Attached || c.Issued.AgentAhead {
			continue
		}
		if b.Statement.Action == bundle.Withdraw && c.Selected && !d.view.Deleting {
			d.cancelWithdrawal(b)
			continue
		}
		if d.view.Frozen || c.Suspended {
			continue
		}
		leftovers := b.leftovers()
		if action := b.Statement.Action; leftovers.None() || action != bundle.Apply && action != bundle.Withdraw {
			continue
		}
		if !leftovers.Accepted && ownership.Undecided(b.Statement.Handovers) {
			continue // It keeps everything, and the agent's report starts the next pass.
		}
		d.WaitsForOthers = true
		draft := amend(b)
		if d.Placement == nil && d.NamespaceOrCRDDeleted && len(draft.Handovers) > 0 {
			// The Placements that it keeps objects for may have been lost with the namespace or CRD, not
			// removed from git. So nothing may be pruned: a withdrawal orphans the objects instead.
			if draft.Action == bundle.Withdraw {
				draft.Action, draft.Handovers = bundle.Orphan, nil
				d.Drafts = append(d.Drafts, draft)
			}
			continue
		}
		wants := d.wantsBesides(c)
		if draft.Action == bundle.Withdraw {
			wants = append(wants, d.wantsOfDependents(c.Name)...)
		}
		for _, want := range wants {
			if want.Certainty == ownership.Planning {
				d.awaitPlan(want.Name)
			}
		}
		var again bool
		if draft.Handovers, again = ownership.Revise(b.Statement.Handovers, wants, leftovers); again {
			d.Drafts = append(d.Drafts, draft)
		}
	}
}

// cancelWithdrawal amends a withdrawal to keep every object, because its cluster is selected again but cannot
// get content yet. The Bundle is not deleted: without it, nothing would be withdrawn if the Placement later
// left the cluster after all.
func (d *decider) cancelWithdrawal(b *Bundle) {
	if kept := b.Statement.Handovers; len(kept) != 1 || !kept[0].Any || kept[0].To != d.Key.Name {
		draft := amend(b)
		draft.Handovers = []bundle.Handover{{To: d.Key.Name, Any: true}}
		d.Drafts = append(d.Drafts, draft)
	}
}

// wantsBesides returns what is wanted on a cluster besides the content of its Bundle. That includes
// the Placement's own next content, unless the cluster was rolled back from it.
func (d *decider) wantsBesides(c rollout.Cluster) []ownership.Want {
	wants := d.others().wants(c.Name)
	if rolledBack := c.ContentID != "" && c.Issued.History.Rejected == c.ContentID; c.Selected && !c.Current() && !rolledBack {
		wants = append(wants, wantOf(d.Key.Name, d.plan.Clusters[c.Name]))
	}
	return wants
}
