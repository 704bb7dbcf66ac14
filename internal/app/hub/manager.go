package hub

import (
	"context"
	"errors"
	"time"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/bundlecache"
	"pennant.dev/pennant/internal/hub/leader"
	"pennant.dev/pennant/internal/kube/tolerant"
)

// stopTimeout is how long the controllers have to stop, before the Lease is released regardless.
const stopTimeout = 10 * time.Second

// newManager returns a manager whose clients, and all that are made from its config,
// write only while this replica leads. See leader.Exempt.
func newManager(ctx context.Context, config *rest.Config, replica ReplicaOptions, onLostLease func(error)) (*manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), sourcev1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	election, err := leader.NewElection(config, replica.Name, replica.LeaderLease, onLostLease)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.Wrap(election.Fence)
	options := ctrl.Options{
		Scheme:    scheme,
		NewCache:  tolerant.NewCache,
		NewClient: tolerant.NewClient,
		Metrics:   metrics.Options{BindAddress: "0"},
		Client: client.Options{Cache: &client.CacheOptions{
			DisableFor:                      []client.Object{&corev1.Secret{}},
			EnableReadYourWritesConsistency: new(true),
		}},
		GracefulShutdownTimeout: new(stopTimeout),
	}
	election.Configure(&options)
	bundles := bundlecache.New(election.AnotherSeemsToLead(ctx))
	bundles.Configure(&options.Cache)
	election.OnAnotherRenewal(bundles.Follow)
	mgr, err := ctrl.NewManager(config, options)
	if err != nil {
		return nil, err
	}
	apiReader, err := tolerant.NewClient(config, client.Options{Scheme: scheme, Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	bundles.Live = apiReader
	return &manager{mgr, apiReader, bundles}, err
}

// manager replaces the one client that a manager's options cannot, and starts the leader's work only once the cache
// has whole Bundles.
type manager struct {
	ctrl.Manager
	apiReader client.Reader
	bundles   *bundlecache.Cache
}

func (m manager) GetAPIReader() client.Reader { return m.apiReader }

func (m manager) Add(runnable ctrlmanager.Runnable) error {
	if r, says := runnable.(ctrlmanager.LeaderElectionRunnable); says && !r.NeedLeaderElection() {
		return m.Manager.Add(runnable)
	}
	return m.Manager.Add(ctrlmanager.RunnableFunc(func(ctx context.Context) error {
		if err := m.bundles.Lead(ctx); err != nil {
			return err
		}
		return runnable.Start(ctx)
	}))
}

// everyReplica is a runnable that does not wait to be elected.
type everyReplica func(context.Context) error

func (run everyReplica) Start(ctx context.Context) error { return run(ctx) }

func (everyReplica) NeedLeaderElection() bool { return false }
