package pass

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
)

// An action is recorded when it takes effect, not when it is asked for. So one that changes nothing leaves no trace,
// and one from git or kubectl is recorded too. The annotation of v1alpha1.ActionType only says who asked.

// The API's limits.
const (
	maxUserBytes   = 512
	maxReasonBytes = 1024
	maxClusterName = 55
)

// scopes are a Placement's steering annotations.
type scopes struct{ suspended, noRepair, held v1alpha1.ClusterScope }

func scopesOf(p *v1alpha1.Placement) scopes {
	if p == nil {
		return scopes{}
	}
	s := scopes{v1alpha1.ScopeOf(p, v1alpha1.AnnotationSuspend), v1alpha1.ScopeOf(p, v1alpha1.AnnotationNoRepair), v1alpha1.ScopeOf(p, v1alpha1.AnnotationHold)}
	s.suspended.All = p.Suspended()
	if s.suspended.All { // What remains to be said of single clusters is that they are not repaired.
		s.suspended.Names = s.noRepair.Names
	}
	return s
}

func frozenByOwnAnnotation(cluster *v1alpha1.SpokeCluster) bool {
	return cluster != nil && cluster.Suspended() && cluster.Annotations[v1alpha1.AnnotationNoRepair] == "true"
}

// noRepair reports whether a cluster's agent is to leave drift alone. That does not change while the Placement is
// missing, as its Fleet may be about to bring it back.
func (in *Inputs) noRepair(cluster string, s scopes) bool {
	if b := in.Bundles[cluster]; in.Placement == nil && b != nil {
		return b.Statement.NoRepair
	}
	return s.suspended.Has(cluster) && s.noRepair.Has(cluster) || frozenByOwnAnnotation(in.Clusters[cluster])
}

func (in *Inputs) ownApprovals(yield func(*v1alpha1.Approval) bool) {
	for i := range in.Approvals {
		if a := &in.Approvals[i]; a.Namespace == in.Key.Namespace && a.Spec.PlacementRef.Name == in.Key.Name && !yield(a) {
			return
		}
	}
}

func gateOf(a *v1alpha1.Approval) v1alpha1.PendingApproval {
	return v1alpha1.PendingApproval{Gate: a.Spec.Gate, PlanDigest: a.Spec.PlanDigest}
}

// credited completes an action with the time, and with the user that an object's annotation names. Its ID is made of cause.
func (p *Pass) credited(action v1alpha1.Action, askedOn metav1.Object, cause string) v1alpha1.Action {
	user, reason := v1alpha1.RequesterOf(askedOn, action.Type)
	action.User, action.Reason = text.Line(user, maxUserBytes), text.Line(reason, maxReasonBytes)
	action.Time, action.Cluster = metav1.NewTime(p.Now).Rfc3339Copy(), text.Line(action.Cluster, maxClusterName)
	action.ID = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendln(nil, action.Type, action.Cluster, cause)))
	return action
}

// steering returns the suspensions and holds in force. Those that the status has already keep their user and time.
func (p *Pass) steering(d Decision) (inForce []v1alpha1.Action) {
	add := func(action v1alpha1.Action, askedOn metav1.Object) {
		action = p.credited(action, askedOn, askedOn.GetResourceVersion())
		if i := slices.IndexFunc(p.Placement.Status.Steering, func(was v1alpha1.Action) bool {
			return sameScope(was, action) && was.NoRepair == action.NoRepair && was.To == action.To
		}); i >= 0 {
			action = p.Placement.Status.Steering[i]
		}
		if len(inForce) < v1alpha1.MaxSteering {
			inForce = append(inForce, action)
		}
	}
	for _, cluster := range members(p.scopes.suspended) {
		add(v1alpha1.Action{Type: v1alpha1.ActionSuspend, Cluster: cluster, NoRepair: p.noRepair(cluster, p.scopes)}, p.Placement)
	}
	for _, cluster := range members(p.scopes.held) {
		target, _ := d.Target(cluster)
		add(v1alpha1.Action{Type: v1alpha1.ActionRollback, Cluster: cluster, Hold: true, To: target.Release}, p.Placement)
	}
	for _, c := range p.view.Clusters {
		if !c.Suspended {
			continue
		}
		if spoke := p.Clusters[c.Name]; spoke != nil && spoke.Annotations[v1alpha1.AnnotationSuspend] == "true" && !slices.Contains(p.scopes.suspended.Names, c.Name) {
			add(v1alpha1.Action{Type: v1alpha1.ActionSuspend, Cluster: c.Name, NoRepair: frozenByOwnAnnotation(spoke)}, spoke)
		}
	}
	return inForce
}

// members returns a scope's clusters, with an empty name for all.
func members(scope v1alpha1.ClusterScope) []string {
	if scope.All {
		return append([]string{""}, scope.Names...)
	}
	return scope.Names
}

func sameScope(a, b v1alpha1.Action) bool { return a.Type == b.Type && a.Cluster == b.Cluster }

