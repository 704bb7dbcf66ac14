// Package appliedbundle is the agent's controller. It verifies the bundles that
// the hub offers, stores the accepted ones in AppliedBundles, has the engine
// apply them, and reports on them.
//
// Start reading at placement.reconcile, which is one pass over one Placement. An envelope from the hub is an
// offer (offer.go) until it has been verified, its layers downloaded, and it is written to the AppliedBundle
// (stored.go). From then on it is the accepted bundle, and only that one is applied.
package appliedbundle

import (
	"context"
	"errors"
	"sync"
	"time"

	"filippo.io/age"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"pennant.dev/pennant/internal/kube/kinds"
	"pennant.dev/pennant/internal/kube/listwatch"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/protocol/wire"
	"pennant.dev/pennant/internal/spoke/apply"
	"pennant.dev/pennant/internal/spoke/checker"
)

// Options configure a Controller. All but Retired, Repaired and Log are required.
type Options struct {
	// Config reaches the spoke. Its rate limit is not used.
	Config *rest.Config
	Kinds  *kinds.Resolver
	// Cluster is this cluster's name and UID, which a bundle must have been signed for.
	Cluster  bundle.Cluster
	Verifier *bundle.Verifier
	// Retired, if set, also trusts the hub's earlier keys. It is used only for a statement that has
	// been accepted already.
	Retired *bundle.Verifier
	// Key decrypts Secrets. Their content hashes are keyed with it too.
	Key    age.Identity
	Layers bundle.LayerSource
	// Report is called whenever a Placement's report changes, concurrently for
	// different Placements. It must not block.
	Report func(*wire.BundleReport)
	// Repaired is called whenever an edited or deleted object has been put back. It must not block.
	Repaired func()
	Log      logr.Logger
}

// Controller delivers the Placements of one cluster.
type Controller struct {
	options Options
	engine  *apply.Engine
	loader  *apply.Loader
	client  *client
	// prometheus takes the measurements of checks.
	prometheus *checker.Client
	// watched has only the AppliedBundles' metadata, since the agent's own writes
	// are nearly all that ever changes them.
	watched     *listwatch.Store[*metav1.PartialObjectMetadata]
	floor       *sequenceFloor
	withdrawals withdrawals

	// Downloads, status writes and events have their own queues, so that no pass waits for them.
	passes       workqueue.TypedRateLimitingInterface[bundle.Placement]
	downloads    workqueue.TypedRateLimitingInterface[*download]
	statusWrites workqueue.TypedRateLimitingInterface[*reporter]
	events       chan *corev1.Event

	mu         sync.Mutex
	placements map[bundle.Placement]*placement
	// desiredStates counts the calls of SetDesired.
	desiredStates int64
	readProblems  readProblems
}

// New returns a Controller. It makes no request.
func New(options Options) (*Controller, error) {
	if options.Config == nil || options.Kinds == nil || options.Verifier == nil || options.Layers == nil || options.Report == nil {
		return nil, errors.New("the AppliedBundle controller needs Config, Kinds, Verifier, Layers and Report")
	}
	c := &Controller{options: options, placements: map[bundle.Placement]*placement{}}
	var err error
	if c.loader, err = apply.NewLoader(options.Layers, options.Key); err != nil {
		return nil, err
	}
	if c.engine, err = apply.NewEngine(options.Config, options.Kinds, options.Log); err != nil {
		return nil, err
	}
	c.engine.OnRepair = options.Repaired
	if c.client, err = newClient(options.Config); err != nil {
		return nil, err
	}
	if c.prometheus, err = checker.NewClient(options.Config); err != nil {
		return nil, err
	}
	c.watched, c.floor = listwatch.NewStore(c.appliedBundleChanged), &sequenceFloor{client: c.client}
	c.passes, c.downloads, c.statusWrites = newQueue[bundle.Placement](), newQueue[*download](), newQueue[*reporter]()
	c.events = make(chan *corev1.Event, maxQueuedEvents)
	return c, nil
}

