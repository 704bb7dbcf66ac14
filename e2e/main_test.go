// Package e2e tests the built programs as a user would: with git, kubectl and
// pennant, against one sandbox that all the tests share in turn.
package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/ops/sandbox"
	"pennant.dev/pennant/internal/testing/promtest"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// The example fleet's clusters.
const (
	hub     = sandbox.Hub
	prodEU  = "prod-eu"
	prodUS  = "prod-us"
	staging = "staging"
)

var (
	box         *sandbox.Sandbox
	pennantPath string
	// egress lets the API server of prodUS reach a Prometheus.
	egress *promtest.Egress
	// api holds an administrator's client for the hub and for each cluster.
	api = map[string]client.WithWatch{}
)

func TestMain(m *testing.M) {
	flag.Parse()
	ctrllog.SetLogger(logr.Discard())
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	if pennantPath, err = filepath.Abs("../bin/pennant"); err != nil {
		return 0, err
	}
	if _, err := os.Stat(pennantPath); err != nil {
		return 0, fmt.Errorf("run make build first: %w", err)
	}
	dir, err := os.MkdirTemp("", "pennant-e2e-")
	if err != nil {
		return 0, err
	}
	ctx := context.Background()
	if egress, err = promtest.StartEgress(); err != nil {
		return 0, err
	}
	defer egress.Close()
	if box, err = sandbox.Up(ctx, sandbox.Options{
		Dir: dir, Exec: true, OwnerPID: os.Getpid(), Pennant: pennantPath, Progress: os.Stderr,
		SpokeAPIServerFlags: map[string][]string{prodUS: egress.APIServerFlags()},
	}); err != nil {
		return 0, err
	}
	if err := connect(); err != nil {
		return 0, err
	}
	if code = m.Run(); code != 0 {
		fmt.Fprintln(os.Stderr, "The logs are kept in", box.Logs())
		return code, nil
	}
	if _, err := sandbox.Down(ctx, dir); err != nil {
		return 0, err
	}
	return 0, os.RemoveAll(dir)
}

func connect() error {
	scheme := runtime.NewScheme()
	for _, add := range []func(*runtime.Scheme) error{clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme, sourcev1.AddToScheme} {
		if err := add(scheme); err != nil {
			return err
		}
	}
	for _, name := range append([]string{hub}, box.Clusters...) {
		config, err := clientcmd.BuildConfigFromFlags("", box.Kubeconfig(name))
		if err != nil {
			return err
		}
		config.QPS = -1
		if api[name], err = client.NewWithWatch(config, client.Options{Scheme: scheme}); err != nil {
			return err
		}
	}
	return nil
}
