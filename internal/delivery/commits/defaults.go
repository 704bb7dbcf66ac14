package commits

import "pennant.dev/pennant/api/v1alpha1"

const defaultsKind = "PlacementDefaults"

// findDefaults names a commit's PlacementDefaults, so that no pass has to search all its objects for them.
func findDefaults(stamps map[Key]Stamp) (names []string) {
	for key := range stamps {
		if key.Kind == defaultsKind {
			names = append(names, key.Name)
		}
	}
	return names
}

// AlignDefaults is AlignAll for the PlacementDefaults of one namespace.
func AlignDefaults(a *Alignment, namespace string, objects map[string]*v1alpha1.PlacementDefaults) {
	for i := range a.Fleets {
		fleet := &a.Fleets[i]
		if commit := a.commitOf(fleet); fleet.Namespace == namespace && commit != nil {
			for _, name := range commit.defaults {
				if objects[name] == nil { // deleted by hand, and about to come back
					a.waitFor(fleet, true)
				}
			}
		}
	}
	AlignSome(a, defaultsKind, objects)
}
