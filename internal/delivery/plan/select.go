package plan

import (
	"errors"
	"slices"
	"strings"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/expr"
)

// undetermined is an ErrUndetermined with a reason of its own.
type undetermined string

func (u undetermined) Error() string      { return string(u) }
func (undetermined) Is(target error) bool { return target == ErrUndetermined }

// Select is the part of Plan that needs no source. Its Targets have no Content.
// One with an error may or may not be selected.
func Select(input Input) (Plan, error) {
	plan, _, err := selectTargets(input)
	return plan, err
}

func selectTargets(input Input) (Plan, *spec, error) {
	grants := input.Sets.GrantsOf(input.Placement.Namespace)
	if err := grants.Check(); err != nil {
		return Plan{}, nil, err
	}
	selector, err := selection.Compile(input.Placement.Spec.Clusters, input.Sets)
	if err != nil {
		return Plan{}, nil, &FieldError{Field: "spec.clusters", Err: err}
	}
	spec, err := compileSpec(&input.Placement.Spec)
	if err != nil {
		return Plan{}, nil, err
	}
	// Sort the clusters rather than the Targets, which are large.
	byName := func(a, b *v1alpha1.SpokeCluster) int { return strings.Compare(a.Name, b.Name) }
	targets := slices.Grow([]Target(nil), len(input.Earlier.Targets))
	for _, cluster := range slices.SortedFunc(slices.Values(input.Clusters), byName) {
		_, conflict := grants.On(cluster)
		if errors.Is(conflict, ErrNotGranted) {
			continue
		}
		if selected, err := input.selects(selector, cluster); err != nil {
			targets = append(targets, Target{Cluster: cluster, Err: &FieldError{Field: "spec.clusters.where", Err: err}})
		} else if selected {
			targets = append(targets, Target{Cluster: cluster, Err: conflict})
		}
	}
	return input.schedule(targets), spec, nil
}

// selects gives an error only for a cluster that runs the Placement, or may do. Running out of time is no answer.
func (input Input) selects(selector selection.Selector, cluster *v1alpha1.SpokeCluster) (bool, error) {
	if input.Incumbents.Has(cluster.Name) {
		return selector.Keeps(cluster)
	}
	admitted, err := selector.Admits(cluster)
	if errors.Is(err, expr.ErrTooSlow) || input.Incumbents == nil && errors.Is(err, ErrUndetermined) {
		return false, err
	}
	return admitted, nil
}

func (input Input) schedule(candidates []Target) Plan {
	scheduling := input.Placement.Spec.Scheduling
	if scheduling == nil {
		return Plan{Targets: candidates}
	}
	clusters := make([]*v1alpha1.SpokeCluster, len(candidates))
	for i := range candidates {
		if clusters[i] = candidates[i].Cluster; input.Incumbents == nil && candidates[i].Err == nil {
			candidates[i].Err = &FieldError{Field: "spec.scheduling", Err: undetermined("only the hub knows which clusters are chosen")}
		}
	}
	if input.Incumbents == nil {
		return Plan{Targets: candidates}
	}
	detached := input.Incumbents.Clone()
	for _, cluster := range input.Clusters {
		detached.Delete(cluster.Name)
	}
	choice := selection.Schedule(*scheduling, input.Placement.Namespace+"/"+input.Placement.Name, clusters, input.Incumbents, detached, input.Facts)
	return Plan{Targets: slices.DeleteFunc(candidates, func(t Target) bool { return !choice.Chosen.Has(t.Cluster.Name) }), Choice: &choice}
}
