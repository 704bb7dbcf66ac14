package diff

import (
	"slices"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
)

// noteWindow adds a remark if DeliveryWindows would hold a cluster's change, were it merged now, and reports whether so.
func (p *prediction) noteWindow(cluster string, orphan bool) bool {
	if p.windows == nil || orphan {
		return false
	}
	closure := p.windows.On(p.head.Clusters[cluster], false).Closure
	switch {
	case closure == nil:
		return false
	case p.head.OnlyTheHubKnows(closure.Err):
		addRemark(&p.summary.Undetermined, "", "a DeliveryWindow may hold it: "+closure.Err.Error(), cluster)
		return false
	}
	addRemark(&p.summary.Held, v1alpha1.GateWindow, closure.Message, cluster)
	setOpening(p.summary.Held, closure.Message, closure.Opens)
	return true
}

// setOpening gives the Remark with that reason the time at which its windows open, unless that is zero.
func setOpening(remarks []Remark, reason string, opens time.Time) {
	if i := slices.IndexFunc(remarks, func(r Remark) bool { return r.Reason == reason }); i >= 0 {
		remarks[i].OpensAt = opens.UTC()
	}
}

// noteOpenings gives the remarks on a Placement's waiting clusters the openings that the hub has published.
func noteOpenings(summary *Placement, status *v1alpha1.PlacementStatus) {
	for _, verdict := range status.Verdicts {
		if verdict.OpensAt != nil {
			setOpening(summary.Held, verdict.Message, verdict.OpensAt.Time)
		}
	}
}
