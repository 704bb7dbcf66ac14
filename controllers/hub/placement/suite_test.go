package placement_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"filippo.io/age"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/controllers/hub/placement"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/ownership"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/hub/snapshots"
	"pennant.dev/pennant/internal/hub/store"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/kube/tolerant"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/testing/testcluster"
	"pennant.dev/pennant/manifests"
	"pennant.dev/pennant/renderer"
	"pennant.dev/pennant/sources"
)

// edge is the one cluster. The tests report for its agent, so that they decide the order of events.
const edge = "edge"

var (
	scheme  = runtime.NewScheme()
	cluster *testcluster.Cluster
	admin   client.Client
	planner *plan.Planner
	source  = v1alpha1.SourceReference{Kind: "GitRepository", Name: "repo"}
)

func must[T any](value T, err error) T {
	utilruntime.Must(err)
	return value
}

func TestMain(m *testing.M) {
	renderer.RunWorkerIfAsked()
	ctrl.SetLogger(logr.Discard())
	utilruntime.Must(new(runtime.NewSchemeBuilder(corev1.AddToScheme, v1alpha1.AddToScheme)).AddToScheme(scheme))
	ctx := context.Background()
	cluster = must(testcluster.Start(ctx, testcluster.Options{CRDs: []fs.FS{manifests.HubCRDs()}}))
	defer cluster.Stop()
	cluster.Config.QPS = -1
	builds := renderer.New(renderer.Options{Lazy: true})
	defer builds.Close()
	admin, planner = must(tolerant.NewClient(cluster.Config, client.Options{Scheme: scheme})), plan.New(builds)

	spoke := &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: edge}}
	utilruntime.Must(admin.Create(ctx, spoke))
	spoke.Status.ObservedGeneration = spoke.Generation
	condition.Set(&spoke.Status.Observed, v1alpha1.ConditionConnected, metav1.ConditionTrue, "Connected", "")
	utilruntime.Must(admin.Status().Update(ctx, spoke))
	utilruntime.Must(admin.Create(ctx, &v1alpha1.SpokeIdentity{ObjectMeta: metav1.ObjectMeta{Name: edge}, Spec: v1alpha1.SpokeIdentitySpec{
		ClusterUID: "uid", PublicKey: "unused", EncryptionKey: must(age.GenerateX25519Identity()).Recipient().String(),
	}}))
	m.Run()
}

// hub is the controller, running for one test, which has a namespace and a ClusterSet of its own.
type hub struct {
	t       *testing.T
	ns      string
	options placement.Options
	stop    func()
	// watched are the namespaces in its cache. Nil is all.
	watched map[string]cache.Config
}

var hubs int

func newHub(t *testing.T) *hub {
	hubs++
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	h := &hub{t: t, ns: fmt.Sprint("test-", hubs), options: placement.Options{
		Snapshots: snapshots.New(), Pins: commits.NewPins(), Planner: planner, Store: must(store.OpenDir(t.TempDir())),
		Signer: must(bundle.NewSigner(key)), Verifier: must(bundle.NewVerifier(&key.PublicKey)),
	}}
	h.watched = map[string]cache.Config{h.ns: {}}
	h.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: h.ns}})
	h.create(h.grant())
	t.Cleanup(func() { _ = admin.Delete(context.Background(), h.grant()) })
	h.start()
	return h
}

func (h *hub) grant() *v1alpha1.ClusterSet {
	return &v1alpha1.ClusterSet{ObjectMeta: metav1.ObjectMeta{Name: h.ns}, Spec: v1alpha1.ClusterSetSpec{All: true, Grants: []v1alpha1.Grant{{
		Namespace: h.ns, Identity: v1alpha1.Identity{Type: v1alpha1.IdentityServiceAccount, ServiceAccount: &v1alpha1.ServiceAccountReference{Namespace: "a", Name: "b"}},
	}}}}
}

func (h *hub) start() {
	mgr := must(ctrl.NewManager(cluster.Config, ctrl.Options{
		NewCache: tolerant.NewCache, NewClient: tolerant.NewClient,
		Scheme: scheme, Metrics: metrics.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
		Cache:  cache.Options{DefaultNamespaces: h.watched},
		Client: client.Options{Cache: &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}},
	}))
	ctx, cancel := context.WithCancel(context.Background())
	h.check(index.Register(ctx, mgr.GetFieldIndexer()))
	h.check(placement.Setup(mgr, h.options))
	done := make(chan error, 1)
	go func() { done <- mgr.Start(ctx) }()
	h.stop = sync.OnceFunc(func() { cancel(); h.check(<-done) })
	h.t.Cleanup(h.stop)
}

