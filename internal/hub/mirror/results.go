package mirror

import (
	"cmp"
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/protocol/wire"
)

// projectionOnCluster identifies a Projection on one cluster.
type projectionOnCluster struct {
	Projection client.ObjectKey
	Cluster    string
}

// retained reports whether a ProjectedStatus is the result of an object that has gone.
func retained(status *v1alpha1.ProjectedStatus) bool {
	return status != nil && !status.Status.RemovedTime.IsZero()
}

func (p *projectionState) keepResult(name string, result *wire.Result, now time.Time) {
	p.setObject(name, nil)
	state, age := result.GetState(), min(max(result.GetAgeMillis(), 0), p.assigned.GetRetainMillis())
	state.Content = nil
	if p.counting.onlyCounts(state) {
		state = onlyCounted // It is not retained, but it replaces an earlier result of that name.
	}
	p.results[name] = reportedObject{state: state, removedAt: now.Add(-time.Duration(age) * time.Millisecond)}
	if len(p.results) <= int(p.assigned.GetMaxObjects()) {
		return
	}
	oldest := name
	for other, kept := range p.results {
		if kept.removedAt.Before(p.results[oldest].removedAt) {
			oldest = other
		}
	}
	delete(p.results, oldest)
}

// limitResults deletes the oldest of a cluster's retained results beyond maxObjects.
func (w *statusWriter) limitResults(ctx context.Context, key projectionOnCluster) error {
	if owned, err := w.ownsCluster(ctx, key.Cluster); !owned {
		return err
	}
	projection, err := index.Find[v1alpha1.Projection](ctx, w.cache, key.Projection)
	if projection == nil || err != nil {
		return err
	}
	statuses, err := index.StatusesOfCluster(ctx, w.cache, key.Cluster)
	if err != nil {
		return err
	}
	statuses = slices.DeleteFunc(statuses, func(s v1alpha1.ProjectedStatus) bool {
		return !retained(&s) || statusKeyOf(&s).projection() != key.Projection
	})
	slices.SortFunc(statuses, func(a, b v1alpha1.ProjectedStatus) int {
		return cmp.Or(b.Status.RemovedTime.Compare(a.Status.RemovedTime.Time), b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(b.Name, a.Name))
	})
	for i := int(projection.Spec.MaxObjects); i < len(statuses); i++ {
		if err := w.deleteStatus(ctx, &statuses[i]); err != nil {
			return err
		}
	}
	return nil
}
