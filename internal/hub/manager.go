package hub

import (
	"errors"
	"os"
	"time"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"pennant.dev/pennant/api/v1alpha1"
)

// A short outage of the API server must not cost the lease: a restart drops
// every agent's connection and every build.
const (
	leaseDuration = 60 * time.Second
	renewDeadline = 40 * time.Second
	retryPeriod   = 5 * time.Second
)

func newManager(config *rest.Config) (ctrl.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), sourcev1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	// The pod's name, with nothing random: a container that restarts takes its own
	// lease back at once instead of waiting for it to expire.
	holder, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	lease, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, v1alpha1.HubNamespace, "pennant-hub",
		resourcelock.ResourceLockConfig{Identity: holder}, config, renewDeadline)
	if err != nil {
		return nil, err
	}
	return ctrl.NewManager(config, ctrl.Options{
		Scheme:  scheme,
		Metrics: metrics.Options{BindAddress: "0"},
		Cache:   cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Client: client.Options{Cache: &client.CacheOptions{
			DisableFor:                      []client.Object{&corev1.Secret{}},
			EnableReadYourWritesConsistency: new(true),
		}},
		LeaderElection:                      true,
		LeaderElectionID:                    "pennant-hub",
		LeaderElectionResourceLockInterface: lease,
		LeaderElectionReleaseOnCancel:       true,
		LeaseDuration:                       new(leaseDuration),
		RenewDeadline:                       new(renewDeadline),
		RetryPeriod:                         new(retryPeriod),
	})
}
