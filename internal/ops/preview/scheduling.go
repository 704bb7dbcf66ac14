package preview

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// schedulingFacts returns them for each scheduled Placement, as the hub last had them. It predicts no new failover.
func schedulingFacts(placements []v1alpha1.Placement, bundles []v1alpha1.Bundle) map[string]selection.Facts {
	facts := map[string]selection.Facts{}
	for i := range placements {
		if p := &placements[i]; p.Spec.Scheduling != nil {
			facts[p.Name] = selection.Facts{Lost: sets.New(p.Status.FailedOver...), Health: map[string]selection.CopyHealth{}}
		}
	}
	for i := range bundles {
		b := &bundles[i]
		if health := facts[b.Spec.Placement].Health; health != nil {
			p := &placements[slices.IndexFunc(placements, func(p v1alpha1.Placement) bool { return p.Name == b.Spec.Placement })]
			statement, _ := bundle.Peek(b.Spec.Envelope)
			// The Bundle of an offline cluster has no report.
			health[b.Spec.Cluster] = pass.DescribeBundle(p, b, &statement, time.Now()).CopyHealth(true)
		}
	}
	return facts
}

// factsFor returns those of a Placement, whose spec may be newer than the hub's.
func (h *Hub) factsFor(placement *v1alpha1.Placement) selection.Facts {
	if h == nil || placement.Spec.Scheduling == nil {
		return selection.Facts{}
	}
	facts := h.facts[placement.Name]
	if placement.Spec.Scheduling.FailoverAfter == nil {
		facts.Lost = nil
	}
	return facts
}
