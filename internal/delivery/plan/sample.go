package plan

import (
	"context"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/manifest"
)

// Sample renders a Placement for a cluster that has only a name, for a preview that knows of no cluster. If only an
// expression in the objects fails, the Content still has the objects without expressions.
func (p *Planner) Sample(ctx context.Context, input Input) (_ Content, warnings []string, _ error) {
	cluster, grant := &v1alpha1.SpokeCluster{}, selection.DefaultSet()
	cluster.Name, grant.Spec.Grants[0].Namespace = "any-cluster", input.Placement.Namespace
	input.Clusters, input.Sets, input.Placement = []*v1alpha1.SpokeCluster{cluster}, selection.Sets{grant.Name: grant}, input.Placement.DeepCopy()
	input.Placement.Spec.Clusters, input.Placement.Spec.Scheduling = v1alpha1.ClusterSelection{All: true}, nil
	plan, run, err := p.plan(ctx, input)
	if err != nil {
		return Content{}, nil, err
	}
	target := plan.Targets[0]
	for _, result := range run.builds { // There is at most one.
		if build := result.build; target.Err != nil && result.err == nil {
			target.Content = Content{Shared: build.Shared(), build: build, positions: build.Positions()}
		}
	}
	return target.Content, plan.Warnings, target.Err
}

// Origins returns where each object of Shared and of Own is written, or else what made it.
func (c Content) Origins() (shared, own []manifest.Place) {
	if c.build == nil {
		return nil, nil
	}
	for i := range len(c.Shared.Objects) + len(c.positions) {
		var place manifest.Place
		if place.File, place.Line = c.build.Origin(i); len(own) < len(c.positions) && c.positions[len(own)] == i {
			own = append(own, place)
		} else {
			shared = append(shared, place)
		}
	}
	return shared, own
}
