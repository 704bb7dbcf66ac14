package sandbox

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/ops/deploy"
	"pennant.dev/pennant/internal/ops/install"
	"pennant.dev/pennant/internal/ops/join"
	"pennant.dev/pennant/internal/ops/sandbox/assets"
	"pennant.dev/pennant/internal/ops/sandbox/controlplane"
)

// build takes the sandbox from an empty folder to Ready.
func (s *supervisor) build(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("timed out after %s", s.Timeout))
	defer cancel()
	if err := s.makeFolders(); err != nil {
		return err
	}
	s.progress("Starting Kubernetes for the hub and %s", text.Count(len(s.State.Clusters), "cluster"))
	hub, spokes, err := s.startControlPlanes(ctx)
	if err != nil {
		return err
	}
	hubAPI, err := newHubClient(hub.Config)
	if err != nil {
		return err
	}
	if err := s.serveRepo(ctx, hubAPI); err != nil {
		return err
	}

	s.progress("Installing the hub")
	if err := s.startHub(ctx, hub); err != nil {
		return err
	}
	for i, name := range s.State.Clusters {
		s.progress("Joining %s", name)
		if err := s.startAgent(ctx, name, hub, spokes[i]); err != nil {
			return err
		}
	}
	s.progress("Waiting for the fleet to be Ready")
	if err := s.awaitReady(ctx, hubAPI); err != nil {
		return err
	}
	return s.awaitTunnels(ctx, hub.Config)
}

func (s *supervisor) makeFolders() error {
	for _, dir := range []string{s.Folder.state(), s.Folder.Store(), filepath.Dir(s.Folder.Kubectl())} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
	}
	return os.Symlink(s.Assets[assets.Kubectl], s.Folder.Kubectl())
}

func (s *supervisor) startControlPlanes(ctx context.Context) (hub *controlplane.Cluster, spokes []*controlplane.Cluster, err error) {
	host, err := controlplane.NewHost(ctx, s.group, s.Assets, s.Folder.state())
	if err != nil {
		return nil, nil, err
	}
	host.Exec = s.State.Exec
	starting, ctx := errgroup.WithContext(ctx)
	// An API server that is starved of CPU while it starts gives up and exits.
	starting.SetLimit(4)
	start := func(name string, level controlplane.Level, namespace string, result **controlplane.Cluster, apiServerFlags ...string) {
		starting.Go(func() (err error) {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			if *result, err = host.Start(ctx, name, level, apiServerFlags...); err != nil {
				return err
			}
			s.progress("  %s is up", name)
			return controlplane.WriteKubeconfig(s.Folder.Kubeconfig(name), (*result).Config, name, namespace)
		})
	}
	start(Hub, controlplane.Controllers, v1alpha1.FleetNamespace, &hub, s.HubAPIServerFlags...)
	spokes = make([]*controlplane.Cluster, len(s.State.Clusters))
	for i, name := range s.State.Clusters {
		start(name, controlplane.Workloads, metav1.NamespaceDefault, &spokes[i], s.SpokeAPIServerFlags[name]...)
	}
	err = starting.Wait()
	return hub, spokes, err
}

func (s *supervisor) startHub(ctx context.Context, hub *controlplane.Cluster) error {
	err := install.Hub(ctx, hub.Config, install.HubOptions{
		Workload:       deploy.Workload{External: true},
		Repo:           s.State.RepoURL,
		Branch:         branch,
		GatewayAddress: s.State.GatewayAddress,
		Progress:       io.Discard,
	})
	if err != nil {
		return fmt.Errorf("install the hub: %w", err)
	}
	if err := RouteAggregatedAPI(ctx, hub.Config, s.State.ProxyAddress); err != nil {
		return fmt.Errorf("route the aggregated API to pennant-hub: %w", err)
	}
	return s.startAs(ctx, Hub, hub, v1alpha1.HubNamespace, deploy.HubServiceAccount)
}

func (s *supervisor) startAgent(ctx context.Context, name string, hub, spoke *controlplane.Cluster) error {
	options := join.Options{Workload: deploy.Workload{External: true}, Name: name, Progress: io.Discard}
	if err := join.Join(ctx, hub.Config, spoke.Config, options); err != nil {
		return fmt.Errorf("join %s: %w", name, err)
	}
	return s.startAs(ctx, name, spoke, v1alpha1.AgentNamespace, deploy.AgentServiceAccount)
}

// startAs runs a program with the access that its pod would have, and no more.
func (s *supervisor) startAs(ctx context.Context, name string, cluster *controlplane.Cluster, namespace, serviceAccount string) error {
	config, err := cluster.ServiceAccountConfig(ctx, namespace, serviceAccount)
	if err != nil {
		return err
	}
	if err := controlplane.WriteKubeconfig(s.serviceAccountKubeconfig(name), config, name, namespace); err != nil {
		return err
	}
	return s.programs[name].start(ctx, s.group)
}
