package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/decode"
)

// ResolveDefaults returns what the PlacementDefaults of its namespace give a Placement, or nil if that is nothing. It
// fails if two give the same field, or if one cannot be read and so may hold a limit. The result shares their memory.
func ResolveDefaults(p *v1alpha1.Placement, all []*v1alpha1.PlacementDefaults) (*v1alpha1.AppliedDefaults, error) {
	if len(all) == 0 {
		return nil, nil
	}
	applied, givenBy := &v1alpha1.AppliedDefaults{}, map[string]string{}
	for _, defaults := range slices.SortedFunc(slices.Values(all), func(a, b *v1alpha1.PlacementDefaults) int { return strings.Compare(a.Name, b.Name) }) {
		if err := decode.Problem(defaults); err != nil {
			return nil, fmt.Errorf("PlacementDefaults %s: %w", defaults.Name, err)
		}
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(defaults.Spec.Placements, &metav1.LabelSelector{}))
		if err != nil {
			return nil, fmt.Errorf("PlacementDefaults %s: spec.placements: %w", defaults.Name, err)
		}
		if !selector.Matches(labels.Set(p.Labels)) {
			continue
		}
		given := fillIn(applied, &p.Spec, &defaults.Spec)
		for _, field := range given {
			if first := givenBy[field]; first != "" {
				return nil, fmt.Errorf("the PlacementDefaults %s and %s both give it spec.%s: remove that from one, narrow its spec.placements, or set the field in the Placement",
					first, defaults.Name, field)
			}
			givenBy[field] = defaults.Name
		}
		if len(given) > 0 {
			applied.From = append(applied.From, defaults.Name)
		}
	}
	if len(applied.From) == 0 {
		return nil, nil
	}
	return applied, nil
}

// fillIn copies the defaults of the fields that a spec leaves out, and names those fields.
func fillIn(applied *v1alpha1.AppliedDefaults, own *v1alpha1.PlacementSpec, defaults *v1alpha1.PlacementDefaultsSpec) (fields []string) {
	if own.Rollout == nil && defaults.Rollout != nil {
		applied.Rollout, fields = defaults.Rollout, append(fields, "rollout")
	}
	if own.PruneLimit == nil && defaults.PruneLimit != nil {
		applied.PruneLimit, fields = defaults.PruneLimit, append(fields, "pruneLimit")
	}
	if own.RemovalLimit == nil && defaults.RemovalLimit != nil {
		applied.RemovalLimit, fields = defaults.RemovalLimit, append(fields, "removalLimit")
	}
	if own.HealthChecks == nil && len(defaults.HealthChecks) > 0 {
		applied.HealthChecks, fields = defaults.HealthChecks, append(fields, "healthChecks")
	}
	return fields
}

// WithDefaults returns a Placement with defaults filled in. The result shares the memory of both
// arguments, and its spec must never be written to the hub.
func WithDefaults(p *v1alpha1.Placement, applied *v1alpha1.AppliedDefaults) *v1alpha1.Placement {
	if applied == nil {
		return p
	}
	resolved := *p
	spec := &resolved.Spec
	spec.Rollout = cmp.Or(spec.Rollout, applied.Rollout)
	spec.PruneLimit = cmp.Or(spec.PruneLimit, applied.PruneLimit)
	spec.RemovalLimit = cmp.Or(spec.RemovalLimit, applied.RemovalLimit)
	if spec.HealthChecks == nil {
		spec.HealthChecks = applied.HealthChecks
	}
	return &resolved
}

// InForce returns a Placement that was read from the hub, with the defaults that the hub last resolved for it.
func InForce(p *v1alpha1.Placement) *v1alpha1.Placement { return WithDefaults(p, p.Status.Defaults) }
