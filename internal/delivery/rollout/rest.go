package rollout

import (
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
)

// Between changes a rollout is at rest: clusters come and go and report their health, and there is nothing to decide. A
// caller may then leave the Healthy clusters out of a Placement and only count them, in AtRest, so that one cluster's
// report costs the same in a fleet of any size. It may do so while all of these hold:
//
//   - the last Decision with all clusters is Finished, and is the one recorded;
//   - nothing of the Placement has changed since but its clusters, and each of those has the SameTask;
//   - it is Calm.

// Healthy reports whether a cluster needs nothing, and adds only to the counts. Time alone does not end that.
func (c Cluster) Healthy() bool {
	if !c.Selected || !c.Attached || !c.active() || !c.Ready() || !c.accepted() || c.Revoked || c.NeedsAmending {
		return false
	}
	i := c.Issued
	return i.Accepted && i.proven() && !i.NeedsResign && i.History.Rejected == "" && !i.Report.Keeps && !c.drifted()
}

// Finished reports whether a decision leaves no change under way, and no question open. The stages of a Complete
// rollout start afresh when a cluster comes or goes, and follow the clusters' health until they have passed again.
func (d Decision) Finished() bool {
	open := func(stage v1alpha1.StageStatus) bool { return stage.Phase != v1alpha1.StagePassed }
	return d.Rollout != nil && d.Rollout.Phase == v1alpha1.RolloutComplete && len(d.Rollout.Rollbacks) == 0 && !slices.ContainsFunc(d.Rollout.Stages, open) &&
		d.Approval == nil && d.Window == nil && d.pruneHold == nil && d.Requested == nil
}

// SameTask reports whether two views of a cluster agree on what it is to run and on what it has been given.
func (c Cluster) SameTask(other Cluster) bool {
	a, b := c.Issued, other.Issued
	return c.Selected == other.Selected && c.ContentID == other.ContentID && c.Stage == other.Stage &&
		c.Attached == other.Attached && c.Joined == other.Joined && c.Suspended == other.Suspended &&
		(a == b || a != nil && b != nil && a.Sequence == b.Sequence && a.ContentID == b.ContentID && a.History == b.History &&
			a.Accepted == b.Accepted && a.AgentAhead == b.AgentAhead)
}

// Calm reports whether nothing can be signed for any of the listed clusters.
func (p Placement) Calm() bool {
	return !p.Frozen && !p.Deleting && !p.Gone && !p.Held && p.Schedule == nil && !slices.ContainsFunc(p.Clusters, func(c Cluster) bool {
		awaitsContent := p.needsDelivery(c) && c.Joined && (c.Connected || p.Strategy == nil)
		return awaitsContent || nextStep(p, c) != keep || c.NeedsAmending || c.ChecksDiffer && c.Issued.Unproven != nil
	})
}

// rest is rollOut for a Placement with AtRest.
func (d *Decision) rest(p Placement, selected []Cluster) {
	r := progress{Placement: p, Decision: d, selected: selected, status: p.Previous.DeepCopy()}
	d.Rollout, r.status.Settled = r.status, r.settled()
}

// countResting adds the clusters of AtRest to a Placement's counts, and to those of its stages.
func (p Placement) countResting(all *v1alpha1.ClusterCounts, byStage map[string]*v1alpha1.ClusterCounts) {
	add := func(counts *v1alpha1.ClusterCounts, n int32) {
		counts.Selected, counts.Updated, counts.Ready = counts.Selected+n, counts.Updated+n, counts.Ready+n
	}
	for stage, n := range p.AtRest {
		if add(all, n); len(byStage) > 0 && byStage[p.Strategy.Stages[stage].Name] != nil {
			add(byStage[p.Strategy.Stages[stage].Name], n)
		}
	}
}
