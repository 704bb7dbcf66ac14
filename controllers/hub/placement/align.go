package placement

import (
	"pennant.dev/pennant/internal/commits"
	"pennant.dev/pennant/internal/condition"
)

// align makes sure that the Placement and the clusters are as their Fleets'
// pinned commits have them, and blocks the pass if not.
func (in *inputs) align(a *commits.Alignment) {
	in.commit = a.Object("Placement", in.placement)
	if !in.deleting() { // a deletion needs no template and no labels
		commits.AlignAll(a, "SpokeCluster", in.clusters)
		commits.AlignAll(a, "ClusterSet", in.sets)
	}
	in.behindGit, in.unsettled = a.BehindGit, a.Unsettled
	if a.Awaited != "" {
		in.block(condition.Unknown.Because("WaitingForFleet", "Nothing is signed until Fleet %s has been synced", a.Awaited))
	}
}
