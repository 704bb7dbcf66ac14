package commits

import (
	"slices"
	"strings"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/sources"
)

// ReasonHandingOver is that of a Fleet which keeps a dropped object, as another Fleet may want it.
const ReasonHandingOver = "HandingOver"

// Lag is a Fleet that has not pinned the newest commit of its source. That commit may want anything, so the
// Fleets and Placements of its namespace must not prune.
type Lag struct {
	Fleet string
	// Stuck is true if it will not catch up by itself, as when the commit is refused.
	Stuck bool
}

// Latest returns the newest snapshot of a source in one namespace, or nil.
type Latest func(v1alpha1.SourceReference) *sources.Snapshot

// Lagging returns the Fleets of a namespace that are behind, by name.
func (a *Alignment) Lagging(namespace string, latest Latest) (lags []Lag) {
	for i := range a.Fleets {
		fleet := &a.Fleets[i]
		if fleet.Namespace != namespace || fleet.DeletionTimestamp != nil {
			continue
		}
		commit := a.commitOf(fleet)
		if commit != nil && commit.FleetGeneration == fleet.Generation && commit.Snapshot == latest(fleet.Spec.SourceRef) {
			continue
		}
		state, _ := condition.Read(fleet.Status.Conditions, fleet.Generation)
		healthy := state.Phase == condition.Ready || state.Reason == ReasonHandingOver || len(fleet.Status.Conditions) == 0
		lags = append(lags, Lag{Fleet: fleet.Name, Stuck: !healthy || commit != nil && commit.Superseded})
	}
	slices.SortFunc(lags, func(a, b Lag) int { return strings.Compare(a.Fleet, b.Fleet) })
	return lags
}

// Complete reports whether a pass has read every Fleet and Placement that the commits in force
// have for a namespace. If not, its cache is behind, or someone has deleted one by hand.
func (a *Alignment) Complete(namespace string, hasPlacement func(name string) bool) bool {
	for name, commit := range a.Pinned {
		if name.Namespace != namespace {
			continue
		}
		hasFleet := func(name string) bool {
			return slices.ContainsFunc(a.Fleets, func(fleet v1alpha1.Fleet) bool {
				return fleet.Namespace == namespace && fleet.Name == name && StampOf(&fleet) == commit.Stamps[Key{Kind: "Fleet", Name: name}]
			})
		}
		for kind, has := range map[string]func(string) bool{"Placement": hasPlacement, "Fleet": hasFleet} {
			// A name with a slash is in a tenant's namespace.
			if slices.ContainsFunc(commit.named(kind), func(name string) bool { return !strings.Contains(name, "/") && !has(name) }) {
				return false
			}
		}
	}
	return true
}

// Fate is what a Fleet does with an object that its commit has dropped.
type Fate int

const (
	// Undecided waits a moment for another Fleet to catch up. Nothing is planned from the object meanwhile.
	Undecided Fate = iota
	// Kept stays in force, as it may have moved to a Fleet that is stuck.
	Kept
	// Deleted is wanted by no Fleet.
	Deleted
)

// FateOf decides whether a Fleet may delete the objects that it has dropped, and returns the Fleet that they
// wait for, if any. A Fleet at its newest commit has already taken over what it wants, so only those that lag
// matter.
func FateOf(fleet string, dropped []Key, lags []Lag) (fate Fate, awaited string) {
	fate = Deleted
	for _, lag := range lags {
		switch {
		case lag.Fleet == fleet || slices.Contains(dropped, Key{Kind: "Fleet", Name: lag.Fleet}):
		case lag.Stuck:
			return Kept, lag.Fleet
		default:
			fate, awaited = Undecided, lag.Fleet
		}
	}
	return fate, awaited
}
