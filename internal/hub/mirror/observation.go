package mirror

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/assignment"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/protocol/wire"
)

// observation is all that the hub knows about one projected object.
type observation struct {
	cluster string
	// projection is nil if it has been deleted.
	projection *v1alpha1.Projection
	invalid    error
	// assigned is nil if the Projection asks nothing of the cluster.
	assigned *wire.Projection
	silent   bool
	reportedObject
}

// assignmentID identifies what a Projection asks of a cluster, for comparison.
type assignmentID struct {
	projection types.UID
	generation int64
	assigned   string
}

func (o observation) assignmentID() assignmentID {
	if o.projection == nil {
		return assignmentID{}
	}
	return assignmentID{o.projection.UID, o.projection.Generation, o.assigned.GetVersion()}
}

// readAssignment reads the part of an observation that comes from API objects.
func (s *shared) readAssignment(ctx context.Context, reader client.Reader, key statusKey) (observation, error) {
	o := observation{cluster: key.Cluster}
	projection, err := index.Find[v1alpha1.Projection](ctx, reader, key.projection())
	if projection == nil || err != nil || projection.DeletionTimestamp != nil {
		return o, err
	}
	o.projection = projection
	o.assigned, err = assignment.Of(ctx, reader, projection, key.Cluster)
	if errors.As(err, new(assignment.InvalidProjection)) {
		o.invalid, err = err, nil
	}
	return o, err
}

// observe adds the agent's reports to the assignment. kind gives the kind of an object that has no report.
func (s *shared) observe(ctx context.Context, key statusKey, kind func(assigned *wire.Projection) kindKey) (observation, error) {
	o, err := s.readAssignment(ctx, s.cache, key)
	if o.assigned == nil {
		return o, err
	}
	var session *ProjectionSession
	if session, o.silent = s.Projections.Lookup(key.Cluster); session != nil {
		o.reportedObject = session.lookupObject(key, o.assigned.GetVersion(), kind(o.assigned))
	}
	return o, nil
}

// decision says what to do with a ProjectedStatus. With neither want nor remove, it stays as it is.
type decision struct {
	want   *desiredStatus
	remove bool
	// expiresIn is set for a retained result.
	expiresIn time.Duration
}

// decide treats an object as deleted from the spoke only once the agent has sent a complete list of its kind.
func (o observation) decide(current *v1alpha1.ProjectedStatus, now time.Time) decision {
	switch {
	case o.projection == nil:
		return decision{remove: true}
	case o.onlyCounted: // Until a tally counts the object, its ProjectedStatus does.
		return decision{remove: o.tallied}
	case o.state != nil && o.removedAt.IsZero():
		want := fromReport(o.state)
		if o.kind.GetProblem() != "" {
			want.setUnknown(cleanReason(o.kind.GetProblem()), o.kind.GetMessage())
		}
		return decision{want: want}
	case o.state != nil && (!retained(current) || current.Spec.Object.UID != o.state.GetUid()):
		return o.retain(fromReport(o.state), o.removedAt, now)
	case current == nil:
		return decision{}
	case o.invalid == nil && !namesKind(o.projection, kindKey{current.Spec.Object.APIVersion, current.Spec.Object.Kind}):
		return decision{remove: true}
	case retained(current):
		left := current.Status.RemovedTime.Add(assignment.Retention(o.projection)).Sub(now)
		return decision{remove: left <= 0 || !metav1.IsControlledBy(current, o.projection), expiresIn: left}
	case o.invalid != nil:
		return decision{want: lastKnown(current).setUnknown("InvalidProjection", "Not updated while its Projection is invalid: "+o.invalid.Error())}
	case o.assigned == nil, o.kindListed():
		return o.retain(lastKnown(current), now, now)
	case o.silent:
		return decision{want: lastKnown(current).setUnknown(v1alpha1.ReasonOffline, "Cluster "+o.cluster+" is offline")}
	case o.kind != nil:
		return decision{want: lastKnown(current).setUnknown(cleanReason(o.kind.GetProblem()), o.kind.GetMessage())}
	}
	return decision{}
}

// retain keeps the result of a deleted object for the retention time, if it has a result.
func (o observation) retain(last *desiredStatus, removedAt, now time.Time) decision {
	last.Removed = removedAt.Truncate(time.Second).UTC() // as the API stores it
	left := last.Removed.Add(assignment.Retention(o.projection)).Sub(now)
	if _, known := phaseOfHealth[last.Result.Health]; !known || left <= 0 {
		return decision{remove: true}
	}
	last.Health, last.Reason, last.Message = last.Result.Health, string(last.Result.Health), last.Result.Message
	return decision{want: last, expiresIn: left}
}
