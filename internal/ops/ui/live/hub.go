// Package live is the web view's read model. A Hub watches each kind once, however many people look, and makes
// Snapshots with the code of pennant status. A Viewer narrows a Snapshot to the View that one user may see.
package live

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/internal/kube/listwatch"
	"pennant.dev/pennant/internal/kube/tolerant"
	"pennant.dev/pennant/internal/ops/overview"
)

const (
	// pulseEvery is how often the API server is asked for the hub's Lease, and how long it may take to answer.
	pulseEvery = 5 * time.Second
	// scopesEvery is how often the Hub asks again what it may watch.
	scopesEvery = 30 * time.Second
	// requestTimeout bounds each request that is no watch.
	requestTimeout = 30 * time.Second
)

// Hub keeps a copy of the hub's objects.
type Hub struct {
	config *rest.Config
	client client.Client
	// options say how to list and watch.
	options cache.Options
	// hints are namespaces to try, if the account may not watch them all.
	hints []string

	mu      sync.Mutex
	watches map[scope]*watch // nil until it is known what to watch
	index   index
	// scopesErr and pulseErr are the last failures to find what to watch, and to reach the API server.
	scopesErr, pulseErr error
	// failingSince is when the copy stopped being current, or zero.
	failingSince    time.Time
	silentSince     time.Time
	leaseUnreadable bool
	snapshot        *Snapshot
}

// scope is what one watch covers. An empty namespace is all of them.
type scope struct {
	kind      *Kind
	namespace string
}

type watch struct {
	stop   context.CancelFunc
	listed bool
	// err stays set from a failure until the watch is current again.
	err error
}

// NewHub returns a Hub that reads with config. It makes no request until Run.
func NewHub(config *rest.Config, hints []string) (*Hub, error) {
	hub, err := connect(config)
	if err != nil {
		return nil, err
	}
	transport, err := rest.HTTPClientFor(config)
	options := cache.Options{Scheme: hub.Scheme(), Mapper: hub.RESTMapper(), HTTPClient: transport}
	return &Hub{config: config, client: hub, options: options, hints: hints, index: index{}}, err
}

func connect(config *rest.Config) (client.Client, error) {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	return overview.NewClient(config)
}

// Run watches until ctx ends.
func (h *Hub) Run(ctx context.Context) {
	go wait.UntilWithContext(ctx, h.takePulse, pulseEvery)
	for ctx.Err() == nil {
		scopes, err := h.findScopes(ctx)
		h.change(func() {
			if h.scopesErr = err; err == nil {
				h.follow(ctx, scopes)
			}
		})
		pause := scopesEvery
		if err != nil {
			pause = time.Second
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// takePulse notices an API server that hangs, which a watch would not for a while, and a pennant-hub that is gone.
func (h *Hub) takePulse(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, pulseEvery)
	defer cancel()
	since, err := overview.HubSilentSince(ctx, h.client)
	unreadable := apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
	if unreadable {
		err = nil
	}
	h.mu.Lock()
	same := err == nil && h.pulseErr == nil && since.Equal(h.silentSince) && unreadable == h.leaseUnreadable
	h.mu.Unlock()
	if !same {
		h.change(func() { h.pulseErr, h.silentSince, h.leaseUnreadable = err, since, unreadable })
	}
}

// findScopes returns what the account may list: a kind in all namespaces, or else in each that it can find. If it may
// not also watch that, the watch fails, and the pages say so.
func (h *Hub) findScopes(ctx context.Context) (map[scope]bool, error) {
	var wanted []permission
	for _, kind := range kinds {
		_, err := h.client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
		switch {
		case err == nil:
			wanted = append(wanted, permission{"list", kind})
		case !meta.IsNoMatchError(err) || kind == Placements:
			return nil, overview.ExplainMissingKind(err)
		}
	}
	allowed, err := review(ctx, h.client, wanted, func() ([]string, error) {
		names, _, err := overview.ReadableNamespaces(ctx, h.client, h.hints)
		return append(names, h.hints...), err
	})
	scopes := map[scope]bool{}
	for right := range allowed {
		scopes[scope{right.kind, right.namespace}] = true
	}
	return scopes, err
}

// follow starts and stops watches, so that there is one for each scope.
func (h *Hub) follow(ctx context.Context, scopes map[scope]bool) {
	if h.watches == nil {
		h.watches = map[scope]*watch{}
	}
	for scope, watch := range h.watches {
		if !scopes[scope] {
			watch.stop()
			delete(h.watches, scope)
			h.index.drop(scope)
		}
	}
	for scope := range scopes {
		if h.watches[scope] == nil {
			ctx, stop := context.WithCancel(ctx)
			h.watches[scope] = &watch{stop: stop}
			go h.run(ctx, scope, h.watches[scope])
		}
	}
}

func (h *Hub) run(ctx context.Context, scope scope, w *watch) {
	_ = wait.PollUntilContextCancel(ctx, snapshotEvery, true, func(context.Context) (bool, error) {
		s := h.Snapshot()
		return !s.Loading(readAfter[scope.kind]...) || s.Failure != nil, nil
	})
	// A watch that was stopped must not write over its successor.
	apply := func(change func()) {
		h.change(func() {
			if ctx.Err() == nil {
				change()
			}
		})
	}
	store := listwatch.NewStore(func(old, current client.Object) {
		if current != nil {
			trim(current)
		}
		apply(func() { h.index.update(scope.kind, old, current) })
	})
	trimListed := func(object runtime.Object) { trim(object.(client.Object)) }
	options := h.options
	if scope.namespace != "" {
		options.DefaultNamespaces = map[string]cache.Config{scope.namespace: {}}
	}
	source := listwatch.Source{ListWatch: tolerant.ListWatch(h.config, options, scope.kind.GroupVersionKind)}
	listwatch.Run[runtime.Object](ctx, source, store, listwatch.Options{Trim: trimListed, OnState: func(state listwatch.State) {
		apply(func() {
			if state.Current {
				w.listed, w.err = true, nil
			} else if state.Err != nil {
				w.err = fmt.Errorf("watching %s: %w", scope.kind.resource, state.Err)
			}
		})
	}})
}

// change makes a change under the lock, and tells whoever holds the last Snapshot.
func (h *Hub) change(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	if h.failure() == nil {
		h.failingSince = time.Time{}
	} else if h.failingSince.IsZero() {
		h.failingSince = time.Now()
	}
	if h.snapshot != nil && !h.snapshot.isOutdated() {
		close(h.snapshot.outdated)
	}
}

// failure returns why the copy is not current, or nil.
func (h *Hub) failure() (err error) {
	if h.pulseErr != nil {
		return h.pulseErr
	} else if h.scopesErr != nil {
		return h.scopesErr
	}
	for _, watch := range h.watches {
		if watch.err != nil && (err == nil || watch.err.Error() < err.Error()) {
			err = watch.err
		}
	}
	return err
}
