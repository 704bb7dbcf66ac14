package commits

import (
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
)

const kindWindow = "DeliveryWindow"

// AlignWindows checks the DeliveryWindows of one namespace, by name, and removes from the map those that their Fleet is
// deleting. It also waits for a Fleet that has windows, and has fetched a commit that it has yet to pin: a Placement
// that is not its own may be planned from that commit already. planned is the commit that this one is planned from.
func (a *Alignment) AlignWindows(namespace string, windows map[string]*v1alpha1.DeliveryWindow, planned *Commit, latest Latest) {
	AlignSome(a, kindWindow, windows)
	for i := range a.Fleets {
		fleet := &a.Fleets[i]
		commit := a.commitOf(fleet)
		if fleet.Namespace != namespace || commit == nil || len(commit.named(kindWindow)) == 0 {
			continue
		}
		deletedByHand := slices.ContainsFunc(commit.named(kindWindow), func(name string) bool { return windows[name] == nil })
		syncing := commit != planned && slices.Contains(a.Lagging(namespace, latest), Lag{Fleet: fleet.Name})
		if deletedByHand || syncing {
			a.waitFor(fleet, true)
		}
		// This holds for a Fleet that is handing over too: no event tells a tenant of a pin that changes nothing of theirs.
		a.FleetWriting = a.FleetWriting || syncing
	}
}
