package overview

import (
	"fmt"
	"slices"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/kube/condition"
)

// verdicts are what the hub has published about a Placement's clusters that are not ready.
type verdicts struct {
	placement *v1alpha1.Placement
	byCluster map[string]rollout.Problem
	// missing is how many clusters the hub counts as not ready, and does not name.
	missing int
}

// verdictsOf reads status.verdicts. A hub of the first release writes none, but a sample in status.problems.
func verdictsOf(placement *v1alpha1.Placement) verdicts {
	status := &placement.Status
	v := verdicts{placement: placement, byCluster: map[string]rollout.Problem{}}
	for _, verdict := range status.Verdicts {
		for _, cluster := range verdict.Clusters {
			v.byCluster[cluster] = rollout.Problem{Reason: verdict.Reason, Message: verdict.Message}
		}
	}
	if len(status.Verdicts) == 0 {
		for _, problem := range status.Problems {
			v.byCluster[problem.Cluster] = rollout.Problem{Reason: problem.Reason, Message: problem.Message}
		}
	}
	v.missing = int(status.Clusters.Selected - status.Clusters.Ready)
	for _, verdict := range v.byCluster {
		if verdict.Reason != rollout.ReasonWithdrawing { // The counts leave out such a cluster.
			v.missing--
		}
	}
	return v
}

// on returns the verdict on a cluster, if there is one. b may be nil.
func (v verdicts) on(cluster string, b *v1alpha1.Bundle) (_ rollout.Problem, named bool) {
	verdict, named := v.byCluster[cluster]
	switch {
	case !named || verdict.Message != "":
	case b != nil:
		verdict.Message = reportOf(b).Message
	default: // The message is in a Bundle that has not been read. The Placement's sample may have it too.
		verdict.Message = "Its Bundle, which says why, has not been read"
		for _, problem := range v.placement.Status.Problems {
			if problem.Cluster == cluster {
				verdict.Message = problem.Message
			}
		}
	}
	return verdict, named
}

// unnamed returns the state of a cluster that has no verdict. It is ready only if its Bundle says so too, and the
// Placement's status is current and accounts for every cluster. b may be nil.
func (v verdicts) unnamed(b *v1alpha1.Bundle) rollout.Problem {
	overall, current := condition.Read(v.placement.Status.Conditions, v.placement.Generation)
	reported := reportOf(b)
	switch {
	case b == nil && current && overall.Phase != condition.Ready:
		return rollout.Problem{Reason: overall.Reason, Message: reported.Message + ". " + overall.Message}
	case reported.Phase != condition.Ready:
	case !current:
		return rollout.Problem{Reason: v1alpha1.ReasonProgressing, Message: "Waiting for the hub. At its last content: " + reported.Message}
	case v.missing > 0:
		return rollout.Problem{Reason: ReasonUnconfirmed, Message: fmt.Sprintf(
			"It may be among %d that the hub counts as not ready, and does not name. At its last content: %s", v.missing, reported.Message)}
	}
	return rollout.Problem{Reason: reported.Reason, Message: reported.Message}
}

// reportOf returns what the agent says of a Bundle as it is signed now. b may be nil.
func reportOf(b *v1alpha1.Bundle) condition.State {
	if b == nil {
		return condition.Reconciling.Because(v1alpha1.ReasonProgressing, "Nothing has been signed for it yet")
	}
	state, current := condition.Read(b.Status.Conditions, b.Generation)
	if !current && state.Phase != condition.Unknown {
		return condition.Reconciling.Because(v1alpha1.ReasonProgressing, "Waiting for the agent")
	}
	return state
}

// openingOf returns when a cluster's DeliveryWindows next open, or zero.
func openingOf(placement *v1alpha1.Placement, cluster string) time.Time {
	for _, verdict := range placement.Status.Verdicts {
		if _, named := slices.BinarySearch(verdict.Clusters, cluster); named && verdict.OpensAt != nil {
			return verdict.OpensAt.UTC()
		}
	}
	return time.Time{}
}
