package commitstatus

import (
	"cmp"
	"fmt"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/hub/forge"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/ops/overview"
)

// desiredStatus returns the commit status of revision, the newest of a Fleet's source. It returns
// false while the hub cannot tell, as just after a start.
func desiredStatus(n *overview.Namespace, fleet *v1alpha1.Fleet, revision string) (forge.Status, bool) {
	steps := map[commits.Key]overview.Step{}
	for _, step := range n.Progress() {
		steps[commits.Key{Kind: step.Kind, Name: step.Name}] = step
	}
	result := func(state v1alpha1.CommitState, description string) (forge.Status, bool) {
		return forge.Status{Revision: revision, State: state, Description: description}, true
	}
	switch sync := steps[commits.Key{Kind: "Fleet", Name: fleet.Name}]; {
	case revision == "" || sync.Phase == condition.Unknown:
		return forge.Status{}, false
	case sync.Hopeless():
		return result(v1alpha1.CommitFailure, sync.Message)
	case sync.Phase != condition.Ready:
		return result(v1alpha1.CommitPending, sync.Message)
	}

	var sum totals
	for i := range n.Placements {
		placement := &n.Placements[i]
		if !isAffected(placement, fleet) {
			continue
		}
		step := steps[commits.Key{Kind: "Placement", Name: placement.Name}]
		if step.Hopeless() {
			return result(v1alpha1.CommitFailure, placement.Name+": "+step.Message)
		}
		sum.add(placement, step, revision)
	}
	if sum.unfinished {
		return result(v1alpha1.CommitPending, sum.String())
	}
	return result(v1alpha1.CommitSuccess, sum.String())
}

// isAffected reports whether a commit of the Fleet's source is meant to reach the Placement's clusters.
func isAffected(placement *v1alpha1.Placement, fleet *v1alpha1.Fleet) bool {
	owner, _ := commits.OwnerOf(placement)
	ref := placement.Spec.SourceRef
	return !placement.Spec.Suspend && (owner.UID == fleet.UID || (ref != nil && *ref == fleet.Spec.SourceRef))
}

// totals counts a cluster once for each Placement that selects it.
type totals struct {
	placements, selected, ready, offline int32
	unfinished                           bool
	// blocker is the first thing that someone may have to act on.
	blocker string
}

func (t *totals) add(placement *v1alpha1.Placement, step overview.Step, revision string) {
	status := placement.Status
	t.placements++
	t.selected += status.Clusters.Selected
	t.unfinished = t.unfinished || step.Phase != condition.Ready
	if status.LastFleetRevision != revision && status.LastAttemptedRevision != revision {
		return // its counts are about an older commit
	}
	t.ready += status.Clusters.Ready
	t.offline += status.Clusters.Unknown
	if status.PendingApproval != nil {
		t.blocker = cmp.Or(t.blocker, placement.Name+" awaits approval")
	} else if status.Clusters.Failed > 0 {
		t.blocker = cmp.Or(t.blocker, fmt.Sprintf("%s is failing on %d", placement.Name, status.Clusters.Failed))
	} else if status.Window != nil {
		t.blocker = cmp.Or(t.blocker, placement.Name+" waits for a DeliveryWindow")
	}
}

func (t *totals) String() string {
	if t.placements == 0 {
		return "Synced; there is no Placement to roll out"
	}
	description := fmt.Sprintf("Ready on %d of %d", t.ready, t.selected)
	if t.placements > 1 {
		description += " across " + text.Count(t.placements, "Placement")
	}
	if t.offline > 0 {
		description += fmt.Sprintf("; %d offline", t.offline)
	}
	if t.blocker != "" {
		description += "; " + t.blocker
	}
	return description
}
