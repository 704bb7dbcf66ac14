// Package bundlecache decides how much of each Bundle a replica keeps in memory.
//
// The leader's informer holds whole Bundles. That of any other replica holds stubs, and the whole Bundles of the
// replica's own clusters are kept beside it. Code that runs on every replica must read a Bundle through Whole, unless
// it needs only what a stub has. There is one watch either way, since the API server would scan all Bundles to serve
// a list or a watch for one cluster.
package bundlecache

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/index"
)

// maxFetches bounds the requests for single Bundles, of which there are many when another replica has stopped.
const maxFetches = 16

// Cache is safe for concurrent use.
type Cache struct {
	// Live has no cache. Set it before the informer starts.
	Live client.Reader

	informer toolscache.SharedIndexInformer
	fetches  *semaphore.Weighted
	// filled is closed once the replica leads, and the informer has no stub left.
	filled chan struct{}

	mu sync.Mutex
	// wantStubs is what the informer should hold. makeStubs takes its value when the informer next lists.
	wantStubs, makeStubs bool
	leads                bool
	watch                watch.Interface
	// held has an entry for each cluster whose whole Bundles are kept.
	held map[string]map[client.ObjectKey]*v1alpha1.Bundle
}

// New returns a Cache that starts with stubs if another replica seems to lead. A wrong guess costs one more list.
func New(anotherLeads bool) *Cache {
	return &Cache{
		wantStubs: anotherLeads, fetches: semaphore.NewWeighted(maxFetches), filled: make(chan struct{}),
		held: map[string]map[client.ObjectKey]*v1alpha1.Bundle{},
	}
}

// Follow replaces the informer's Bundles with stubs, unless Lead has been called.
func (c *Cache) Follow() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setWantStubs(!c.leads)
}

// Lead returns once the informer holds only whole Bundles, as it will from then on.
func (c *Cache) Lead(ctx context.Context) error {
	c.mu.Lock()
	first := !c.leads
	c.leads = true
	c.setWantStubs(false)
	c.mu.Unlock()
	if first {
		go c.awaitNoStubs(ctx)
	}
	return c.awaitFilled(ctx)
}

func (c *Cache) awaitFilled(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-c.filled:
		return nil
	}
}

func (c *Cache) awaitNoStubs(ctx context.Context) {
	for !c.isFilled() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
	close(c.filled)
}

// Hold keeps a cluster's whole Bundles from now on, as their events or Whole bring them.
func (c *Cache) Hold(cluster string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held[cluster] == nil {
		c.held[cluster] = map[client.ObjectKey]*v1alpha1.Bundle{}
	}
}

// Release undoes Hold.
func (c *Cache) Release(cluster string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.held, cluster)
}

// Whole returns the whole Bundle for one from the informer. It returns nil if the Bundle has been deleted or given
// another envelope since: an event for that is then on its way. So Bundles that were listed together never yield
// envelopes of different moments. Copy the result before changing it.
func (c *Cache) Whole(ctx context.Context, b *v1alpha1.Bundle) (_ *v1alpha1.Bundle, err error) {
	if !IsStub(b) {
		return b, nil
	}
	key := client.ObjectKeyFromObject(b)
	c.mu.Lock()
	held, leads := c.held[b.Spec.Cluster], c.leads
	whole := held[key]
	c.mu.Unlock()
	switch {
	case whole != nil:
	case leads: // All Bundles are being listed, which is much cheaper than fetching each.
		if err := c.awaitFilled(ctx); err != nil {
			return nil, err
		}
		listed, _, _ := c.informer.GetStore().GetByKey(key.String())
		whole, _ = listed.(*v1alpha1.Bundle)
	default:
		if whole, err = c.fetch(ctx, key, held); err != nil {
			return nil, err
		}
	}
	if whole == nil || !standsFor(b, whole) {
		return nil, nil
	}
	return whole, nil
}

// fetch reads a Bundle from the API server, and adds it to held, unless that is nil or an event was quicker.
func (c *Cache) fetch(ctx context.Context, key client.ObjectKey, held map[client.ObjectKey]*v1alpha1.Bundle) (*v1alpha1.Bundle, error) {
	if err := c.fetches.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.fetches.Release(1)
	whole, err := index.Find[v1alpha1.Bundle](ctx, c.Live, key)
	if whole == nil || err != nil {
		return nil, err
	}
	if _, err := index.Slim(whole); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if held != nil && held[key] == nil && c.makeStubs {
		held[key] = whole
	}
	return whole, nil
}

// OfCluster returns a cluster's Bundles as the informer holds them, all of one moment and in no order.
func (c *Cache) OfCluster(cluster string) ([]*v1alpha1.Bundle, error) {
	return index.BundlesIn(c.informer.GetIndexer(), cluster)
}
