package pass

import (
	"errors"
	"fmt"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/history"
	"pennant.dev/pennant/internal/delivery/ownership"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/prune"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// Running gives what clusters run now. Its IDs are in the form of history.ShortID.
type Running interface {
	// Accepted returns the ID of the content that a cluster was last heard to accept, or "" if it runs none.
	Accepted(cluster string) (string, error)
	// Content returns a cluster's content of that ID, or says why that is no longer known. It may return the planned
	// content instead, if that has the same objects.
	Content(cluster, id string) (*Rendered, error)
	// Counter keeps its comparisons from pass to pass.
	Counter() *prune.Counter
}

// PruneLimits returns the limits that the Placement's next change must keep to.
func (in *Inputs) PruneLimits() (limits prune.Limits) {
	if in.Placement == nil {
		return limits
	}
	limits.Own = in.Placement.Spec.PruneLimit
	if status := in.Placement.Status.Prune; status != nil {
		limits.Earlier = status.Limit
	}
	return limits
}

// pruneGate returns the rollout's input for the Prune gate.
func (d *decider) pruneGate() rollout.Pruning {
	limits := d.PruneLimits()
	if !limits.Set() {
		return rollout.Pruning{}
	}
	return rollout.Pruning{Limit: limits.Own, Previous: d.Placement.Status.Prune, Assess: d.assessPruning}
}

var errAgentAhead = errors.New("its agent has accepted a later statement than the hub has")

// assessPruning says whether a cluster's new content deletes too much. It compares with what is signed, which the agent
// may accept at any moment. If that shows any deletion, it also compares with what the agent last accepted, so that the
// deletions of the commits that a cluster has missed add up. A change that deletes nothing more is not held for those.
func (d *decider) assessPruning(c rollout.Cluster) rollout.Excess {
	if d.Placement.Spec.Mode == v1alpha1.ModeObserve {
		return rollout.Excess{}
	}
	if excess := d.compareWithOldCopies(c); excess != (rollout.Excess{}) {
		return excess
	}
	b := d.Bundles[c.Name]
	switch {
	case b == nil || b.Statement.Action == "": // It may have lost its Bundle, as in a restore.
		return d.compareWithAccepted(c)
	case c.Issued.AgentAhead:
		return unknownContent(c.Name, errAgentAhead)
	case b.Statement.Action != bundle.Apply:
		return rollout.Excess{} // The removal has passed its own gate.
	case b.accepted() && d.PruneLimits().Exceeded(b.Statement.Objects, b.Statement.Objects) == "":
		return rollout.Excess{}
	}
	excess, deletes := d.compareWith(c, c.Name, history.ShortID(b.Statement.ContentID))
	if excess != (rollout.Excess{}) || !deletes || b.accepted() {
		return excess
	}
	return d.compareWithAccepted(c)
}

func (d *decider) compareWithAccepted(c rollout.Cluster) rollout.Excess {
	id, err := d.Running.Accepted(c.Name)
	if err != nil {
		return unknownContent(c.Name, err)
	}
	if id == "" || id == history.ShortID(c.ContentID) {
		return rollout.Excess{}
	}
	excess, _ := d.compareWith(c, c.Name, id)
	return excess
}

// compareWithOldCopies keeps a held change held when its Placement moves: the replacement would get it as a first
// delivery, and the old copy would then go with all its objects. It compares two clusters only while a change is held, as
// their objects may differ for other reasons.
func (d *decider) compareWithOldCopies(c rollout.Cluster) rollout.Excess {
	if held := d.Placement.Status.Prune; d.view.Schedule == nil || held == nil || held.Cause == "" || d.Runs(c.Name) {
		return rollout.Excess{}
	}
	for _, old := range d.view.Clusters {
		if old.Selected || !old.Attached || old.Issued.Action != bundle.Apply {
			continue
		}
		if excess, _ := d.compareWith(c, old.Name, history.ShortID(old.Issued.ContentID)); excess.Cause != nil {
			return rollout.Excess{Cause: excess.Cause} // Undecided would take the cause out of the status, and so end this comparison.
		}
	}
	return rollout.Excess{}
}

// compareWith compares c's new content with an earlier one of a cluster, which is c itself unless the Placement moves.
// It also reports whether the new content drops anything.
func (d *decider) compareWith(c rollout.Cluster, cluster, id string) (_ rollout.Excess, deletes bool) {
	before, err := d.Running.Content(cluster, id)
	if err != nil {
		return unknownContent(cluster, err), true
	}
	if before.Content.Policy.Mode == v1alpha1.ModeObserve {
		return rollout.Excess{}, false // It owns nothing.
	}
	counter, limits := d.Running.Counter(), d.PruneLimits()
	deleted := counter.Compare(&before.Content, &d.plan.Clusters[c.Name].Content)
	if limits.Exceeded(deleted.Count(), deleted.Total) == "" {
		return rollout.Excess{}, deleted.Count() > 0
	}
	d.WaitsForOthers = true
	contents, planning := d.others().contents(cluster)
	for _, other := range contents {
		deleted = counter.Without(deleted, other)
	}
	limit := limits.Exceeded(deleted.Count(), deleted.Total)
	if limit == "" {
		return rollout.Excess{}, deleted.Count() > 0
	}
	for _, name := range planning {
		d.awaitPlan(name)
	}
	return rollout.Excess{Cause: describeDeletions{cluster, deleted, limit}, Undecided: len(planning) > 0}, true
}

// contents returns what the other Placements are known to want on a cluster, and names the Placements and Fleets that
// are still being planned. One that is broken may want anything, but that is no reason to let a deletion through.
func (o *Others) contents(cluster string) (contents []*plan.Content, planning []string) {
	for _, fleet := range o.fleets {
		if fleet.Certainty == ownership.Planning {
			planning = append(planning, fleet.Name)
		}
	}
	for i := range o.siblings {
		s := &o.siblings[i]
		if c, current := o.on(s, cluster); !current {
			planning = append(planning, s.Name)
		} else if c.selected && c.rendered != nil && c.rendered.Problem == nil {
			contents = append(contents, &c.rendered.Content)
		}
	}
	return contents, planning
}

// describeDeletions puts off naming the objects, which is done for only one cluster.
type describeDeletions struct {
	cluster string
	deleted prune.Deletions
	limit   string
}

func (d describeDeletions) String() string {
	return fmt.Sprintf("it deletes %s from %s, and %s: %s", d.deleted.Share(), d.cluster, d.limit, d.deleted.Names())
}

type describeUnknown struct{ cluster, cause string }

func (d describeUnknown) String() string {
	return fmt.Sprintf("it may delete more than pruneLimit allows, as the hub cannot tell what %s runs: %s", d.cluster, d.cause)
}

func unknownContent(cluster string, err error) rollout.Excess {
	return rollout.Excess{Cause: describeUnknown{cluster, err.Error()}}
}
