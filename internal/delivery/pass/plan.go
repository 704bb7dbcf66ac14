package pass

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/publish"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/renderer"
)

// Plan is what each selected cluster should run. It is never changed, so later passes can use it again.
type Plan struct {
	Clusters map[string]*Rendered
	Warnings []string
	// Choice is nil for a Placement without spec.scheduling.
	Choice *selection.Choice
	// Data has the versions of the Secrets and ConfigMaps that it was made from.
	Data map[plan.DataKey]plan.DataVersion
}

// Differences returns the clusters for which another plan has not reused this one's content, or the reverse.
func (p Plan) Differences(other Plan) []string { return differences(p.Clusters, other.Clusters) }

// Rendered is one cluster's content, or the reason why it has none.
type Rendered struct {
	Content   plan.Content
	ContentID string
	Problem   *rollout.Problem

	objects iter.Seq[bundle.ObjectKey]
}

// Plannable reports whether the inputs have a template, and nothing stands in its way.
func (in *Inputs) Plannable() bool { return in.Snapshot != nil && in.Obstacle == nil }

// PlanInput returns the planner's input, without what only a running hub has. Now must be set.
func (in *Inputs) PlanInput() plan.Input {
	running := make(sets.Set[string], len(in.Bundles))
	for name := range in.Bundles {
		if in.Runs(name) {
			running.Insert(name)
		}
	}
	return plan.Input{Placement: in.Placement, Clusters: slices.Collect(maps.Values(in.Clusters)), Sets: in.Sets, Incumbents: running, Source: in.Snapshot, Facts: in.SchedulingFacts()}
}

// Runs reports whether a cluster is one of the plan's incumbents. One whose Bundle cannot be read counts too, as the
// Placement may be running there.
func (in *Inputs) Runs(cluster string) bool {
	b := in.Bundles[cluster]
	return b != nil && b.mayRun()
}

// SetPlan gives the inputs their plan, or blocks them with the planner's error.
func (in *Inputs) SetPlan(planned Plan, err error) {
	switch {
	case errors.Is(err, plan.ErrNotGranted):
		in.Block(condition.Stalled.Because("NotGranted", "%v", err))
	case err != nil:
		in.Block(condition.Stalled.Because("InvalidPlacement", "%v", err))
	default:
		in.plan = planned
	}
}

// NewPlan gives each cluster's content its ID, under the hub's key. It takes from
// earlier, which may be zero, what the planner has reused.
func NewPlan(result plan.Plan, earlier Plan, key []byte) Plan {
	planned := Plan{Clusters: make(map[string]*Rendered, len(result.Targets)), Warnings: result.Warnings, Data: result.Data, Choice: result.Choice}
	for _, target := range result.Targets {
		if name := target.Cluster.Name; target.Reused {
			planned.Clusters[name] = earlier.Clusters[name]
		} else {
			planned.Clusters[name] = newRendered(target, key)
		}
	}
	return planned
}

func newRendered(target plan.Target, key []byte) *Rendered {
	r, err := &Rendered{Content: target.Content}, target.Err
	r.objects = r.eachObject
	if err == nil {
		r.ContentID, err = publish.ContentID(key, target.Content, target.Cluster.Name)
	}
	if errors.Is(err, plan.ErrEmpty) {
		r.Problem = &rollout.Problem{Reason: rollout.ReasonEmptyTemplate, Message: err.Error()}
	} else if err != nil {
		r.Problem = &rollout.Problem{Reason: rollout.ReasonRenderFailed, Message: err.Error()}
	}
	return r
}

// eachObject names the objects as an agent would if their kinds were all namespaced.
func (r *Rendered) eachObject(yield func(bundle.ObjectKey) bool) {
	if r.Content.Shared == nil {
		return
	}
	for _, objects := range [][]renderer.Object{r.Content.Shared.Objects, r.Content.Own} {
		for _, object := range objects {
			key := bundle.ObjectKey{
				Group: v1alpha1.ObjectReference{APIVersion: object.APIVersion}.Group(), Kind: object.Kind,
				Namespace: cmp.Or(object.Namespace, r.Content.DefaultNamespace, "default"), Name: object.Name,
			}
			if !yield(key) {
				return
			}
		}
	}
}

// Planned returns what a cluster should run, or nil if it is not selected.
func (in *Inputs) Planned(cluster string) *Rendered { return in.plan.Clusters[cluster] }

// Current returns a cluster's content if its Bundle has that content already, and otherwise nil.
func (in *Inputs) Current(cluster string) *Rendered {
	r, b := in.plan.Clusters[cluster], in.Bundles[cluster]
	if r == nil || b == nil || r.ContentID == "" || b.Statement.Action != bundle.Apply || b.Statement.ContentID != r.ContentID {
		return nil
	}
	return r
}
