package mirror

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/hub/index"
	hubstatus "pennant.dev/pennant/internal/hub/status"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/kube/health"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/protocol/wire"
)

// annotationState holds the digest of what was last written. Comparing the
// object itself would not do: the API server normalises users' JSON.
const annotationState = "pennant.dev/state"

// desiredStatus is the content of a ProjectedStatus. Its JSON is hashed into annotationState, so
// renaming a field rewrites every ProjectedStatus.
type desiredStatus struct {
	Object    v1alpha1.ObjectReference
	Health    v1alpha1.Health
	Reason    string
	Message   string
	Revision  string
	Status    []byte
	Truncated bool

	Owner      *v1alpha1.ObjectReference `json:",omitempty"`
	Fields     []byte                    `json:",omitempty"`
	FieldError string                    `json:",omitempty"`
	// Result is kept when Health turns Unknown.
	Result  health.Verdict `json:",omitzero"`
	Removed time.Time      `json:",omitzero"`
}

// statusWriter creates, updates and deletes ProjectedStatuses.
type statusWriter struct {
	*shared
	queue *queue[statusKey]
	// overflow holds the Projections that may retain more results than maxObjects allows.
	overflow *queue[projectionOnCluster]
	lag      *lag
}

func (w *statusWriter) write(ctx context.Context, key statusKey) error {
	if owned, err := w.ownsCluster(ctx, key.Cluster); !owned {
		return err
	}
	current, err := index.Find[v1alpha1.ProjectedStatus](ctx, w.client, key.ObjectKey)
	if err != nil {
		return err
	}
	known, err := w.observe(ctx, key, func(*wire.Projection) kindKey {
		if current == nil {
			return kindKey{}
		}
		return kindKey{current.Spec.Object.APIVersion, current.Spec.Object.Kind}
	})
	if err != nil {
		return err
	}
	next := known.decide(current, time.Now())
	if next.want != nil && index.IsDropped(next.want.Status) {
		if isMarked(current, known.projection, next.want) {
			return nil
		}
		// The write keeps the last known objectStatus, which only the API server has.
		if current, err = index.Find[v1alpha1.ProjectedStatus](ctx, w.Live, key.ObjectKey); err != nil {
			return err
		}
		next = known.decide(current, time.Now())
	}
	if next.expiresIn > 0 {
		w.queue.addAfter(key, next.expiresIn)
	}
	if current != nil && (next.remove || next.want != nil && !next.want.Removed.IsZero()) {
		if err := w.confirmAssignment(ctx, key, known); err != nil {
			return err
		}
	}
	switch {
	case next.remove && current != nil:
		return w.deleteStatus(ctx, current)
	case next.want != nil:
		return w.putStatus(ctx, key, known.projection, current, *next.want)
	}
	return nil
}

// isMarked reports whether a ProjectedStatus is Unknown already, for the cause that is wanted.
func isMarked(current *v1alpha1.ProjectedStatus, projection *v1alpha1.Projection, want *desiredStatus) bool {
	state, unedited := condition.Read(current.Status.Conditions, current.Generation)
	return unedited && metav1.IsControlledBy(current, projection) && want.Removed.IsZero() && current.Status.Health == v1alpha1.HealthUnknown &&
		want.Health == v1alpha1.HealthUnknown && state.Reason == want.Reason && current.Status.Message == want.Message
}

func (w *statusWriter) deleteStatus(ctx context.Context, status *v1alpha1.ProjectedStatus) error {
	key := statusKeyOf(status)
	if err := w.confirmOwnership(ctx, key.Cluster); err != nil {
		return err
	}
	if session, _ := w.Projections.Lookup(key.Cluster); session != nil && retained(status) {
		session.change(key.projection(), func(p *projectionState) { delete(p.results, key.Name) })
	}
	return client.IgnoreNotFound(w.client.Delete(ctx, status.DeepCopy(), client.Preconditions{UID: &status.UID, ResourceVersion: &status.ResourceVersion}))
}

