package promtest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/ops/sandbox/process"
	"pennant.dev/pennant/internal/testing/testcluster"
)

const prometheusConfig = `scrape_configs:
- {job_name: app, scrape_interval: 500ms, static_configs: [{targets: [%q]}]}
`

// Prometheus scrapes one gauge, error_ratio, from a server of the test.
type Prometheus struct {
	// Address is where it listens.
	Address string
	ratio   atomic.Value
}

// Start runs a Prometheus until the test ends, or skips the test if there is none on PATH.
func Start(t *testing.T) *Prometheus {
	t.Helper()
	program, err := exec.LookPath("prometheus")
	if err != nil {
		t.Skip("prometheus is not on PATH")
	}
	p, dir := &Prometheus{}, t.TempDir()
	p.ratio.Store("0")
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = fmt.Fprintln(w, "error_ratio", p.ratio.Load())
	}))
	t.Cleanup(app.Close)
	config := filepath.Join(dir, "config.yaml")
	check(t, os.WriteFile(config, fmt.Appendf(nil, prometheusConfig, app.Listener.Addr().String()), 0o600))
	p.Address, err = process.FreeAddress()
	check(t, err)
	group, err := process.NewGroup(filepath.Join(dir, "logs"))
	check(t, err)
	t.Cleanup(group.Stop)
	_, err = group.Start("prometheus", exec.Command(program, "--config.file="+config, "--storage.tsdb.path="+filepath.Join(dir, "data"),
		"--web.listen-address="+p.Address, "--scrape.discovery-reload-interval=100ms"))
	check(t, err)
	check(t, group.WaitFor(t.Context(), "Prometheus", process.Responds(http.DefaultClient, "http://"+p.Address+"/-/ready")))
	return p
}

// SetErrorRatio changes the gauge, and waits until Prometheus has it. A scrape that times out on a slow machine
// ends the series for a moment, so use Query.
func (p *Prometheus) SetErrorRatio(t *testing.T, value string) {
	t.Helper()
	p.ratio.Store(value)
	testcluster.Eventually(t, "Prometheus to have scraped "+value, func() error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+p.Address+"/api/v1/query?query="+url.QueryEscape(Query), nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		if err == nil && !strings.Contains(string(body), `"`+value+`"`) {
			err = fmt.Errorf("it answers %s", body)
		}
		return err
	})
}

// Query gives the last value of the gauge.
const Query = "last_over_time(error_ratio[10m])"

// Expose puts a server on 127.0.0.1 behind a Service in the namespace default, until the test ends. The cluster's API
// server must run with the proxy's flags.
func (*Egress) Expose(t *testing.T, config *rest.Config, name, address string) v1alpha1.ServicePort {
	t.Helper()
	core, err := corev1client.NewForConfig(config)
	check(t, err)
	const namespace, servicePort = metav1.NamespaceDefault, 9090
	ctx, named := context.WithoutCancel(t.Context()), metav1.ObjectMeta{Name: name}
	// The API server proxies only to an address that a pod has. No scheduler takes this one, so it keeps its status.
	_, err = core.Pods(namespace).Create(ctx, &corev1.Pod{ObjectMeta: named, Spec: corev1.PodSpec{
		SchedulerName: "none", Containers: []corev1.Container{{Name: name, Image: name}},
	}}, metav1.CreateOptions{})
	check(t, err)
	t.Cleanup(func() { check(t, core.Pods(namespace).Delete(ctx, name, metav1.DeleteOptions{})) })
	status := fmt.Appendf(nil, `{"status": {"podIP": %[1]q, "podIPs": [{"ip": %[1]q}]}}`, podIP)
	_, err = core.Pods(namespace).Patch(ctx, name, types.MergePatchType, status, metav1.PatchOptions{}, "status")
	check(t, err)
	_, err = core.Services(namespace).Create(ctx, &corev1.Service{ObjectMeta: named, Spec: corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone, Ports: []corev1.ServicePort{{Port: servicePort}},
	}}, metav1.CreateOptions{})
	check(t, err)
	// That deletes its Endpoints too.
	t.Cleanup(func() { check(t, core.Services(namespace).Delete(ctx, name, metav1.DeleteOptions{})) })

	port := netip.MustParseAddrPort(address).Port()
	post := func(path, body string, args ...any) {
		check(t, core.RESTClient().Post().AbsPath(path).SetHeader("Content-Type", "application/json").Body(fmt.Appendf(nil, body, args...)).Do(ctx).Error())
	}
	post("/api/v1/namespaces/default/endpoints", `{"metadata": {"name": %[1]q}, "subsets": [{"ports": [{"port": %[3]d}],
		"addresses": [{"ip": %[2]q, "targetRef": {"kind": "Pod", "namespace": "default", "name": %[1]q}}]}]}`, name, podIP, port)
	// Later versions of Kubernetes read EndpointSlices instead.
	const slices = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
	post(slices, `{"metadata": {"name": %[1]q, "labels": {"kubernetes.io/service-name": %[1]q}}, "addressType": "IPv4", "ports": [{"port": %[3]d}],
		"endpoints": [{"addresses": [%[2]q], "conditions": {"ready": true}, "targetRef": {"kind": "Pod", "namespace": "default", "name": %[1]q}}]}`, name, podIP, port)
	t.Cleanup(func() { check(t, core.RESTClient().Delete().AbsPath(slices, name).Do(ctx).Error()) })
	testcluster.Eventually(t, "the API server to reach Service "+name, func() error {
		return core.RESTClient().Get().AbsPath("/api/v1/namespaces/default/services", fmt.Sprint(name, ":", servicePort), "proxy/-/ready").Do(ctx).Error()
	})
	return v1alpha1.ServicePort{Namespace: namespace, Name: name, Port: servicePort}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
