package notify

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/kube/condition"
)

const (
	reasonRenderFailed    = "RenderFailed"
	reasonEmptyTemplate   = "EmptyTemplate"
	reasonWaitingForFleet = "WaitingForFleet"
)

// placement is a Placement with its status read.
type placement struct {
	*v1alpha1.Placement
	uid   string
	state condition.State
	// rollout is never nil.
	rollout *v1alpha1.RolloutStatus
	// judged is false while the status is about an earlier spec, or the hub waits for a Fleet, as after a restart.
	judged bool
}

func read(p *v1alpha1.Placement) placement {
	state, current := condition.Read(p.Status.Conditions, p.Generation)
	return placement{
		Placement: plan.InForce(p), uid: short(string(p.UID)), state: state, rollout: cmp.Or(p.Status.Rollout, &v1alpha1.RolloutStatus{}),
		judged: current && state.Reason != reasonWaitingForFleet,
	}
}

// short returns enough of a UID or a hash to tell it from the one before.
func short(id string) string { return id[:min(len(id), 8)] }

// planned reports whether the counts and the verdicts are about the clusters. They are empty while something keeps the hub
// from planning, such as a source that it has yet to fetch.
func (p placement) planned() bool {
	return p.judged && (p.Status.Clusters.Selected > 0 || p.state.Reason == rollout.ReasonNoClusters)
}

// suspended reports whether it is suspended, or was when its status was written.
func (p placement) suspended() bool {
	return p.Suspended() || slices.ContainsFunc(p.Status.Steering, func(a v1alpha1.Action) bool { return a.Type == v1alpha1.ActionSuspend && a.Cluster == "" })
}

// whollyHeld reports whether no cluster gets anything new.
func (p placement) whollyHeld() bool {
	return p.state.Reason == rollout.ReasonHeld || slices.ContainsFunc(p.Status.Steering, func(a v1alpha1.Action) bool { return a.Hold && a.Cluster == "" })
}

// held reports whether any cluster is held.
func (p placement) held() bool {
	return p.state.Reason == rollout.ReasonHeld || slices.ContainsFunc(p.Status.Steering, func(a v1alpha1.Action) bool { return a.Hold })
}

// undoing reports whether any cluster is, or is to be, at earlier content than git has for it.
func (p placement) undoing() bool {
	return p.held() || len(p.rollout.Rollbacks) > 0 || p.state.Reason == rollout.ReasonRolledBack || p.rollingBack()
}

// rollingBack reports whether the whole rollout is being rolled back, or has been.
func (p placement) rollingBack() bool {
	return p.rollout.Phase == v1alpha1.RolloutRollingBack || p.rollout.Phase == v1alpha1.RolloutRolledBack
}

// problems returns the sample of clusters that are not ready, and one more for each verdict that the sample lacks.
func (p placement) problems() []v1alpha1.ClusterProblem {
	problems := slices.Clip(p.Status.Problems)
	for _, verdict := range p.Status.Verdicts {
		sampled := slices.ContainsFunc(p.Status.Problems, func(problem v1alpha1.ClusterProblem) bool { return slices.Contains(verdict.Clusters, problem.Cluster) })
		if !sampled && len(verdict.Clusters) > 0 {
			problems = append(problems, v1alpha1.ClusterProblem{Cluster: verdict.Clusters[0], Reason: verdict.Reason, Message: verdict.Message})
		}
	}
	return problems
}

func (p placement) anyCluster(reasons ...string) bool {
	return slices.ContainsFunc(p.problems(), func(problem v1alpha1.ClusterProblem) bool { return slices.Contains(reasons, problem.Reason) })
}

// clustersWith returns every cluster that is not ready for one of the reasons.
func (p placement) clustersWith(reasons ...string) sets.Set[string] {
	clusters := sets.New[string]()
	for _, problem := range p.Status.Problems {
		if slices.Contains(reasons, problem.Reason) {
			clusters.Insert(problem.Cluster)
		}
	}
	for _, verdict := range p.Status.Verdicts {
		if slices.Contains(reasons, verdict.Reason) {
			clusters.Insert(verdict.Clusters...)
		}
	}
	return clusters
}

// setAside returns the clusters that a person keeps from the newest Release, whatever their health.
func (p placement) setAside() sets.Set[string] {
	clusters := p.clustersWith(v1alpha1.ReasonSuspended, rollout.ReasonHeld, rollout.ReasonRolledBack)
	for _, action := range p.Status.Steering {
		if action.Hold {
			clusters.Insert(action.Cluster)
		}
	}
	for _, target := range p.rollout.Rollbacks {
		clusters.Insert(target.Cluster)
	}
	return clusters.Delete("")
}