func fromReport(state *wire.ObjectState) *desiredStatus {
	p := &desiredStatus{
		Object: reference(state.GetObject()), Health: v1alpha1.Health(state.GetHealth()), Message: state.GetMessage(),
		Revision: state.GetRevision(), Status: state.GetStatus(), Truncated: state.GetStatusTruncated(),
		Fields: state.GetFields(), FieldError: state.GetFieldError(),
	}
	if _, known := phaseOfHealth[p.Health]; !known {
		p.Health = v1alpha1.HealthUnknown
	}
	p.Object.UID, p.Reason = state.GetUid(), string(p.Health)
	if state.GetOwner() != nil {
		p.Owner = new(reference(state.GetOwner()))
		p.Owner.UID = state.GetOwnerUid()
	}
	if state.GetFinished() {
		p.Result = health.Verdict{Health: p.Health, Message: p.Message}
	}
	return p
}

func lastKnown(current *v1alpha1.ProjectedStatus) *desiredStatus {
	p := &desiredStatus{
		Object: current.Spec.Object, Owner: current.Spec.Owner, Revision: current.Status.Revision,
		Truncated: meta.IsStatusConditionTrue(current.Status.Conditions, v1alpha1.ConditionTruncated),
	}
	if current.Status.ObjectStatus != nil {
		p.Status = current.Status.ObjectStatus.Raw
	}
	if current.Status.Fields != nil {
		p.Fields = current.Status.Fields.Raw
	}
	if failure := meta.FindStatusCondition(current.Status.Conditions, v1alpha1.ConditionFieldError); failure != nil {
		p.FieldError = failure.Message
	}
	if result := meta.FindStatusCondition(current.Status.Conditions, v1alpha1.ConditionFinished); result != nil {
		p.Result = health.Verdict{Health: v1alpha1.Health(result.Reason), Message: result.Message}
	}
	return p
}

func (p *desiredStatus) setUnknown(reason, message string) *desiredStatus {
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

func (w *statusWriter) putStatus(ctx context.Context, key statusKey, projection *v1alpha1.Projection, current *v1alpha1.ProjectedStatus, want desiredStatus) error {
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
	if err := w.confirmOwnership(ctx, key.Cluster); err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&status.ObjectMeta, annotationState, digest)
	metav1.SetMetaDataLabel(&status.ObjectMeta, v1alpha1.LabelProjection, key.Projection)
	metav1.SetMetaDataLabel(&status.ObjectMeta, v1alpha1.LabelCluster, key.Cluster)
	metav1.SetMetaDataLabel(&status.ObjectMeta, v1alpha1.LabelKind, want.Object.Kind)
	status.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: "Projection", Name: projection.Name, UID: projection.UID, Controller: new(true),
	}}
	status.Spec = v1alpha1.ProjectedStatusSpec{Cluster: key.Cluster, Object: want.Object, Owner: want.Owner}
	// The kind has no status subresource, so this write raises the generation by one.
	want.fill(&status.Status, status.Generation+1)
	if current == nil {
		return w.client.Create(ctx, status)
	}
	status.ManagedFields = hubstatus.Untracked()
	return w.client.Update(ctx, status)
}

func (p desiredStatus) fill(state *v1alpha1.ProjectedState, generation int64) {
	state.Health, state.Message, state.Revision, state.LastChangeTime = p.Health, p.Message, p.Revision, metav1.Now()
	state.ObjectStatus, state.Fields, state.RemovedTime = rawOrNil(p.Status), rawOrNil(p.Fields), metav1.NewTime(p.Removed)
	condition.State{Phase: phaseOfHealth[p.Health], Reason: p.Reason, Message: p.Message}.Write(&state.Observed, generation)
	condition.SetIf(&state.Observed, v1alpha1.ConditionTruncated, p.Truncated, "StatusTooLarge", "The largest fields are left out of objectStatus")
	condition.SetIf(&state.Observed, v1alpha1.ConditionFinished, p.Result.Health != "", string(p.Result.Health), p.Result.Message)
	condition.SetIf(&state.Observed, v1alpha1.ConditionFieldError, p.FieldError != "", "EvaluationFailed", p.FieldError)
}

func rawOrNil(encoded []byte) *runtime.RawExtension {
	if len(encoded) == 0 {
		return nil
	}
	return &runtime.RawExtension{Raw: encoded}
}
