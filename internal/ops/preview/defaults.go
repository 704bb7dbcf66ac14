package preview

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/rollout"
)

// applyDefaults gives each Placement its defaults, as the hub does, or notes why it cannot.
func (f *Fleet) applyDefaults() {
	f.defaultsErrs = map[string]error{}
	for i, p := range f.Placements {
		applied, err := plan.ResolveDefaults(p, f.defaults)
		f.Placements[i], f.defaultsErrs[p.Name] = plan.WithDefaults(p, applied), err
	}
}

func (f *Fleet) defaultsNamed(name string) *v1alpha1.PlacementDefaults {
	if i := slices.IndexFunc(f.defaults, func(d *v1alpha1.PlacementDefaults) bool { return d.Name == name }); i >= 0 {
		return f.defaults[i]
	}
	return nil
}

// checkDefaults finds the faults that no schema does, whether or not a Placement uses the defaults yet.
func checkDefaults(defaults *v1alpha1.PlacementDefaults) error {
	if _, err := metav1.LabelSelectorAsSelector(defaults.Spec.Placements); err != nil {
		return &plan.FieldError{Field: "spec.placements", Err: err}
	}
	if _, err := rollout.Compile(defaults.Spec.Rollout); err != nil {
		return &locatedError{"spec.rollout.stages", err}
	}
	return nil
}