func (h *hub) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *hub) create(object client.Object) {
	h.t.Helper()
	h.check(admin.Create(h.t.Context(), object))
}

// place creates a Placement of the folder with its name.
func (h *hub) place(name string, edit ...func(*v1alpha1.Placement)) *v1alpha1.Placement {
	p := &v1alpha1.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: h.ns, Name: name}}
	p.Spec.SourceRef, p.Spec.Clusters.All, p.Spec.Template.Path = &source, true, name
	for _, edit := range edit {
		edit(p)
	}
	h.create(p)
	return p
}

// push publishes a commit in which each folder has ConfigMaps of these names.
func (h *hub) push(folders map[string]string) {
	dir := h.t.TempDir()
	for folder, names := range folders {
		var manifests string
		for name := range strings.FieldsSeq(names) {
			manifests += fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %q}}\n", name)
		}
		h.check(os.Mkdir(filepath.Join(dir, folder), 0o755))
		h.check(os.WriteFile(filepath.Join(dir, folder, "all.yaml"), []byte(manifests), 0o644))
	}
	h.options.Snapshots.Publish(snapshots.KeyOf(h.ns, source), must(sources.FromDir(dir)))
}

func (h *hub) bundle(placement string) (*v1alpha1.Bundle, bundle.Statement, error) {
	b := &v1alpha1.Bundle{}
	if err := admin.Get(h.t.Context(), client.ObjectKey{Namespace: h.ns, Name: v1alpha1.BundleName(placement, edge)}, b); err != nil {
		return nil, bundle.Statement{}, err
	}
	statement, err := h.options.Verifier.Open(b.Spec.Envelope)
	return b, statement, err
}

// await returns a Placement's statement once it passes a test.
func (h *hub) await(placement, what string, test func(bundle.Statement) bool) (statement bundle.Statement) {
	h.t.Helper()
	testcluster.Eventually(h.t, placement+"'s statement "+what, func() (err error) {
		if _, statement, err = h.bundle(placement); err == nil && !test(statement) {
			err = fmt.Errorf("it is %+v", statement)
		}
		return err
	})
	return statement
}

func anyStatement(bundle.Statement) bool { return true }

func otherContent(than bundle.Statement) func(bundle.Statement) bool {
	return func(s bundle.Statement) bool { return s.ContentID != than.ContentID }
}

// keeps returns a test of whom a statement keeps a ConfigMap for.
func keeps(name, forWhom string) func(bundle.Statement) bool {
	return func(s bundle.Statement) bool {
		return ownership.KeptBy(s).For(bundle.ObjectKey{Kind: "ConfigMap", Namespace: "default", Name: name}) == forWhom
	}
}

// report writes that the agent is Ready at a Placement's present statement, with these ConfigMaps left over.
func (h *hub) report(placement string, leftovers ...string) bundle.Statement {
	h.t.Helper()
	var keys []bundle.ObjectKey
	for _, name := range leftovers {
		keys = append(keys, bundle.ObjectKey{Kind: "ConfigMap", Name: name})
	}
	return h.reportList(placement, ownership.EncodeLeftovers(keys))
}

func (h *hub) reportList(placement string, leftovers *v1alpha1.Leftovers) (statement bundle.Statement) {
	h.t.Helper()
	h.await(placement, "exists", anyStatement)
	h.check(retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		var b *v1alpha1.Bundle
		if b, statement, err = h.bundle(placement); err != nil {
			return err
		}
		condition.Ready.Because(v1alpha1.ReasonHealthy, "").Write(&b.Status.Observed, b.Generation)
		b.Status.Sequence, b.Status.HealthySequence, b.Status.Leftovers = statement.Sequence, statement.Sequence, leftovers
		return admin.Status().Update(h.t.Context(), b)
	}))
	return statement
}

func (h *hub) awaitReason(placement, reason string) {
	h.t.Helper()
	testcluster.Eventually(h.t, placement+" is "+reason, func() error {
		var p v1alpha1.Placement
		err := admin.Get(h.t.Context(), client.ObjectKey{Namespace: h.ns, Name: placement}, &p)
		if state, current := condition.Read(p.Status.Conditions, p.Generation); err == nil && (!current || state.Reason != reason) {
			err = fmt.Errorf("it is %+v", state)
		}
		return err
	})
}
