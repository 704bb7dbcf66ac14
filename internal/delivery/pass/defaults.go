package pass

import (
	"maps"
	"slices"

	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/kube/condition"
)

// ReasonInvalidDefaults is that of a Placement whose PlacementDefaults conflict, or cannot be read.
const ReasonInvalidDefaults = "InvalidDefaults"

// alignDefaults drops the PlacementDefaults that their Fleet is deleting. Only a Placement that is to be planned waits for them.
func (in *Inputs) alignDefaults(own *commits.Alignment) {
	if in.Placement == nil || in.Deleting() {
		own = in.alignment()
	}
	commits.AlignDefaults(own, in.Key.Namespace, in.Defaults)
}

// applyDefaults replaces the Placement with a copy that has its defaults. One that is blocked or being deleted keeps
// those that it had, so deleting the defaults along with it lifts no removalLimit.
func (in *Inputs) applyDefaults() {
	in.applied = in.Placement.Status.Defaults
	if in.Obstacle == nil && !in.Deleting() {
		if applied, err := plan.ResolveDefaults(in.Placement, slices.Collect(maps.Values(in.Defaults))); err != nil {
			in.Block(condition.Stalled.Because(ReasonInvalidDefaults, "%v", err))
		} else {
			in.applied = applied
		}
	}
	in.Placement = plan.WithDefaults(in.Placement, in.applied)
}

// DefaultsVersion changes whenever one of the namespace's PlacementDefaults does.
func (in *Inputs) DefaultsVersion() (version string) {
	for _, name := range slices.Sorted(maps.Keys(in.Defaults)) {
		version += string(commits.StampOf(in.Defaults[name])) + "\n"
	}
	return version
}
