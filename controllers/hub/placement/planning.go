package placement

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/bundle"
	"pennant.dev/pennant/internal/commits"
	"pennant.dev/pennant/internal/condition"
	"pennant.dev/pennant/internal/plan"
	"pennant.dev/pennant/internal/publish"
	"pennant.dev/pennant/internal/rollout"
	"pennant.dev/pennant/sources"
)

// planned is a plan and the versions of what it was made from. Most passes are
// woken by an agent's report, and reuse it.
type planned struct {
	placement string
	snapshot  *sources.Snapshot
	clusters  map[string]clusterVersion
	targets   map[string]*target
}

type clusterVersion struct {
	cluster, identity string
	incumbent         bool
}

// target is what one selected cluster should run.
type target struct {
	content    plan.Content
	contentID  string
	unrendered *rollout.Problem
}

// plan sets the pass's targets, or its obstacle. An error asks for a retry.
func (p *pass) plan(ctx context.Context) error {
	if p.snapshot == nil {
		return nil
	}
	next := &planned{
		placement: fmt.Sprint(p.placement.UID, p.placement.Generation),
		snapshot:  p.snapshot,
		clusters:  make(map[string]clusterVersion, len(p.clusters)),
		targets:   map[string]*target{},
	}
	if ref := p.placement.Spec.Clusters.ClusterSetRef; ref != nil && p.sets[ref.Name] != nil {
		next.placement += string(commits.StampOf(p.sets[ref.Name]))
	}
	incumbents := sets.New[string]()
	for name, signed := range p.envelopes {
		if action := signed.statement.Action; action != bundle.Withdraw && action != bundle.Orphan {
			incumbents.Insert(name)
		}
	}
	for name, cluster := range p.clusters {
		version := clusterVersion{cluster: cluster.ResourceVersion, incumbent: incumbents.Has(name)}
		if identity := p.identities[name]; identity != nil {
			version.identity = identity.ResourceVersion
		}
		next.clusters[name] = version
	}
	if last := p.planned; last != nil && last.placement == next.placement && last.snapshot == next.snapshot && maps.Equal(last.clusters, next.clusters) {
		p.targets = last.targets
		return nil
	}

	result, err := p.Planner.Plan(ctx, plan.Input{
		Placement: p.placement, Clusters: slices.Collect(maps.Values(p.clusters)), Sets: p.sets, Incumbents: incumbents, Source: p.snapshot,
	})
	if err != nil {
		p.block(condition.Stalled.Because("InvalidPlacement", "%v", err))
		return ctx.Err()
	}
	var transient error
	for _, t := range result.Targets {
		next.targets[t.Cluster.Name] = p.newTarget(t)
		if errors.Is(t.Err, plan.ErrTransient) {
			transient = t.Err
		}
	}
	if p.targets = next.targets; transient == nil {
		p.planned = next
	}
	return transient
}

func (p *pass) newTarget(t plan.Target) *target {
	var keys v1alpha1.SpokeIdentitySpec
	if identity := p.identities[t.Cluster.Name]; identity != nil {
		keys = identity.Spec
	}
	made, err := &target{content: t.Content}, t.Err
	if err == nil {
		made.contentID, err = publish.ContentID(p.ContentKey, t.Content, keys)
	}
	if errors.Is(err, plan.ErrEmpty) {
		made.unrendered = &rollout.Problem{Reason: "EmptyTemplate", Message: err.Error()}
	} else if err != nil {
		made.unrendered = &rollout.Problem{Reason: "RenderFailed", Message: err.Error()}
	}
	return made
}
