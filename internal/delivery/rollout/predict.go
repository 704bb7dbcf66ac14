package rollout

import (
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
)

// These methods say to which clusters a request would give other content, by the rules of Decide. They need Previous,
// and take it to be up to date. A cluster counts even if it gets the content only once it is connected, or has its turn.

// undecided returns the stored rollout, before any decision.
func (p Placement) undecided() progress {
	status := asDecided(p.Previous).DeepCopy()
	selected := slices.DeleteFunc(slices.Clone(p.Clusters), func(c Cluster) bool { return !c.Selected || p.Deleting })
	return progress{Placement: p, Decision: &Decision{Rollout: status}, selected: selected, status: status}
}

// free reports whether the rollout will deliver to a cluster when its stage is open.
func (r progress) free(c Cluster) bool {
	target, _ := r.Target(c.Name)
	return r.due(c) && !c.Held && target.Cluster == ""
}

// WouldRollBack returns the clusters that a rollback would reach, or false if the hub would decline it.
func (p Placement) WouldRollBack(target v1alpha1.RollbackTarget) (clusters []string, taken bool) {
	r := p.undecided()
	r.RollbackRequest, r.status.HandledRollback = RollbackRequest(r.status.PlanDigest, target, p.Now), ""
	if r.takeRollbackRequest(); r.Requested == nil {
		return nil, false
	}
	r.rollBack(p, r.selected)
	return slices.DeleteFunc(r.RollBack, func(name string) bool { // These follow an earlier request.
		own, _ := r.Target(name)
		return own.Cluster != target.Cluster || own.Release != target.Release
	}), true
}

// WouldRetry returns the clusters that get the change after a retry, and would not without one.
func (p Placement) WouldRetry() (clusters []string) {
	r := p.undecided()
	p.Attempt += " again"
	for _, c := range r.selected {
		if p.needsDelivery(c) && (r.stopped() || !r.free(c)) {
			clusters = append(clusters, c.Name)
		}
	}
	return clusters
}

// WouldSkip returns the clusters that wait for the change in the stages after one, up to the next approval.
func (p Placement) WouldSkip(stage string) []string {
	r := p.undecided()
	if first := p.stageIndex(stage); first >= 0 {
		return r.untilNextGate(first+1, r.free)
	}
	return nil
}

// WouldApprove returns the clusters that wait for the change in a stage and in those after it, up to the next approval.
// That includes held ones, as the approval still holds after a retry.
func (p Placement) WouldApprove(gate v1alpha1.PendingApproval) []string {
	p.Approved = append(slices.Clip(p.Approved), gate)
	if gate.Gate == v1alpha1.GatePrune {
		return p.wouldPrune()
	}
	if first := p.stageIndex(gate.Gate); first >= 0 {
		return p.undecided().untilNextGate(first, p.needsDelivery)
	}
	return nil
}

func (p Placement) stageIndex(name string) int {
	if p.Strategy == nil {
		return -1
	}
	return slices.IndexFunc(p.Strategy.Stages, func(s Stage) bool { return s.Name == name })
}

// untilNextGate returns the clusters that wait, from one stage up to the first that would ask for an approval.
func (r progress) untilNextGate(first int, waits func(Cluster) bool) (clusters []string) {
	for i := first; i < len(r.Strategy.Stages); i++ {
		stage := r.Strategy.Stages[i]
		approved := slices.ContainsFunc(r.status.Stages, func(s v1alpha1.StageStatus) bool {
			return s.Name == stage.Name && slices.Contains(r.Approved, v1alpha1.PendingApproval{Gate: s.Name, PlanDigest: s.PlanDigest})
		})
		for _, c := range r.selected {
			if c.Stage != i || !waits(c) {
				continue
			}
			if stage.Manual && !approved {
				return clusters
			}
			clusters = append(clusters, c.Name)
		}
	}
	return clusters
}
