// Package mirror writes what agents report to the hub's API.
//
// Streams only record reports in memory. Writers then make each API object match
// what is recorded, so a failed write, an edit by hand and a silent cluster are
// all handled by the same path.
//
// The replica that holds a cluster's Deliver stream puts its name in the
// SpokeCluster, and only that one writes the cluster's statuses.
package mirror

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/internal/hub/bundlecache"
	"pennant.dev/pennant/internal/hub/enrolment"
	"pennant.dev/pennant/internal/hub/replicas"
	"pennant.dev/pennant/internal/hub/upsync"
)

// Streams are the open streams of one kind.
type Streams[S any] interface {
	// Lookup returns a cluster's session. With none, silent says whether its grace period is over.
	Lookup(cluster string) (session *S, silent bool)
	Holds(cluster string) bool
}

// Options configure a Mirror.
type Options struct {
	// Live has no cache.
	Live        client.Client
	Replicas    *replicas.Set
	Bundles     *bundlecache.Cache
	Deliveries  Streams[DeliverySession]
	Projections Streams[ProjectionSession]
	// OnClaimLost is called when a connected cluster names another replica, or none.
	OnClaimLost func(cluster string, session *DeliverySession, replica string)
	Refusals    *enrolment.Refusals
	Metrics     prometheus.Registerer
	Log         logr.Logger
}

// Mirror keeps the statuses of this replica's clusters. It has one writer for each kind.
type Mirror struct {
	*shared
	clusters *clusterWriter
	bundles  *bundleWriter
	statuses *statusWriter
	problems *problemWriter
	copies   *copyWriter
	tallies  *tallyWriter
	repairs  prometheus.Counter
}

// shared is what all the writers use.
type shared struct {
	Options
	// Reads from cache never wait. Reads from client wait until the cache has client's own writes.
	cache  client.Reader
	client client.Client
	events events.EventRecorder
	// confirmed holds the facts that were recently checked against the API server.
	confirmed *utilcache.Expiring
}

// New returns a Mirror that watches a manager's cache, which must have package index's indexes.
func New(ctx context.Context, mgr ctrl.Manager, options Options) (_ *Mirror, err error) {
	s := &shared{Options: options, cache: mgr.GetCache(), client: mgr.GetClient(), events: mgr.GetEventRecorder("pennant-gateway"), confirmed: utilcache.NewExpiring()}
	m := &Mirror{
		shared: s, clusters: &clusterWriter{shared: s}, bundles: &bundleWriter{shared: s},
		statuses: &statusWriter{shared: s, lag: newLag()}, problems: &problemWriter{shared: s},
		repairs: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "pennant_drift_repairs_total", Help: "Edited or deleted objects that this replica's agents have put back.",
		}),
	}
	m.copies = &copyWriter{
		shared: s, problems: m.problems,
		problemBackoff: workqueue.NewTypedItemExponentialFailureRateLimiter[upsync.Key](250*time.Millisecond, 30*time.Second),
	}
	m.tallies = newTallyWriter(s, m.statuses)
	m.clusters.queue = newQueue("spokecluster-status", 8, oneGroup, m.clusters.write)
	m.bundles.queue = newQueue("bundle-status", 16, clusterOfBundle, m.bundles.write)
	m.statuses.queue = newQueue("projectedstatus", 8, func(key statusKey) string { return key.Cluster }, func(ctx context.Context, key statusKey) error {
		return m.statuses.lag.measure(key, func() error { return m.statuses.write(ctx, key) })
	})
	m.statuses.overflow = newQueue("projection-results", 1, oneGroup, m.statuses.limitResults)
	m.problems.queue = newQueue("projection-problems", 1, oneGroup, m.problems.write)
	m.copies.queue = newQueue("upsync", 4, func(key upsync.Key) string { return key.Cluster }, m.copies.write)
	m.copies.store, err = upsync.NewCopies(mgr.GetConfig(), func(key upsync.Key) { m.copies.queue.addLast(key) })
	if err := errors.Join(err, options.Metrics.Register(m.repairs), options.Metrics.Register(m.statuses.lag)); err != nil {
		return nil, err
	}
	options.Replicas.OnGone(func() {
		m.clusters.queueOtherReplicasClusters(ctx)
		m.tallies.queueAll()
	})
	return m, m.watch(ctx, mgr.GetCache())
}

// Run writes until ctx ends.
func (m *Mirror) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range []func(context.Context, logr.Logger){
		m.clusters.queue.run, m.bundles.queue.run, m.statuses.queue.run, m.statuses.overflow.run,
		m.problems.queue.run, m.copies.queue.run, m.copies.store.Run, m.tallies.queue.run,
	} {
		group.Go(func() error { run(ctx, m.Log); return nil })
	}
	group.Go(func() error {
		select {
		case <-ctx.Done():
			return nil
		case <-m.Replicas.Elected(): // A new leader owns the clusters that name no replica.
			return m.RefreshAll(ctx)
		}
	})
	return group.Wait()
}

// logCacheError only logs, because a synced cache fails only while the hub shuts down.
func (s *shared) logCacheError(err error) {
	if err != nil {
		s.Log.Error(err, "cannot read the cache")
	}
}