// Actions returns the steering that has taken effect between the Placement's stored status and the next, and the
// Approvals that open one of its gates. The latter come again in later passes, with the same ID.
func (p *Pass) Actions(d Decision, next v1alpha1.PlacementStatus) (actions []v1alpha1.Action) {
	was := p.Placement.Status
	if p.retried(d) {
		actions = append(actions, p.credited(v1alpha1.Action{Type: v1alpha1.ActionRetry}, p.Placement, next.Rollout.Attempt))
	}
	var rollback v1alpha1.Action
	if asked := d.Requested; asked != nil {
		rollback = v1alpha1.Action{Type: v1alpha1.ActionRollback, Cluster: asked.Cluster, To: asked.Release, Hold: p.scopes.held.Has(asked.Cluster)}
		actions = append(actions, p.credited(rollback, p.Placement, p.view.RollbackRequest))
	}
	for _, now := range next.Steering {
		_, targeted := d.Target(now.Cluster)
		if now.Hold && !targeted && (d.Rollout == nil || d.Rollout.Phase != v1alpha1.RolloutRolledBack) {
			continue // No rollback came with the hold.
		}
		if !sameScope(now, rollback) && !slices.ContainsFunc(was.Steering, func(a v1alpha1.Action) bool { return a.ID == now.ID }) {
			actions = append(actions, now)
		}
	}
	for _, ended := range was.Steering {
		if askedOn := p.resumedBy(ended); askedOn != nil && !slices.ContainsFunc(next.Steering, func(a v1alpha1.Action) bool { return sameScope(a, ended) }) {
			actions = append(actions, p.credited(v1alpha1.Action{Type: v1alpha1.ActionResume, Cluster: ended.Cluster}, askedOn, ended.ID))
		}
	}
	actions = append(actions, p.windowSkipsInUse(d)...)
	return append(actions, p.approvalsInUse(next.Rollout)...)
}

// resumedBy returns the object that says who ended a suspension, or nil if it is none, or still holds in a wider form.
func (p *Pass) resumedBy(ended v1alpha1.Action) metav1.Object {
	spoke := p.Clusters[ended.Cluster]
	_, onPlacement := p.Placement.Annotations[v1alpha1.ActionResume.Annotation()]
	switch {
	case ended.Type != v1alpha1.ActionSuspend, p.scopes.suspended.All, spoke != nil && spoke.Suspended():
		return nil
	case spoke == nil || onPlacement:
		return p.Placement
	}
	return spoke
}

func (p *Pass) approvalsInUse(rollout *v1alpha1.RolloutStatus) (actions []v1alpha1.Action) {
	rollout = cmp.Or(rollout, &v1alpha1.RolloutStatus{})
	pending := cmp.Or(p.Placement.Status.PendingApproval, &v1alpha1.PendingApproval{})
	for a := range p.ownApprovals {
		action := v1alpha1.Action{Type: v1alpha1.ActionApprove, Gate: a.Spec.Gate, Time: a.CreationTimestamp, ID: string(a.UID)}
		action.User, action.Reason = text.Line(a.Spec.User, maxUserBytes), text.Line(a.Spec.Reason, maxReasonBytes)
		var stage v1alpha1.StageStatus
		if i := slices.IndexFunc(rollout.Stages, func(s v1alpha1.StageStatus) bool { return s.Name == a.Spec.Gate }); i >= 0 {
			stage = rollout.Stages[i]
		}
		inUse := gateOf(a) == *pending || stage.PlanDigest == a.Spec.PlanDigest
		if a.Spec.Skip {
			action.Type, inUse = v1alpha1.ActionSkip, stage.Skipped && rollout.SkipDigest == a.Spec.PlanDigest
		}
		if inUse {
			actions = append(actions, action)
		}
	}
	return actions
}

func (p *Pass) retried(d Decision) bool {
	was := p.Placement.Status.Rollout
	return was != nil && d.Rollout != nil && was.Attempt != d.Rollout.Attempt
}

// UsedAnnotations returns those of the Placement that say who asked for something that this pass has dealt with, and
// those that a resume or a retry has ended. A client of the first release leaves the latter.
func (p *Pass) UsedAnnotations(d Decision) []string {
	keys := []string{v1alpha1.ActionSuspend.Annotation(), v1alpha1.ActionResume.Annotation()}
	if !p.view.Frozen {
		keys = append(keys, v1alpha1.ActionRollback.Annotation(), v1alpha1.ActionRetry.Annotation())
	}
	if p.scopes.suspended.String() == "" {
		keys = append(keys, v1alpha1.AnnotationNoRepair)
	}
	if _, rollingBack := p.Placement.Annotations[v1alpha1.ActionRollback.Annotation()]; p.retried(d) && !rollingBack {
		keys = append(keys, v1alpha1.AnnotationHold)
	}
	return slices.DeleteFunc(keys, func(key string) bool {
		_, set := p.Placement.Annotations[key]
		return !set
	})
}
