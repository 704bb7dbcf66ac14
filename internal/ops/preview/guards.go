package preview

import (
	"errors"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/selection"
)

// A DeliveryWindow or PlacementDefaults whose selector has a typo guards nothing, and no status says so.

// idleGuard returns a warning for a valid object of those kinds that matches nothing, and otherwise nil.
func (f *Fleet) idleGuard(kind, name string) error {
	switch kind {
	case "PlacementDefaults":
		return f.matchesNoPlacement(f.defaultsNamed(name).Spec.Placements)
	case "DeliveryWindow":
		own := f.windowsIn(f.repository.options.Namespace).Windows
		spec := own[slices.IndexFunc(own, func(w *v1alpha1.DeliveryWindow) bool { return w.Name == name })].Spec
		if err := f.matchesNoCluster(spec.Clusters); err != nil {
			return err
		}
		return f.matchesNoPlacement(spec.Placements)
	}
	return nil
}

func (f *Fleet) matchesNoPlacement(written *metav1.LabelSelector) error {
	selector, _ := metav1.LabelSelectorAsSelector(written) // It is valid.
	known := slices.Concat(f.Placements, f.otherPlacements)
	if written == nil || len(known) == 0 || slices.ContainsFunc(known, func(p *v1alpha1.Placement) bool { return selector.Matches(labels.Set(p.Labels)) }) {
		return nil
	}
	return &plan.FieldError{Field: "spec.placements", Err: errors.New("it matches none of the Placements that are known here: check the labels")}
}

func (f *Fleet) matchesNoCluster(written v1alpha1.ClusterSelection) error {
	selector, err := selection.Compile(written, f.Sets)
	mayMatch := func(cluster *v1alpha1.SpokeCluster) bool {
		admitted, unknown := selector.Admits(cluster)
		return admitted || unknown != nil
	}
	if decidable := err == nil && len(f.Clusters) > 0; !decidable || slices.ContainsFunc(slices.Collect(maps.Values(f.Clusters)), mayMatch) {
		return nil
	}
	return &plan.FieldError{Field: "spec.clusters", Err: errors.New("it matches none of the clusters that are known here: check the names and labels")}
}
