package mirror

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/fair"
	"pennant.dev/pennant/internal/hub/index"
	hubstatus "pennant.dev/pennant/internal/hub/status"
	"pennant.dev/pennant/internal/hub/tally"
)

const (
	// tallyDelay gathers reports into one pass.
	tallyDelay = 100 * time.Millisecond
	// After a pass, a tally rests for tallyRest, and a second more for each tallyBytesPerSecond that it wrote.
	tallyRest           = time.Second
	tallyBytesPerSecond = 256 << 10
	tallyWorkers        = 16
)

// tallyWriter writes this replica's ProjectionTallies. On the leader it also deletes those that nobody needs.
type tallyWriter struct {
	*shared
	queue    *queue[client.ObjectKey]
	statuses *statusWriter
	// resyncs counts the changes that may affect every cluster.
	resyncs atomic.Int64

	mu sync.Mutex
	// passes has a key for each Projection that needs or has a tally.
	passes map[client.ObjectKey]lastPass
	// workers are shared between namespaces, as a tenant's pass may wait for its ration of the CPUs.
	workers *fair.Shares[struct{}]
}

// lastPass is what the tally writer remembers of a Projection. It is zero while a pass runs.
type lastPass struct {
	restEnds time.Time
	// clusters are those that some replica's tally has. It is nil if that is not known.
	clusters sets.Set[string]
}

func newTallyWriter(s *shared, statuses *statusWriter) *tallyWriter {
	w := &tallyWriter{shared: s, statuses: statuses, passes: map[client.ObjectKey]lastPass{}, workers: fair.NewShares[struct{}](tallyWorkers)}
	w.queue = newQueue("projection-tally", tallyWorkers, func(key client.ObjectKey) string { return key.Namespace }, w.writeWhenDue)
	return w
}

func (w *tallyWriter) watch(ctx context.Context, informers cache.Cache) error {
	return errors.Join(
		index.OnChange(ctx, informers, &v1alpha1.Projection{}, func(before, after *v1alpha1.Projection) {
			if before == nil || after == nil || before.UID != after.UID || before.Generation != after.Generation || stalled(before) != stalled(after) {
				w.queueProjection(client.ObjectKeyFromObject(index.Either(before, after)))
			}
		}),
		index.OnChange(ctx, informers, &v1alpha1.ProjectionTally{}, func(before, after *v1alpha1.ProjectionTally) {
			changed := index.Either(before, after)
			w.queueProjection(client.ObjectKey{Namespace: changed.Namespace, Name: changed.Labels[v1alpha1.LabelProjection]})
		}),
	)
}

func (w *tallyWriter) queueProjection(key client.ObjectKey) { w.queue.addAfter(key, tallyDelay) }

// queueAll queues every Projection that needs or has a tally.
func (w *tallyWriter) queueAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for key := range w.passes {
		w.queueProjection(key)
	}
}

// queueFor queues only the Projections that have counted a cluster, or are about to, since a pass reads every cluster.
// If a tally has gained the cluster since the last pass, its own event queues the next.
func (w *tallyWriter) queueFor(cluster string) {
	session, _ := w.Projections.Lookup(cluster)
	w.mu.Lock()
	defer w.mu.Unlock()
	for key, last := range w.passes {
		if last.clusters == nil || last.clusters.Has(cluster) || session != nil && session.isAssigned(key) {
			w.queueProjection(key)
		}
	}
}

// resync is queueAll after a change that may affect every cluster.
func (w *tallyWriter) resync() {
	w.resyncs.Add(1)
	w.queueAll()
}

func (w *tallyWriter) writeWhenDue(ctx context.Context, key client.ObjectKey) error {
	if wait := w.begin(key); wait > 0 {
		w.queue.addAfter(key, wait)
		return nil
	}
	result, err := w.write(fair.WithTenant(ctx, key.Namespace, nil), key)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.workers.Release(key.Namespace)
	if result.inUse || err != nil {
		rest := tallyRest + time.Duration(result.written)*time.Second/tallyBytesPerSecond
		w.passes[key] = lastPass{restEnds: time.Now().Add(rest), clusters: result.clusters}
	} else {
		delete(w.passes, key)
	}
	return err
}

// begin takes a worker, or returns how long to wait.
func (w *tallyWriter) begin(key client.ObjectKey) (wait time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if wait := time.Until(w.passes[key].restEnds); wait > 0 {
		return wait
	}
	if !w.workers.TryTake(key.Namespace) {
		return tallyDelay
	}
	w.passes[key] = lastPass{} // so that no change during the pass is missed
	return 0
}

type passResult struct {
	// inUse is true if the Projection needs or has a tally.
	inUse bool
	// written is in bytes.
	written int
	// clusters is as in lastPass.
	clusters sets.Set[string]
}

