package gateway

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/bundle"
	"pennant.dev/pennant/internal/condition"
	"pennant.dev/pennant/internal/text"
	"pennant.dev/pennant/internal/wire"
)

// annotationState holds the digest of what was last written. Comparing the
// object itself would not do: the API server normalises users' JSON.
const annotationState = "pennant.dev/state"

// projected is all that a ProjectedStatus says.
type projected struct {
	Object    v1alpha1.ObjectReference
	Health    v1alpha1.Health
	Reason    string
	Message   string
	Revision  string
	Status    []byte
	Truncated bool
}

func (g *gateway) writeProjectedStatus(ctx context.Context, key statusKey) error {
	current, err := find[v1alpha1.ProjectedStatus](ctx, g.client, key.ObjectKey)
	if err != nil {
		return err
	}
	projection, err := find[v1alpha1.Projection](ctx, g.cache, key.projection())
	if err != nil {
		return err
	}
	var assigned *wire.Projection
	if projection != nil {
		if assigned, err = g.assignment(ctx, projection, key.Cluster); err != nil {
			return err
		}
	}
	switch want, gone := g.wantedStatus(key, assigned, current); {
	case gone && current != nil:
		return client.IgnoreNotFound(g.client.Delete(ctx, current.DeepCopy(), client.Preconditions{UID: &current.UID}))
	case want != nil:
		return g.putStatus(ctx, key, projection, current, *want)
	}
	return nil
}

// wantedStatus returns what the ProjectedStatus should say, or that it should
// go; with neither, it stays as it is. Absence from the spoke counts only once
// the spoke has sent a complete list.
func (g *gateway) wantedStatus(key statusKey, assigned *wire.Projection, current *v1alpha1.ProjectedStatus) (want *projected, gone bool) {
	if assigned == nil {
		return nil, true
	}
	session, silent := g.projections.lookup(key.Cluster)
	var listed *wire.KindState
	if session != nil {
		// The kind first: a list that completes in between must not look like absence.
		if current != nil {
			listed = session.kindState(key, assigned.GetVersion(), kindKey{current.Spec.Object.APIVersion, current.Spec.Object.Kind})
		}
		if state := session.observed(key, assigned.GetVersion()); state != nil {
			want = fromReport(state)
			if kind := session.kindState(key, assigned.GetVersion(), kindKey{want.Object.APIVersion, want.Object.Kind}); kind.GetProblem() != "" {
				want.turnUnknown(cleanReason(kind.GetProblem()), kind.GetMessage())
			}
			return want, false
		}
	}
	switch {
	case current == nil:
		return nil, false
	case !asksFor(assigned, kindKey{current.Spec.Object.APIVersion, current.Spec.Object.Kind}):
		return nil, true
	case silent:
		return lastKnown(current).turnUnknown(v1alpha1.ReasonOffline, "Cluster "+key.Cluster+" is offline"), false
	case listed.GetProblem() != "":
		return lastKnown(current).turnUnknown(cleanReason(listed.GetProblem()), listed.GetMessage()), false
	}
	return nil, listed != nil
}

func fromReport(state *wire.ObjectState) *projected {
	p := &projected{
		Object: reference(state.GetObject()), Health: v1alpha1.Health(state.GetHealth()), Message: state.GetMessage(),
		Revision: state.GetRevision(), Status: state.GetStatus(), Truncated: state.GetStatusTruncated(),
	}
	if _, known := phaseOfHealth[p.Health]; !known {
		p.Health = v1alpha1.HealthUnknown
	}
	p.Object.UID, p.Reason = state.GetUid(), string(p.Health)
	return p
}

func lastKnown(current *v1alpha1.ProjectedStatus) *projected {
	p := &projected{
		Object: current.Spec.Object, Revision: current.Status.Revision,
		Truncated: meta.IsStatusConditionTrue(current.Status.Conditions, v1alpha1.ConditionTruncated),
	}
	if current.Status.ObjectStatus != nil {
		p.Status = current.Status.ObjectStatus.Raw
	}
	return p
}

func (p *projected) turnUnknown(reason, message string) *projected {
	p.Health, p.Reason, p.Message = v1alpha1.HealthUnknown, reason, text.Line(message, wire.MaxMessageBytes)
	return p
}

var phaseOfHealth = map[v1alpha1.Health]condition.Phase{
	v1alpha1.HealthHealthy:     condition.Ready,
	v1alpha1.HealthProgressing: condition.Reconciling,
	v1alpha1.HealthTerminating: condition.Reconciling,
	v1alpha1.HealthFailed:      condition.Stalled,
	v1alpha1.HealthUnknown:     condition.Unknown,
}

func (g *gateway) putStatus(ctx context.Context, key statusKey, projection *v1alpha1.Projection, current *v1alpha1.ProjectedStatus, want projected) error {
	encoded, err := json.Marshal(want)
	if err != nil {
		return err
	}
	digest := bundle.Digest(encoded)
	status := &v1alpha1.ProjectedStatus{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if current != nil {
		// An edit by hand raises the generation past the observed one.
		if current.Annotations[annotationState] == digest && current.Status.ObservedGeneration == current.Generation && metav1.IsControlledBy(current, projection) {
			return nil
		}
		status = current.DeepCopy()
	}
	metav1.SetMetaDataAnnotation(&status.ObjectMeta, annotationState, digest)
	metav1.SetMetaDataLabel(&status.ObjectMeta, v1alpha1.LabelProjection, key.Projection)
	metav1.SetMetaDataLabel(&status.ObjectMeta, v1alpha1.LabelCluster, key.Cluster)
	metav1.SetMetaDataLabel(&status.ObjectMeta, v1alpha1.LabelKind, want.Object.Kind)
	status.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: "Projection", Name: projection.Name, UID: projection.UID, Controller: new(true),
	}}
	status.Spec = v1alpha1.ProjectedStatusSpec{Cluster: key.Cluster, Object: want.Object}
	// Status is no subresource, so this very write raises the generation by one.
	want.fill(&status.Status, status.Generation+1)
	if current == nil {
		return g.client.Create(ctx, status)
	}
	return g.client.Update(ctx, status)
}

func (p projected) fill(state *v1alpha1.ProjectedState, generation int64) {
	state.Health, state.Message, state.Revision, state.LastChangeTime = p.Health, p.Message, p.Revision, metav1.Now()
	state.ObjectStatus = nil
	if len(p.Status) > 0 {
		state.ObjectStatus = &runtime.RawExtension{Raw: p.Status}
	}
	condition.State{Phase: phaseOfHealth[p.Health], Reason: p.Reason, Message: p.Message}.Write(&state.Observed, generation)
	condition.SetIf(&state.Observed, v1alpha1.ConditionTruncated, p.Truncated, "StatusTooLarge", "The largest fields are left out of objectStatus")
}
