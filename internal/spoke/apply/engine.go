package apply

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"pennant.dev/pennant/internal/delivery/object"
	"pennant.dev/pennant/internal/kube/decode"
	"pennant.dev/pennant/internal/kube/kinds"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/spoke/impersonate"
	"pennant.dev/pennant/internal/spoke/managedfields"
)

// FieldManager is the name under which the agent writes.
const FieldManager = managedfields.Agent

// requestTimeout bounds the requests for one object. It is above the 30 seconds
// that an admission webhook may take.
const requestTimeout = 45 * time.Second

// Engine holds what the Placements of one cluster share: the clients, the cache and the claims.
type Engine struct {
	// OnRepair, if set before the first Sync, is called for each object that is repaired.
	OnRepair func()

	objects  dynamic.Interface
	metadata metadata.Interface
	server   rest.Interface
	kinds    *kinds.Resolver
	schemas  *schemaCache
	log      logr.Logger
	watching sync.WaitGroup

	mu       sync.Mutex // never held across a request
	appliers map[bundle.Placement]*Applier
	claimed  claimIndex
	watches  map[schema.GroupKind]*kindWatch
	jobRuns  jobRuns
	// locked holds the objects that are being written, each with the Appliers that wait for it.
	locked map[object.ID][]*Applier
}

// NewEngine returns an Engine for a cluster. It makes no request.
func NewEngine(config *rest.Config, resolver *kinds.Resolver, log logr.Logger) (*Engine, error) {
	config = decode.DynamicConfig(impersonate.Enable(config))
	// Under a shared rate limit one Placement would delay the others.
	config.QPS, config.RateLimiter = -1, nil
	// A warning can quote a Secret.
	config.WarningHandler, config.WarningHandlerWithContext = nil, rest.NoWarnings{}
	server, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("creating a client for the cluster: %w", err)
	}
	partial, err := metadata.NewForConfigAndClient(config, server.Client)
	if err != nil {
		return nil, fmt.Errorf("creating a client for the cluster: %w", err)
	}
	return &Engine{
		objects: dynamic.New(server), metadata: partial, server: server, kinds: resolver, schemas: newSchemaCache(), log: log,
		appliers: map[bundle.Placement]*Applier{},
		watches:  map[schema.GroupKind]*kindWatch{},
		jobRuns:  jobRuns{},
		locked:   map[object.ID][]*Applier{},
	}, nil
}

// Wait returns when the watches have ended. They end with the context given to Sync.
func (e *Engine) Wait() { e.watching.Wait() }

// inParallel calls do for each item, at most limit at once. Each goroutine takes many items, as a new one would have
// to grow its stack again.
func inParallel[T any](ctx context.Context, items []T, limit int, do func(context.Context, T)) {
	var running sync.WaitGroup
	queue := make(chan T)
	for range min(limit, len(items)) {
		running.Go(func() {
			for item := range queue {
				ctx, cancel := context.WithTimeout(ctx, requestTimeout)
				do(ctx, item)
				cancel()
			}
		})
	}
	for _, item := range items {
		queue <- item
	}
	close(queue)
	running.Wait()
}

var (
	namespaces          = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	definitions         = schema.GroupVersionResource{Group: object.CRDKind.Group, Version: "v1", Resource: "customresourcedefinitions"}
	clusterRoleBindings = schema.GroupVersionResource{Group: object.ClusterRoleBindingKind.Group, Version: "v1", Resource: "clusterrolebindings"}
)
