package scale

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/ops/deploy"
	"pennant.dev/pennant/internal/ops/install"
	"pennant.dev/pennant/internal/ops/sandbox/assets"
	"pennant.dev/pennant/internal/ops/sandbox/controlplane"
	"pennant.dev/pennant/internal/ops/sandbox/process"
)

// patience bounds every wait, unless a hub has its own. It is generous, so that a busy machine fails nothing.
const patience = 10 * time.Minute

// hub is pennant-hub, run as its ServiceAccount against an API server and an etcd of its own.
type hub struct {
	// t is the test or, in the benchmark, the scenario that runs. ctx lasts as long as the hub.
	t        testing.TB
	ctx      context.Context
	patience time.Duration
	dir      string
	group    *process.Group
	// program leads, and followers are the other replicas.
	program   *process.Process
	followers []*process.Process
	flags     []string
	clusters  int
	// peakRSS is the highest that notePeak has seen.
	peakRSS float64

	// config and api are an administrator's.
	config          *rest.Config
	api             client.WithWatch
	adminKubeconfig string
	etcd            string

	gateway, webhook, health, profiler string
}

// etcdQuota is etcd's own recommended maximum. The default of 2 GiB is too near what 10,000 clusters can write between
// two compactions.
const etcdQuota = 8 << 30

// newHub starts the control plane. Everything ends with the test. If dir is set, the data stays there, and a later
// hub takes it up.
func newHub(t testing.TB, dir string, flags []string) *hub {
	var err error
	kept := dir != ""
	if kept {
		dir, err = filepath.Abs(dir)
	} else {
		dir, err = os.MkdirTemp("", "pennant-scale-") //nolint:usetesting // A failed run keeps its logs.
	}
	check(t, err)
	h := &hub{t: t, ctx: t.Context(), patience: patience, dir: dir, flags: flags}
	h.group, err = process.NewGroup(filepath.Join(dir, "logs"))
	check(t, err)
	t.Cleanup(func() {
		if h.group.Stop(); t.Failed() {
			t.Log("The logs are kept in", filepath.Join(dir, "logs"))
		} else if !kept {
			check(t, os.RemoveAll(dir))
		}
	})
	h.gateway, h.webhook, h.health, h.profiler = remembered(h, "gateway.json", h.freeAddress), h.freeAddress(), h.freeAddress(), h.freeAddress()

	programs, err := assets.Find(t.Context(), os.Stderr, controlplane.APIOnly.Programs()...)
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	host, err := controlplane.NewHost(ctx, h.group, programs, dir, fmt.Sprint("--quota-backend-bytes=", etcdQuota))
	check(t, err)
	cluster, err := host.Start(ctx, "hub", controlplane.APIOnly)
	check(t, err)
	h.config, h.adminKubeconfig, h.etcd = cluster.Config, cluster.Kubeconfig, host.EtcdURL()

	scheme, kinds := runtime.NewScheme(), runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme)
	check(t, kinds.AddToScheme(scheme))
	h.api, err = client.NewWithWatch(h.config, client.Options{Scheme: scheme})
	check(t, err)
	h.install(ctx, cluster)
	return h
}

func (h *hub) install(ctx context.Context, cluster *controlplane.Cluster) {
	check(h.t, install.Hub(ctx, h.config, install.HubOptions{
		Workload: deploy.Workload{External: true}, Repo: h.serveOrigin(), Branch: branch,
		GatewayAddress: h.gateway, AggregatedAPI: new(false), Progress: io.Discard,
	}))
	account, err := cluster.ServiceAccountConfig(ctx, v1alpha1.HubNamespace, deploy.HubServiceAccount)
	check(h.t, err)
	check(h.t, controlplane.WriteKubeconfig(filepath.Join(h.dir, "kubeconfig"), account, "hub", v1alpha1.HubNamespace))
}

func (h *hub) freeAddress() string {
	address, err := process.FreeAddress()
	check(h.t, err)
	return address
}

// start runs pennant-hub, with the same name, ports and store each time.
func (h *hub) start() {
	h.program = h.startReplica(0, "--gateway-listen="+h.gateway, "--webhook-listen="+h.webhook, "--health-listen="+h.health, "--pprof-listen="+h.profiler)
	h.awaitHealthy(h.health)
}

func (h *hub) startReplica(i int, listenFlags ...string) *process.Process {
	path, err := filepath.Abs("../../bin/pennant-hub")
	check(h.t, err)
	program, err := h.group.Start("pennant-hub."+replicaName(i), exec.Command(path, slices.Concat([]string{
		"--kubeconfig=" + filepath.Join(h.dir, "kubeconfig"), "--store=" + filepath.Join(h.dir, "store"), "--proxy-listen=", "--replica-name=" + replicaName(i),
	}, listenFlags, h.flags)...))
	if err != nil {
		h.t.Fatalf("run make build first: %v", err)
	}
	return program
}

func (h *hub) awaitHealthy(address string) {
	h.await("pennant-hub to be ready", process.Responds(http.DefaultClient, "http://"+address+"/readyz"))
}

// await polls, so it is not for what is timed to the millisecond.
func (h *hub) await(what string, condition func(context.Context) error) {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), h.patience)
	defer cancel()
	check(h.t, h.group.WaitFor(ctx, what, condition))
}

// watchUntil gives done each object of a kind in the namespace fleet, and each change, until it returns true. It gives
// up at once if a process dies.
func watchUntil[T client.Object](h *hub, what string, kind client.ObjectList, done func(T) bool) {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), h.patience)
	defer cancel()
	go wait.UntilWithContext(ctx, func(context.Context) {
		if h.group.Err() != nil {
			cancel()
		}
	}, time.Second)
	var (
		last    T
		failure error
	)
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) { // The API server may refuse a watch, or end it.
		events, err := h.api.Watch(ctx, kind, client.InNamespace(v1alpha1.FleetNamespace))
		if failure = err; err != nil {
			continue
		}
		for event := range events.ResultChan() {
			if object, ok := event.Object.(T); ok {
				if last = object; done(object) {
					events.Stop()
					return
				}
			}
		}
	}
	h.t.Fatalf("gave up waiting for %s (%v); last seen: %.4000s", what, errors.Join(failure, h.group.Err()), fmt.Sprintf("%+v", last))
}
