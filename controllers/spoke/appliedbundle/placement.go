package appliedbundle

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/health"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/protocol/wire"
	"pennant.dev/pennant/internal/spoke/apply"
	"pennant.dev/pennant/internal/spoke/checker"
)

// placement is what the agent knows of one Placement. Its passes run one at a
// time, and only they use the fields that have no note about concurrency.
type placement struct {
	*Controller
	address  bundle.Placement
	applier  *apply.Applier
	log      logr.Logger
	reporter *reporter
	checker  *checker.Checker
	cache    layerCache
	// eventBudget is safe for concurrent use.
	eventBudget *rate.Limiter

	// latest is what the hub offers now, or nil. The Controller's lock guards it.
	latest *offer
	// download is set while the layers of offer are being fetched. SetDesired reads it too.
	download atomic.Pointer[download]

	// offer is what latest was when the pass began.
	offer *offer
	// accepted is the bundle with the highest sequence that has been stored, or nil.
	accepted *loadedBundle
	stored   stored
}

// loadedBundle is an envelope with its statement and its objects.
type loadedBundle struct {
	envelope  string
	statement bundle.Statement
	// content has only the objects' names from when the
	// AppliedBundle is read until the layers are loaded.
	content *apply.Content
}

func newPlacement(c *Controller, address bundle.Placement) *placement {
	p := &placement{Controller: c, address: address, log: c.options.Log.WithValues("placement", address.String())}
	p.applier = c.engine.NewApplier(address, p.enqueue)
	p.reporter = &reporter{address: address, client: c.client, send: c.options.Report, queue: c.statusWrites, log: p.log}
	p.checker = &checker.Checker{Measure: c.prometheus.Measure, Changed: p.enqueue}
	p.cache = layerCache{address: address, client: c.client}
	p.eventBudget = rate.NewLimiter(rate.Every(eventInterval), eventBurst)
	return p
}

// enqueue asks for a pass.
func (p *placement) enqueue() { p.passes.Add(p.address) }

// reconcile runs one pass. If it returns an error, the queue retries it.
func (p *placement) reconcile(ctx context.Context) error {
	// Gather the hub's offer, the AppliedBundle, and the content of both.
	p.takeLatestOffer()
	if err := p.refreshStored(ctx); err != nil {
		return p.fail(ctx, err)
	}
	if err := p.stored.problem; err != nil {
		return p.fail(ctx, fmt.Errorf("AppliedBundle %s: %w", nameOf(p.address), err))
	}
	// A cache that cannot be read stops nothing while the hub can supply the content.
	cacheErr := p.loadCachedBundle(ctx)
	if cacheErr != nil && p.offer == nil {
		return p.fail(ctx, cacheErr)
	}
	if err := p.advanceOffer(ctx); err != nil {
		return p.fail(ctx, err)
	}

	// Decide whether there is anything to apply. A Placement without content
	// still owns its objects, until an operator deletes its AppliedBundle.
	if p.offer == nil && (!p.stored.exists() || p.accepted.content.NamesOnly()) {
		p.applier.StopWatching()
		p.checker.Stop()
		p.reporter.reset()
		return p.cleanUp(ctx)
	}

	// Write the AppliedBundle and the objects, and then the report.
	result, err := p.syncOfferedOrAccepted(ctx)
	cacheErr = errors.Join(cacheErr, p.cache.finishWrite())
	if errors.Is(err, errStoredChanged) || p.outdated() {
		p.enqueue()
		return nil
	}
	p.publish(ctx, result, err)
	if !result.RetryAt.IsZero() {
		p.passes.AddAfter(p.address, time.Until(result.RetryAt))
	}
	return errors.Join(err, cacheErr, p.cleanUp(ctx))
}

// fail reports an error that ends the pass early, and returns it.
func (p *placement) fail(ctx context.Context, err error) error {
	p.publish(ctx, apply.Result{}, err)
	return err
}

// syncOfferedOrAccepted syncs the offered bundle if it is loaded and can be stored.
// Otherwise it syncs the accepted one, whose repair does not wait for a new bundle.
func (p *placement) syncOfferedOrAccepted(ctx context.Context) (apply.Result, error) {
	if o := p.offer; o.is(offerLoaded) && !p.stored.suspended {
		if !time.Now().Before(o.retryAt) {
			o.err = nil
			result, err := p.sync(ctx, o.bundle)
			if err == nil || p.accepted == o.bundle || errors.Is(err, errStoredChanged) {
				return result, err
			}
			// The passes that only repair do not repeat the failed write before this time.
			o.err, o.retryAt = err, time.Now().Add(o.backoff.Step())
		}
		p.passes.AddAfter(p.address, time.Until(o.retryAt))
	}
	if p.accepted == nil {
		return apply.Result{}, nil
	}
	return p.sync(ctx, p.accepted)
}

// sync has the engine apply and prune one bundle's objects, and check their health.
func (p *placement) sync(ctx context.Context, b *loadedBundle) (apply.Result, error) {
	if p.outdated() {
		return apply.Result{}, nil
	}
	// Prune nothing while a newer bundle is being downloaded or stored, because it may want the object. A
	// rejected offer does not stop pruning.
	newerPending := p.offer.is(offerDownloading) || p.offer.is(offerLoaded) && p.offer.bundle != b
	// A pending statement has been verified, so its NoRepair holds already.
	noRepair := b.statement.NoRepair || newerPending && p.offer.statement.NoRepair
	lifecycle := p.stored.lifecycle
	if last := p.accepted; b.statement.Action == bundle.Apply &&
		(last == nil || last.statement.Action != bundle.Apply || last.statement.ContentID != b.statement.ContentID) {
		lifecycle.HealthRules = health.RulesVersion
	}
	return p.applier.Sync(ctx, apply.Request{
		Content:     b.content,
		Inventory:   p.stored.inventory,
		Lifecycle:   lifecycle,
		Unconfirmed: p.offer == nil || newerPending,
		Suspended:   p.stored.suspended,
		NoRepair:    noRepair,
		StoreInventory: func(ctx context.Context, inventory []v1alpha1.InventoryEntry, lifecycle v1alpha1.Lifecycle) error {
			return p.accept(ctx, b, inventory, lifecycle)
		},
		Outdated:     p.outdated,
		ReportRepair: p.recordRepair,
		OnWrite: func() {
			if !newerPending && p.reporter.lastState() != wire.BundleReport_STATE_FAILED {
				p.publishIfSlow("Applying the bundle")
			}
		},
	})
}

// outdated reports whether the pass's inputs have changed since it gathered them:
// the hub has another offer, a download has finished, or the AppliedBundle was edited.
func (p *placement) outdated() bool {
	p.mu.Lock()
	replaced := p.latest != p.offer
	p.mu.Unlock()
	d := p.download.Load()
	return replaced || d != nil && d.succeeded() || p.storedIsStale()
}
