// Package hub is the pennant-hub program: it wires the controllers, the gateway and the webhook to one
// manager. A push goes through these packages in order: webhook, gitrepository, fleet, placement, gateway. The
// agents' reports come back through gateway and mirror to placement.
package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"pennant.dev/pennant/controllers/hub/clusterprofile"
	"pennant.dev/pennant/controllers/hub/clusterset"
	"pennant.dev/pennant/controllers/hub/commitstatus"
	"pennant.dev/pennant/controllers/hub/fleet"
	"pennant.dev/pennant/controllers/hub/fluxartifact"
	"pennant.dev/pennant/controllers/hub/gitrepository"
	"pennant.dev/pennant/controllers/hub/hubkeys"
	"pennant.dev/pennant/controllers/hub/notification"
	"pennant.dev/pennant/controllers/hub/ocirepository"
	"pennant.dev/pennant/controllers/hub/placement"
	"pennant.dev/pennant/controllers/hub/placementset"
	"pennant.dev/pennant/controllers/hub/projection"
	"pennant.dev/pennant/controllers/hub/replicatedresource"
	"pennant.dev/pennant/controllers/hub/spokecluster"
	"pennant.dev/pennant/internal/base/httpserver"
	"pennant.dev/pennant/internal/base/metrics"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/hub/cloudlogin"
	"pennant.dev/pennant/internal/hub/fleetmetrics"
	"pennant.dev/pennant/internal/hub/gateway"
	"pennant.dev/pennant/internal/hub/githubapp"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/hub/leader"
	"pennant.dev/pennant/internal/hub/proxy"
	"pennant.dev/pennant/internal/hub/snapshots"
	"pennant.dev/pennant/internal/hub/webhook"
)

// Options configure the hub.
type Options struct {
	// Config reaches the hub's API server.
	Config         *rest.Config
	Store          StoreOptions
	Replica        ReplicaOptions
	Builds         BuildOptions
	GatewayAddress string
	ProxyAddress   string
	WebhookAddress string
	HealthAddress  string
	OfflineAfter   time.Duration
	GitHubApp      bool
	// WorkloadIdentity names the cloud whose registries the hub logs in to as its pod, or is empty.
	WorkloadIdentity string
	Log              logr.Logger
}

// minOfflineAfter leaves room for one ping, which gRPC sends at most once a second.
const minOfflineAfter = 3 * time.Second

// metricsRegistry already has the metrics of the work queues, the API client and the process.
var metricsRegistry = ctrlmetrics.Registry

// Run runs one replica until ctx ends, or it loses the lead. It is ready while it
// serves agents, whether or not it leads.
func Run(ctx context.Context, options Options) error {
	if err := errors.Join(options.Store.validate(), options.Replica.complete()); err != nil {
		return err
	}
	if options.OfflineAfter < minOfflineAfter {
		return fmt.Errorf("--offline-after must be at least %s", minOfflineAfter)
	}
	var identity authn.Keychain
	if options.WorkloadIdentity != "" {
		keychain, err := cloudlogin.New(options.WorkloadIdentity)
		if err != nil {
			return fmt.Errorf("--workload-identity: %w", err)
		}
		identity = keychain
	}
	ctrl.SetLogger(options.Log)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	mgr, err := newManager(ctx, options.Config, options.Replica, stop)
	if err != nil {
		return err
	}
	builds, err := newRenderer(options.Builds, identity, options.Log)
	if err != nil {
		return err
	}
	defer builds.Close()
	var ready atomic.Bool
	if err := setUp(ctx, mgr, options, identity, plan.New(builds), func() { ready.Store(true) }); err != nil {
		return err
	}
	// Probes outlast the manager, so that a replica that is stopping is alive but not ready.
	probing, stopProbes := context.WithCancel(context.WithoutCancel(ctx))
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error {
		probes := httpserver.Probes(func() bool { return ready.Load() && running.Err() == nil })
		return httpserver.Run(probing, options.HealthAddress, metrics.Handler(metricsRegistry, probes))
	})
	group.Go(func() error { defer stopProbes(); return mgr.Start(running) })
	err = group.Wait()
	if errors.Is(context.Cause(ctx), leader.ErrLostLease) {
		return leader.ErrLostLease
	}
	return err
}

func setUp(ctx context.Context, mgr *manager, options Options, identity authn.Keychain, planner *plan.Planner, onServing func()) error {
	keys, err := hubkeys.Load(ctx, mgr.GetAPIReader())
	if err != nil {
		return err
	}
	layers, storeErr := setUpStore(ctx, mgr, options.Store, identity)
	if err := errors.Join(storeErr, index.Register(ctx, mgr.GetFieldIndexer())); err != nil {
		return err
	}
	router, err := setUpReplica(mgr, options, keys)
	if err != nil {
		return err
	}
	var apps *githubapp.Tokens
	if options.GitHubApp {
		apps = githubapp.New(mgr.GetCache())
	}
	sourceSnapshots, pins, hooks := snapshots.New(), commits.NewPins(), webhook.New(mgr.GetClient())
	sourceSnapshots.AdmitWith(sourceQuota(mgr.GetCache(), mgr.GetAPIReader(), sourceSnapshots))
	return errors.Join(
		gitrepository.Setup(mgr, sourceSnapshots, gitrepository.Options{Webhook: hooks, YieldToFlux: true, GitHubApps: apps}),
		ocirepository.Setup(mgr, sourceSnapshots, hooks),
		fluxartifact.Setup(mgr, sourceSnapshots),
		fleet.Setup(mgr, fleet.Options{Snapshots: sourceSnapshots, Pins: pins}),
		placement.Setup(mgr, placement.Options{
			Snapshots: sourceSnapshots, Pins: pins, Planner: planner, Store: layers, Signer: keys.Signer, Verifier: keys.Verifier, ContentKey: keys.ContentKey,
			OfflineAfter: options.OfflineAfter, ReachableFor: router.Replicas.ReachableFor,
		}),
		placementset.Setup(mgr, placementset.Options{Pins: pins}),
		commitstatus.Setup(mgr, commitstatus.Options{GitHubApps: apps}),
		notification.Setup(mgr, notification.Options{}),
		hubkeys.Setup(mgr, keys),
		clusterprofile.Setup(mgr),
		clusterset.Setup(mgr),
		spokecluster.Setup(mgr),
		replicatedresource.Setup(mgr, replicatedresource.Options{Pins: pins}),
		projection.Setup(mgr),
		fleetmetrics.Setup(mgr, metricsRegistry, sourceSnapshots),
		metricsRegistry.Register(metrics.BuildInfo("pennant-hub")),
		proxy.Setup(mgr, proxy.Options{Address: options.ProxyAddress, Tunnels: router, Certificate: keys.ProxyCertificate}),
		gateway.Setup(ctx, mgr, gateway.Options{
			Address: options.GatewayAddress, TLS: keys.TLS(), Keys: keys, Verifier: keys.Verifier, Layers: layers, OfflineAfter: options.OfflineAfter, OnListening: onServing,
			Tunnels: router.Local, Replicas: router.Replicas, Bundles: mgr.bundles, Metrics: metricsRegistry,
		}),
		mgr.Add(everyReplica(func(ctx context.Context) error {
			mux := http.NewServeMux()
			// A replica that does not lead passes a push on by a write to the GitRepository.
			mux.HandleFunc("/hook/", func(w http.ResponseWriter, r *http.Request) {
				hooks.ServeHTTP(w, r.WithContext(leader.Exempt(r.Context())))
			})
			return httpserver.Run(ctx, options.WebhookAddress, mux)
		})),
	)
}
