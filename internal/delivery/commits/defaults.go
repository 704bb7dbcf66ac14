package commits

import "pennant.dev/pennant/api/v1alpha1"

const defaultsKind = "PlacementDefaults"

// AlignDefaults is AlignAll for the PlacementDefaults of one namespace.
func AlignDefaults(a *Alignment, namespace string, objects map[string]*v1alpha1.PlacementDefaults) {
	for i := range a.Fleets {
		fleet := &a.Fleets[i]
		if commit := a.commitOf(fleet); fleet.Namespace == namespace && commit != nil {
			for _, name := range commit.named(defaultsKind) {
				if objects[name] == nil { // deleted by hand, and about to come back
					a.waitFor(fleet, true)
				}
			}
		}
	}
	AlignSome(a, defaultsKind, objects)
}
