// Package hub is the pennant-hub program: it wires the controllers, the gateway
// and the webhook to one manager.
package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"pennant.dev/pennant/controllers/hub/clusterprofile"
	"pennant.dev/pennant/controllers/hub/clusterset"
	"pennant.dev/pennant/controllers/hub/commitstatus"
	"pennant.dev/pennant/controllers/hub/fleet"
	"pennant.dev/pennant/controllers/hub/fluxartifact"
	"pennant.dev/pennant/controllers/hub/gitrepository"
	"pennant.dev/pennant/controllers/hub/hubkeys"
	"pennant.dev/pennant/controllers/hub/placement"
	"pennant.dev/pennant/controllers/hub/projection"
	"pennant.dev/pennant/controllers/hub/replicatedresource"
	"pennant.dev/pennant/controllers/hub/spokecluster"
	"pennant.dev/pennant/internal/commits"
	"pennant.dev/pennant/internal/gateway"
	"pennant.dev/pennant/internal/httpserver"
	"pennant.dev/pennant/internal/index"
	"pennant.dev/pennant/internal/plan"
	"pennant.dev/pennant/internal/proxy"
	"pennant.dev/pennant/internal/snapshots"
	"pennant.dev/pennant/internal/sops"
	"pennant.dev/pennant/internal/webhook"
	"pennant.dev/pennant/renderer"
)

// Options configure the hub.
type Options struct {
	// Config reaches the hub's API server.
	Config         *rest.Config
	Store          StoreOptions
	GatewayAddress string
	ProxyAddress   string
	WebhookAddress string
	HealthAddress  string
	OfflineAfter   time.Duration
	Log            logr.Logger
}

// minOfflineAfter leaves room for one ping, which gRPC sends at most once a second.
const minOfflineAfter = 3 * time.Second

// Run runs the hub until ctx ends. It is ready once it leads and serves agents.
func Run(ctx context.Context, options Options) error {
	if err := options.Store.validate(); err != nil {
		return err
	}
	if options.OfflineAfter < minOfflineAfter {
		return fmt.Errorf("--offline-after must be at least %s", minOfflineAfter)
	}
	ctrl.SetLogger(options.Log)
	mgr, err := newManager(options.Config)
	if err != nil {
		return err
	}
	builds := renderer.New(renderer.Options{Decrypt: sops.Decrypt})
	defer builds.Close()
	var ready atomic.Bool
	if err := setUp(ctx, mgr, options, plan.New(builds), func() { ready.Store(true) }); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return httpserver.Run(ctx, options.HealthAddress, httpserver.Probes(ready.Load)) })
	group.Go(func() error { return mgr.Start(ctx) })
	return group.Wait()
}

func setUp(ctx context.Context, mgr ctrl.Manager, options Options, planner *plan.Planner, onServing func()) error {
	keys, err := hubkeys.Load(ctx, mgr.GetAPIReader())
	if err != nil {
		return err
	}
	layers, storeErr := setUpStore(ctx, mgr, options.Store)
	if err := errors.Join(storeErr, index.Register(ctx, mgr.GetFieldIndexer())); err != nil {
		return err
	}
	fetched, pins, hooks := snapshots.New(), commits.NewPins(), webhook.New(mgr.GetClient())
	tunnels := gateway.NewTunnels()
	return errors.Join(
		gitrepository.Setup(mgr, fetched, gitrepository.Options{Webhook: hooks, YieldToFlux: true}),
		fluxartifact.Setup(mgr, fetched),
		fleet.Setup(mgr, fleet.Options{Snapshots: fetched, Pins: pins}),
		placement.Setup(mgr, placement.Options{
			Snapshots: fetched, Pins: pins, Planner: planner, Store: layers, Signer: keys.Signer, Verifier: keys.Verifier, ContentKey: keys.ContentKey,
		}),
		commitstatus.Setup(mgr, commitstatus.Options{}),
		hubkeys.Setup(mgr, keys),
		clusterprofile.Setup(mgr),
		clusterset.Setup(mgr),
		spokecluster.Setup(mgr),
		replicatedresource.Setup(mgr, replicatedresource.Options{Pins: pins}),
		projection.Setup(mgr),
		proxy.Setup(mgr, proxy.Options{Address: options.ProxyAddress, Tunnels: tunnels}),
		gateway.Setup(ctx, mgr, gateway.Options{
			Address: options.GatewayAddress, TLS: keys.TLS(), Keys: keys, Verifier: keys.Verifier, Layers: layers, OfflineAfter: options.OfflineAfter, OnListening: onServing,
			Tunnels: tunnels,
		}),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			mux := http.NewServeMux()
			mux.Handle("/hook/", hooks)
			return httpserver.Run(ctx, options.WebhookAddress, mux)
		})),
	)
}
