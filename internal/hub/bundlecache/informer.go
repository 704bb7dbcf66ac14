package bundlecache

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/index"
)

// Configure sets the transform and the informers of the hub's cache.
func (c *Cache) Configure(options *cache.Options) {
	options.DefaultTransform = c.transform
	options.NewInformer = func(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		source = index.InPages(source, c.transform)
		if _, isBundle := kind.(*v1alpha1.Bundle); !isBundle {
			return toolscache.NewSharedIndexInformer(source, kind, resync, indexers)
		}
		c.informer = toolscache.NewSharedIndexInformer(c.relisting(toolscache.ToListerWatcherWithContext(source)), kind, resync, indexers)
		// This fails only for an informer that has stopped.
		_, _ = c.informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: c.forget})
		return c.informer
	}
}

// transform changes the object in place.
func (c *Cache) transform(object any) (any, error) {
	b, isBundle := object.(*v1alpha1.Bundle)
	if isBundle && IsStub(b) {
		return b, nil
	}
	if _, err := index.Slim(object); !isBundle || err != nil {
		return object, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	held, key := c.held[b.Spec.Cluster], client.ObjectKeyFromObject(b)
	if !c.makeStubs {
		delete(held, key)
		return b, nil
	}
	if held != nil {
		held[key] = new(*b)
	}
	*b = stubOf(b)
	return b, nil
}

func (c *Cache) forget(object any) {
	if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	deleted, ok := object.(*v1alpha1.Bundle)
	if !ok {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	held, key := c.held[deleted.Spec.Cluster], client.ObjectKeyFromObject(deleted)
	if whole := held[key]; whole != nil && whole.UID == deleted.UID {
		delete(held, key)
	}
}

// setWantStubs ends the watch if the informer holds the wrong thing, so that it lists again. The caller holds the lock.
func (c *Cache) setWantStubs(want bool) {
	if c.wantStubs = want; want != c.makeStubs && c.watch != nil {
		c.watch.Stop()
		c.watch = nil
	}
}

// relisting switches between stubs and whole Bundles when a list begins, and resumes no watch while a switch is due.
func (c *Cache) relisting(source toolscache.ListerWatcherWithContext) toolscache.ListerWatcher {
	beginList := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.makeStubs, c.watch = c.wantStubs, nil
	}
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, query metav1.ListOptions) (runtime.Object, error) {
			if query.Continue == "" {
				beginList()
			}
			return source.ListWithContext(ctx, query)
		},
		WatchFuncWithContext: func(ctx context.Context, query metav1.ListOptions) (watch.Interface, error) {
			if query.SendInitialEvents != nil && *query.SendInitialEvents {
				beginList()
			}
			events, err := source.WatchWithContext(ctx, query)
			if err != nil {
				return nil, err
			}
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.wantStubs != c.makeStubs {
				events.Stop()
				return nil, apierrors.NewResourceExpired("the Bundles must be listed again, as the replica's role has changed")
			}
			c.watch = events
			return events, nil
		},
	}
}

// isFilled reports whether no stub is left. The informer stores objects in the order in which they were transformed,
// and rests for most of a second before it lists again, so none is on its way either.
func (c *Cache) isFilled() bool {
	c.mu.Lock()
	makeStubs := c.makeStubs
	c.mu.Unlock()
	return !makeStubs && c.informer.HasSynced() &&
		!slices.ContainsFunc(c.informer.GetStore().List(), func(b any) bool { return IsStub(b.(*v1alpha1.Bundle)) })
}