// SetDesired takes the hub's full desired state, and retries at once whatever
// waits for a layer. It never blocks, and may be called before Run.
func (c *Controller) SetDesired(bundles []*wire.Bundle) {
	envelopes := make(map[bundle.Placement]string, len(bundles))
	for _, b := range bundles {
		envelopes[bundle.Placement{Namespace: b.GetNamespace(), Name: b.GetPlacement()}] = b.GetEnvelope()
	}
	// A pass reads its offer under this lock, so no Placement can prune before the engine knows of every offer
	// in this message.
	c.mu.Lock()
	defer c.mu.Unlock()
	c.desiredStates++
	for address := range envelopes {
		c.placementFor(address)
	}
	for address, p := range c.placements {
		envelope, offered := envelopes[address]
		switch {
		case offered && (p.latest == nil || p.latest.envelope != envelope):
			p.setLatest(newOffer(envelope))
		case !offered && (p.latest != nil || c.desiredStates == 1):
			p.setLatest(nil)
		default:
			if d := p.download.Load(); d != nil && d.failed() {
				c.downloads.Add(d)
			}
		}
	}
}

// ChangeDesired takes a change to the state that SetDesired took: the bundles that are new or changed, and those that
// the hub no longer offers. It touches no other Placement, and never blocks.
func (c *Controller) ChangeDesired(changed, absent []*wire.Bundle) {
	c.mu.Lock() // held for the whole message, as in SetDesired
	defer c.mu.Unlock()
	for _, b := range changed {
		p := c.placementFor(bundle.Placement{Namespace: b.GetNamespace(), Name: b.GetPlacement()})
		if p.latest == nil || p.latest.envelope != b.GetEnvelope() {
			p.setLatest(newOffer(b.GetEnvelope()))
		}
	}
	for _, b := range absent {
		if p := c.placements[bundle.Placement{Namespace: b.GetNamespace(), Name: b.GetPlacement()}]; p != nil && p.latest != nil {
			p.setLatest(nil)
		}
	}
}

// placementFor returns a Placement's state, which it creates if need be. The caller holds the lock.
func (c *Controller) placementFor(address bundle.Placement) *placement {
	if c.placements[address] == nil {
		c.placements[address] = newPlacement(c, address)
	}
	return c.placements[address]
}

func (c *Controller) placement(address bundle.Placement) *placement {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.placementFor(address)
}

// appliedBundleChanged starts a pass, unless only the status or the metadata has changed.
func (c *Controller) appliedBundleChanged(old, current *metav1.PartialObjectMetadata) {
	switch {
	case current == nil:
		c.passes.Add(addressOf(old.Name))
	case old == nil || versionOf(old) != versionOf(current):
		c.passes.Add(addressOf(current.Name))
	}
}

// Run works until ctx ends, and then returns nil. It waits out an API server
// that is unavailable.
func (c *Controller) Run(ctx context.Context) error {
	var running sync.WaitGroup
	running.Go(func() {
		listwatch.Run(ctx, c.client.metadata, c.watched, listwatch.Options{OnState: func(state listwatch.State) {
			if state.Err != nil {
				c.options.Log.Error(state.Err, "Cannot list and watch AppliedBundles; retrying")
				c.noteStartFailure(state.Err)
			}
		}})
	})
	c.readAppliedBundles(ctx)
	running.Go(func() {
		process(ctx, c.passes, func(address bundle.Placement, ctx context.Context) error { return c.placement(address).reconcile(ctx) })
	})
	running.Go(func() { process(ctx, c.downloads, (*download).try) })
	running.Go(func() { process(ctx, c.statusWrites, (*reporter).writeStatus) })
	running.Go(func() { c.writeEvents(ctx) })

	<-ctx.Done()
	c.passes.ShutDown()
	c.downloads.ShutDown()
	c.statusWrites.ShutDown()
	running.Wait()
	c.engine.Wait()
	c.cancelDelayedReports()
	return nil
}

// cancelDelayedReports keeps a stopped Controller from sending a stale report after those of its successor.
func (c *Controller) cancelDelayedReports() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.placements {
		p.reporter.cancelDelayed()
	}
}

// readAppliedBundles returns once it has read every AppliedBundle, or ctx has ended.
// Nothing may be applied or pruned before the engine knows who owns each object.
func (c *Controller) readAppliedBundles(ctx context.Context) {
	defer c.changeReadProblems(func(r *readProblems) { r.start, r.started = "", true })
	defer time.AfterFunc(startTimeout, func() { c.noteStartFailure(errNoAnswer) }).Stop()
	select {
	case <-ctx.Done():
		return
	case <-c.watched.Listed():
	}
	for _, listed := range c.watched.List() {
		p := c.placement(addressOf(listed.Name))
		_ = listwatch.Backoff().DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
			err := p.refreshStored(ctx)
			if err != nil && ctx.Err() == nil {
				p.log.Error(err, "Nothing is delivered until every AppliedBundle has been read")
				c.noteStartFailure(err)
			}
			return err == nil, nil
		})
	}
}
