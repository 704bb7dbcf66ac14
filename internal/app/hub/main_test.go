package hub_test

import (
	"context"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"filippo.io/age"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/app/hub"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/kube/tolerant"
	"pennant.dev/pennant/internal/ops/hubsetup"
	"pennant.dev/pennant/internal/ops/sandbox/gitserver"
	"pennant.dev/pennant/internal/testing/testcluster"
	"pennant.dev/pennant/manifests"
	"pennant.dev/pennant/renderer"
)

// The tests share one hub, with the rights that it is shipped with, and one repository. No agent connects.
var (
	scheme    = runtime.NewScheme()
	cluster   *testcluster.Cluster
	admin     client.Client
	hubConfig *rest.Config
	// repoURL has one ConfigMap in the folders "app" and "chart", and an endless chart in "looping".
	repoURL string
)

func must[T any](value T, err error) T {
	utilruntime.Must(err)
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMain(m *testing.M) {
	renderer.RunWorkerIfAsked()
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	kinds := runtime.NewSchemeBuilder(corev1.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme, sourcev1.AddToScheme)
	utilruntime.Must(kinds.AddToScheme(scheme))
	ctx := context.Background()
	cluster = must(testcluster.Start(ctx, testcluster.Options{CRDs: []fs.FS{manifests.HubCRDs(), manifests.FluxCRDs()}}))
	defer cluster.Stop()
	cluster.Config.QPS = -1
	admin = must(tolerant.NewClient(cluster.Config, client.Options{Scheme: scheme}))
	hubConfig = must(cluster.InstallHubRights(ctx))
	hubConfig.QPS = -1
	utilruntime.Must(hubsetup.SetUp(ctx, cluster.Config, hubsetup.FleetSource{}, logr.Discard()))

	root := must(os.MkdirTemp("", "pennant-repo-"))
	defer os.RemoveAll(root)
	repo := filepath.Join(root, "repo")
	const configMap, chart = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n", "{apiVersion: v2, name: a, version: 1.0.0}"
	utilruntime.Must(os.CopyFS(repo, fstest.MapFS{
		"app/a.yaml":               {Data: []byte(configMap)},
		"chart/Chart.yaml":         {Data: []byte(chart)},
		"chart/templates/a.yaml":   {Data: []byte(configMap)},
		"looping/Chart.yaml":       {Data: []byte(chart)},
		"looping/templates/a.yaml": {Data: []byte("{{ range 1000000000000 }}{{ end }}")},
	}))
	for _, args := range []string{"init --template= --initial-branch=main", "add .", "-c user.name=Test -c user.email=test@example.com commit --message=first"} {
		git := exec.CommandContext(ctx, "git", strings.Fields(args)...)
		git.Dir, git.Env = repo, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		must(git.Output())
	}
	server := httptest.NewServer(must(gitserver.New(root)))
	defer server.Close()
	repoURL = server.URL + "/repo"
	m.Run()
}

// hubStarted is set by the one test that starts a hub. A process cannot register the hub's metrics twice.
var hubStarted bool

func startHub(t *testing.T) {
	hubStarted = true
	const anyPort = "127.0.0.1:0"
	options := hub.Options{
		Config: hubConfig, Store: hub.StoreOptions{Location: t.TempDir()}, Replica: hub.ReplicaOptions{Name: "hub", LeaderLease: 10 * time.Minute},
		Builds:         hub.BuildOptions{Timeout: time.Hour, TotalMemory: 2 << 30}, // two workers
		GatewayAddress: anyPort, WebhookAddress: anyPort, HealthAddress: anyPort, OfflineAfter: 10 * time.Minute, Log: logr.Discard(),
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := hub.Run(t.Context(), options); t.Context().Err() == nil {
			t.Errorf("the hub stopped: %v", err)
		}
	}()
	t.Cleanup(func() { <-stopped })
}

// specs has a valid spec for each kind that the hub watches. NAME is that of a tenant, and of its cluster and source.
var specs = map[string]string{
	"Approval":           `{placementRef: {name: NAME}, gate: removal, planDigest: "sha256:` + strings.Repeat("a", 64) + `"}`,
	"Bundle":             `{placement: NAME, cluster: NAME, envelope: e}`,
	"ClusterSet":         `{all: true, grants: [{namespace: NAME, identity: {type: Agent}}]}`,
	"DeliveryWindow":     `{type: Deny, schedule: "0 2 * * *", duration: 1h, clusters: {names: [NAME]}}`,
	"Fleet":              `{sourceRef: {kind: GitRepository, name: NAME}}`,
	"GitRepository":      `{url: "URL", interval: 1h}`,
	"Notification":       `{type: Webhook, secretRef: {name: absent}}`,
	"OCIRepository":      `{url: "oci://127.0.0.1/unused", interval: 1h, suspend: true}`,
	"Placement":          `{sourceRef: {kind: GitRepository, name: NAME}, clusters: {names: [NAME]}, template: {path: app}}`,
	"PlacementDefaults":  `{pruneLimit: 1}`,
	"PlacementSet":       `{folders: "*", template: {metadata: {name: a}, spec: {clusters: {names: [NAME]}, template: {path: app}}}}`,
	"ProjectedStatus":    `{cluster: NAME, object: {apiVersion: v1, kind: Pod, name: a}}`,
	"Projection":         `{clusters: {names: [NAME]}, resources: [{apiVersion: v1, kind: Pod}]}`,
	"ProjectionTally":    `{replica: NAME}`,
	"Release":            `{placement: NAME, number: 1}`,
	"ReplicatedResource": `{clusters: {names: [NAME]}, serviceAccountName: a, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}`,
	"SpokeCluster":       `{}`,
	"SpokeIdentity":      `{clusterUID: NAME, publicKey: unused, encryptionKey: ` + must(age.GenerateX25519Identity()).Recipient().String() + `}`,
}

// newObject returns a valid object of a tenant. The API server ignores the namespace of a cluster-scoped one.
func newObject(kind, tenant, name string) *unstructured.Unstructured {
	var spec map[string]any
	utilruntime.Must(yaml.Unmarshal([]byte(strings.NewReplacer("NAME", tenant, "URL", repoURL).Replace(specs[kind])), &spec))
	object := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	if kind == sourcev1.GitRepositoryKind || kind == sourcev1.OCIRepositoryKind {
		object.SetAPIVersion(sourcev1.GroupVersion.String())
	}
	object.SetNamespace(tenant)
	object.SetName(name)
	return object
}

// addTenant creates a namespace, and objects of the same name.
func addTenant(t *testing.T, name string, kinds ...string) (objects []*unstructured.Unstructured) {
	t.Helper()
	check(t, admin.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	for _, kind := range kinds {
		object := newObject(kind, name, name)
		check(t, admin.Create(t.Context(), object))
		objects = append(objects, object)
	}
	return objects
}

// awaitState waits until an object's conditions are about its spec, and pass a test.
func awaitState(t *testing.T, object *unstructured.Unstructured, what string, test func(condition.State) bool) {
	t.Helper()
	testcluster.Eventually(t, fmt.Sprint(object.GetKind(), " ", object.GetName(), " ", what), func() error {
		live := object.DeepCopy()
		if err := admin.Get(t.Context(), client.ObjectKeyFromObject(object), live); err != nil {
			return err
		}
		var status v1alpha1.Observed
		fields, _ := live.Object["status"].(map[string]any)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status); err != nil {
			return err
		}
		if state, current := condition.Read(status.Conditions, live.GetGeneration()); !current || !test(state) {
			return fmt.Errorf("it is %+v", state)
		}
		return nil
	})
}
