package pass

import (
	"cmp"
	"encoding/json"
	"iter"
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/history"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/sources"
)

// maxSpecBytes is the largest spec that a Release keeps.
const maxSpecBytes = 256 << 10

// Releases gives what clusters were to run in a Placement's Releases. Its answers do not change within a pass.
type Releases interface {
	// Content returns the history.ShortID of a cluster's content. ran is true if the cluster has run it, and
	// complete if the Release passed all its stages.
	Content(release int64, cluster string) (id string, ran, complete bool, _ error)
	// Render renders that very content again.
	Render(release int64, cluster string) (_ *Rendered, revision string, _ error)
}

// earlierContent implements rollout.Releases.
type earlierContent struct{ *Inputs }

func (e earlierContent) Has(release int64, cluster string) (bool, error) {
	id, ran, complete, err := e.Releases.Content(release, cluster)
	if err != nil {
		return false, err
	}
	b := e.Bundles[cluster]
	// The hub rebuilds lost layers only for git's content, so this content is signed again instead.
	state, current := condition.Read(b.Status.Conditions, b.Generation)
	lost := current && state.Reason == v1alpha1.ReasonLayerMissing
	if history.ShortID(b.Statement.ContentID) == id {
		return !lost, nil
	}
	return false, rollout.CheckReturn(ran, complete, e.needsApproval(cluster))
}

// Ran also goes by the Bundle, as the Releases learn of a run only some seconds later.
func (e earlierContent) Ran(release int64, cluster string) bool {
	id, ran, _, err := e.Releases.Content(release, cluster)
	return err == nil && (ran || history.ShortID(e.Bundles[cluster].Statement.ContentID) == id || e.fallsBackTo(release, cluster))
}

func (in *Inputs) needsApproval(cluster string) bool {
	spoke := in.Clusters[cluster]
	return in.strategy != nil && spoke != nil && in.strategy.Stages[in.strategy.StageOf(spoke.Labels)].Manual
}

func (e earlierContent) Load(release int64, cluster string) error {
	if e.fallsBackTo(release, cluster) {
		return nil
	}
	_, _, err := e.Releases.Render(release, cluster)
	return err
}

// fallsBackTo reports whether a cluster's fallback is its content of a Release, and has not been tried. That needs no
// source, so it works while git is down.
func (in *Inputs) fallsBackTo(release int64, cluster string) bool {
	b := in.Bundles[cluster]
	id, _, _, err := in.Releases.Content(release, cluster)
	fallback, _ := bundle.Peek(fallbackOn(b.Bundle, b.Statement.History.Fallback))
	return err == nil && history.ShortID(fallback.ContentID) == id && b.Statement.ContentID != fallback.ContentID
}

// Observe returns what the pass has to add to the Placement's history. rollout is that of its new status. The result
// must go to the Recorder that got the Memo's earlier ones.
func (p *Pass) Observe(rollout *v1alpha1.RolloutStatus, actions []v1alpha1.Action) history.Observation {
	seen := history.Observation{Now: p.Now, Actions: actions, HasBundle: func(cluster string) bool {
		// If a cluster has lost its Bundle, only the history tells pruneLimit what it runs.
		return p.Bundles[cluster] != nil || p.PruneLimits().Set() && p.plan.Clusters[cluster] != nil
	}}
	seen.Runs = p.runsOf(maps.Keys(p.Bundles))
	if seen.NewRuns = seen.Runs; p.memo.unobserved != nil {
		seen.NewRuns = p.runsOf(maps.Keys(p.memo.unobserved))
	}
	unchanged := sameMap(p.memo.observed, p.plan.Clusters)
	p.memo.unobserved, p.memo.observed = sets.New[string](), p.plan.Clusters
	if p.plan.Clusters == nil || p.Obstacle != nil {
		return seen
	}
	seen.Plan = &history.Plan{Source: p.Snapshot, Spec: p.releaseSpec, Unchanged: unchanged}
	seen.Plan.Content = func(yield func(string, string) bool) {
		for name, rendered := range p.plan.Clusters {
			if !yield(name, history.ShortID(rendered.ContentID)) {
				return
			}
		}
	}
	if p.Running != nil {
		seen.Plan.Names = func(cluster string) string { return p.Running.Counter().NamesID(&p.Planned(cluster).Content) }
	}
	seen.Plan.Fleet = p.fleetSnapshot()
	if !p.view.Frozen { // Otherwise the rollout may be that of an earlier change.
		seen.Rollout = rollout
	}
	return seen
}

func (p *Pass) runsOf(clusters iter.Seq[string]) iter.Seq2[string, history.Run] {
	return func(yield func(string, history.Run) bool) {
		for name := range clusters {
			if b := p.Bundles[name]; b != nil {
				if run, accepted := history.RunOf(b.Bundle, b.Statement, p.Now); accepted && !yield(name, run) {
					return
				}
			}
		}
	}
}

func (p *Pass) fleetSnapshot() *sources.Snapshot {
	if p.commit == nil {
		return nil
	}
	return p.commit.Snapshot
}

// releaseSpec returns what a Release needs to render the Placement again.
func (p *Pass) releaseSpec() v1alpha1.ReleaseSpec {
	spec := v1alpha1.ReleaseSpec{Placement: p.Key.Name}
	if p.commit != nil {
		spec.SourceRef = &p.commit.Source
	}
	spec.SourceRef = cmp.Or(p.Placement.Spec.SourceRef, spec.SourceRef).DeepCopy()
	if written, err := json.Marshal(p.Placement.Spec); err == nil && len(written) <= maxSpecBytes {
		spec.PlacementSpec = written
	}
	return spec
}