func (w *tallyWriter) write(ctx context.Context, key client.ObjectKey) (passResult, error) {
	projection, err := index.Find[v1alpha1.Projection](ctx, w.cache, key)
	if err != nil {
		return passResult{}, err
	}
	tallies, err := tally.List(ctx, w.client, key)
	if err == nil {
		err = w.deleteStrays(ctx, key, projection, tallies)
	}
	if err != nil || projection == nil || projection.DeletionTimestamp != nil || len(tallies) == 0 && !tally.Needed(projection) {
		return passResult{inUse: len(tallies) > 0}, err
	}
	pass := &tallyPass{tallyWriter: w, projection: projection, kinds: tally.Kinds(projection), name: tally.Name(projection, w.Replicas.Name())}
	var data []byte
	fair.Compute(ctx, func(ctx context.Context) {
		limited, cancel := context.WithTimeout(ctx, tally.TimeLimit)
		defer cancel()
		pass.stored = tally.SetOf(projection, tallies)
		if err = pass.run(ctx, limited); err == nil {
			data, pass.entries, err = tally.Encode(pass.entries)
		}
	})
	if err != nil && !errors.Is(err, tally.ErrFull) {
		return passResult{}, err
	}
	written, err := w.put(ctx, pass, data, err != nil)
	if err != nil {
		return passResult{}, err
	}
	for _, waiting := range pass.unstored {
		// This goes by the last pass's write, which has had time to reach the leader. Each write queues a pass.
		if entry, _ := pass.stored.Newest(waiting.cluster); waiting.session.markStored(waiting.counting, entry) {
			w.queueStatuses(ctx, key, waiting.cluster)
		}
	}
	if pass.unfinished {
		w.queueProjection(key)
	}
	return passResult{inUse: true, written: written, clusters: pass.stored.Clusters()}, w.deleteSuperseded(ctx, pass)
}

// queueStatuses queues a Projection's ProjectedStatuses of one cluster.
func (w *tallyWriter) queueStatuses(ctx context.Context, projection client.ObjectKey, cluster string) {
	statuses, err := index.StatusesOfCluster(ctx, w.cache, cluster)
	w.logCacheError(err)
	for i := range statuses {
		if key := statusKeyOf(&statuses[i]); key.projection() == projection {
			w.statuses.queue.addLast(key)
		}
	}
}

// put makes this replica's tally hold data. If the counts do not fit, it keeps its data and is marked as full.
func (w *tallyWriter) put(ctx context.Context, pass *tallyPass, data []byte, full bool) (written int, err error) {
	projection := pass.projection
	want := &v1alpha1.ProjectionTally{ObjectMeta: metav1.ObjectMeta{
		Namespace: projection.Namespace, Name: pass.name, Labels: map[string]string{v1alpha1.LabelProjection: projection.Name},
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "Projection", Name: projection.Name, UID: projection.UID, Controller: new(true),
		}},
	}}
	current, err := index.Find[v1alpha1.ProjectionTally](ctx, w.client, client.ObjectKeyFromObject(want))
	if err != nil {
		return 0, err
	}
	// A tally whose label or owner was edited is not among the stored ones, and is written again.
	intact := slices.ContainsFunc(pass.stored, func(stored tally.Stored) bool { return stored.Name == pass.name })
	if full && current != nil {
		data = current.Spec.Data
	}
	want.Spec = v1alpha1.ProjectionTallySpec{Replica: w.Replicas.Name(), Data: slices.Clone(data), Full: full}
	switch {
	case len(pass.entries) == 0 && !full && current == nil:
		return 0, nil
	case len(pass.entries) == 0 && !full:
		return 0, w.deleteTally(ctx, current)
	case current == nil:
		err = w.client.Create(ctx, want)
	case intact && bytes.Equal(current.Spec.Data, data) && current.Spec.Full == full && current.Spec.Replica == want.Spec.Replica:
		return 0, nil
	default:
		want.ResourceVersion, want.ManagedFields = current.ResourceVersion, hubstatus.Untracked()
		err = w.client.Update(ctx, want)
	}
	if err == nil && !full {
		tally.Remember(tally.Stored{ProjectionTally: want, Entries: pass.entries})
	}
	return len(data), err
}

// deleteStrays deletes, on the leader, the tallies of a Projection that is gone. projection may be nil.
func (w *tallyWriter) deleteStrays(ctx context.Context, key client.ObjectKey, projection *v1alpha1.Projection, tallies []v1alpha1.ProjectionTally) error {
	for i := range tallies {
		if !w.Replicas.Leads() || belongsTo(&tallies[i], projection) {
			continue
		}
		// Another replica may know a Projection that is not yet in this one's cache.
		live, err := index.Find[v1alpha1.Projection](ctx, w.Live, key)
		if err == nil && !belongsTo(&tallies[i], live) {
			err = w.deleteTally(ctx, &tallies[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func belongsTo(object *v1alpha1.ProjectionTally, projection *v1alpha1.Projection) bool {
	return projection != nil && metav1.IsControlledBy(object, projection)
}

// deleteSuperseded deletes, on the leader, the tallies of replicas that are gone, once others have all their clusters.
func (w *tallyWriter) deleteSuperseded(ctx context.Context, pass *tallyPass) error {
	if !w.Replicas.Leads() {
		return nil
	}
	for _, other := range pass.stored {
		gone, err := w.Replicas.Gone(ctx, other.Spec.Replica)
		counts := true
		if gone {
			counts, err = pass.stillCounts(other)
		}
		if !counts {
			err = w.deleteTally(ctx, other.ProjectionTally)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *tallyWriter) deleteTally(ctx context.Context, object *v1alpha1.ProjectionTally) error {
	return client.IgnoreNotFound(w.client.Delete(ctx, object.DeepCopy(), client.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion}))
}
