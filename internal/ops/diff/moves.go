package diff

import "pennant.dev/pennant/api/v1alpha1"

// noteMoves says what a scheduled Placement's old copies wait for, and what a drain cannot move. Call it after findHolds.
func (p *prediction) noteMoves() {
	spec := p.placement.Spec
	if p.new == nil || spec.Scheduling == nil {
		return
	}
	choice := p.new.Choice
	for _, target := range p.new.Targets {
		name := target.Cluster.Name
		switch was := p.base.Clusters[name]; {
		case !target.Cluster.Spec.Drain || was == nil || was.Spec.Drain:
		case choice == nil:
			addRemark(&p.summary.Undetermined, "", "drained: if it runs there, it moves to another cluster. Pass --live to see", name)
		default:
			addRemark(&p.summary.Untouched, "", "drained, but no other cluster can take it, so it stays", name)
		}
	}
	if choice == nil || choice.Chosen.Len() == 0 || spec.DeletionPolicy == v1alpha1.DeletionOrphan || spec.Mode == v1alpha1.ModeObserve {
		return
	}
	reason := "it keeps running until the chosen clusters are Ready"
	if choice.Chosen.Len() < choice.Places {
		reason = "too few other clusters can take it, so it may keep running"
	}
	for name := range p.before {
		if p.after[name] == nil && p.new.Incumbents.Has(name) && !choice.Surplus.Has(name) && p.holds[name].reason == "" {
			p.holds[name] = hold{reason: reason}
		}
	}
}
