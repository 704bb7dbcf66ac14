package diff

import (
	"fmt"

	"pennant.dev/pennant/internal/delivery/rollout"
)

// warnOfWaitingChange warns where the clusters do not run the base, as the hub holds an earlier change. The merge may
// let that change go ahead, or replace it, and neither shows in a comparison with the base.
func (p *prediction) warnOfWaitingChange() {
	live, _ := p.head.OnHub(p.placement.Name)
	if live == nil {
		return
	}
	var freed []string
	for _, verdict := range live.Status.Verdicts {
		if verdict.Reason != rollout.ReasonWaitingForWindow {
			continue
		}
		for _, name := range verdict.Clusters {
			if cluster := p.head.Clusters[name]; cluster != nil && (p.windows == nil || p.windows.On(cluster, false).Closure == nil) {
				freed = append(freed, name)
			}
		}
	}
	changes := p.changingClusters().Len()+len(p.summary.Held) > 0
	switch {
	case len(freed) > 0:
		p.Warnings = append(p.Warnings, fmt.Sprintf("Placement %s has a change that waits for a DeliveryWindow, and the merge lets it go ahead on %s: see pennant diff --running %[1]s",
			live.Name, listNames(freed, "cluster")))
	case changes && (live.Status.Window != nil || live.Status.PendingApproval != nil):
		p.Warnings = append(p.Warnings, fmt.Sprintf("Placement %s has an earlier change that still waits. This compares with that change, so on the clusters "+
			"that lack it, other objects change, and pruneLimit counts otherwise: see pennant diff --running %[1]s", live.Name))
	}
}
