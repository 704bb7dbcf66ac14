package bundlecache

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/features"
	featuretesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/kube/tolerant"
	"pennant.dev/pennant/internal/testing/testcluster"
	"pennant.dev/pennant/manifests"
)

var (
	scheme = runtime.NewScheme()
	config *rest.Config
	admin  client.Client
)

func must[T any](value T, err error) T {
	utilruntime.Must(err)
	return value
}

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	cluster := must(testcluster.Start(context.Background(), testcluster.Options{CRDs: []fs.FS{manifests.HubCRDs()}}))
	defer cluster.Stop()
	config = cluster.Config
	config.QPS = -1
	admin = must(tolerant.NewClient(config, client.Options{Scheme: scheme}))
	m.Run()
}

// replica is a Cache with its informers, and counts the Bundles that it fetches.
type replica struct {
	*Cache
	client.Reader
	t       *testing.T
	objects cache.Cache
	fetched atomic.Int32
}

func (r *replica) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	r.fetched.Add(1)
	return r.Reader.Get(ctx, key, object, options...)
}

func start(t *testing.T, anotherLeads bool) *replica {
	r := &replica{Cache: New(anotherLeads), Reader: admin, t: t}
	r.Live = r
	options := cache.Options{Scheme: scheme, Mapper: admin.RESTMapper(), HTTPClient: must(rest.HTTPClientFor(config))}
	r.Configure(&options)
	r.objects = must(tolerant.NewCache(config, options))
	utilruntime.Must(index.Register(t.Context(), r.objects))
	var running sync.WaitGroup
	running.Go(func() { utilruntime.Must(r.objects.Start(t.Context())) })
	t.Cleanup(running.Wait)
	r.objects.WaitForCacheSync(t.Context())
	return r
}

// awaitHolding waits until so many Bundles are stubs, whole in the informer, and whole beside it.
func (r *replica) awaitHolding(stubs, whole, beside int) {
	r.t.Helper()
	testcluster.Eventually(r.t, "what the replica holds", func() error {
		var got [3]int
		for _, b := range r.informer.GetStore().List() {
			if IsStub(b.(*v1alpha1.Bundle)) {
				got[0]++
			} else {
				got[1]++
			}
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, held := range r.held {
			got[2] += len(held)
		}
		if want := [3]int{stubs, whole, beside}; got != want {
			return fmt.Errorf("it is %v, not %v", got, want)
		}
		return nil
	})
}

// awaitEnvelopes waits until a cluster's Bundles are those of want, and checks how many have been fetched so far.
func (r *replica) awaitEnvelopes(cluster string, want map[string]string, fetched int32) {
	r.t.Helper()
	testcluster.Eventually(r.t, "the envelopes of "+cluster, func() error {
		got := map[string]string{}
		for _, listed := range must(r.OfCluster(cluster)) {
			if whole := must(r.Whole(r.t.Context(), listed)); whole != nil {
				got[whole.Spec.Placement] = whole.Spec.Envelope
			}
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			return fmt.Errorf("they are %v", got)
		}
		return nil
	})
	if got := r.fetched.Load(); got != fetched {
		r.t.Errorf("%d Bundles were fetched, want %d", got, fetched)
	}
}

// createBundles gives each of three clusters two Bundles, and returns them by name.
func createBundles(t *testing.T) map[string]*v1alpha1.Bundle {
	utilruntime.Must(admin.DeleteAllOf(t.Context(), &v1alpha1.Bundle{}, client.InNamespace("default")))
	all := map[string]*v1alpha1.Bundle{}
	for _, name := range []string{"db.mine", "web.mine", "db.theirs", "web.theirs", "db.third", "web.third"} {
		placement, cluster, _ := strings.Cut(name, ".")
		all[name] = &v1alpha1.Bundle{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
			Spec:       v1alpha1.BundleSpec{Placement: placement, Cluster: cluster, Envelope: "v1"},
		}
		utilruntime.Must(admin.Create(t.Context(), all[name]))
	}
	return all
}

func TestAFollowerHoldsOnlyItsOwnClustersBundlesWhole(t *testing.T) {
	all := createBundles(t)
	r := start(t, true)
	r.awaitHolding(6, 0, 0)
	r.Hold("mine")
	r.awaitEnvelopes("mine", map[string]string{"db": "v1", "web": "v1"}, 2)
	r.awaitHolding(6, 0, 2)

	earlier := must(index.Find[v1alpha1.Bundle](t.Context(), r.objects, client.ObjectKeyFromObject(all["web.mine"])))
	if err := admin.Update(t.Context(), earlier.DeepCopy()); !apierrors.IsInvalid(err) {
		t.Errorf("writing a stub back: %v", err)
	}
	for _, name := range []string{"web.theirs", "web.mine"} {
		all[name].Spec.Envelope = "v2"
		utilruntime.Must(admin.Update(t.Context(), all[name]))
	}
	r.awaitEnvelopes("mine", map[string]string{"db": "v1", "web": "v2"}, 2)
	if whole := must(r.Whole(t.Context(), earlier)); whole != nil {
		t.Errorf("the stub of an earlier envelope gave %+v", whole.Spec)
	}

	utilruntime.Must(admin.Delete(t.Context(), all["db.mine"]))
	r.awaitHolding(5, 0, 1)
	r.Release("mine")
	r.awaitHolding(5, 0, 0)
}

func TestALeaderHasNoStubs(t *testing.T) {
	createBundles(t)
	for _, streamed := range []bool{true, false} {
		t.Run(fmt.Sprint("streamed lists: ", streamed), func(t *testing.T) {
			featuretesting.SetFeatureDuringTest(t, features.WatchListClient, streamed)
			r, want := start(t, false), map[string]string{"db": "v1", "web": "v1"}
			r.Hold("mine")
			r.awaitHolding(0, 6, 0)
			r.awaitEnvelopes("mine", want, 0)

			r.Follow()
			r.awaitHolding(6, 0, 2)
			r.awaitEnvelopes("mine", want, 0)

			utilruntime.Must(r.Lead(t.Context()))
			for _, b := range r.informer.GetStore().List() {
				if IsStub(b.(*v1alpha1.Bundle)) {
					t.Fatalf("the leader starts with the stub %+v", b)
				}
			}
			r.awaitHolding(0, 6, 0)
			r.awaitEnvelopes("theirs", want, 0)
		})
	}
}

func TestNoObjectStatusIsCachedOrCanBeWrittenBack(t *testing.T) {
	status := &v1alpha1.ProjectedStatus{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "mine.pod-"},
		Spec:       v1alpha1.ProjectedStatusSpec{Cluster: "mine", Object: v1alpha1.ObjectReference{APIVersion: "v1", Kind: "Pod", Name: "a"}},
		Status:     v1alpha1.ProjectedState{Health: v1alpha1.HealthHealthy, ObjectStatus: &runtime.RawExtension{Raw: []byte(`{"phase":"Running"}`)}},
	}
	utilruntime.Must(admin.Create(t.Context(), status))
	r, cached := start(t, false), &v1alpha1.ProjectedStatus{}
	testcluster.Eventually(t, "the status is cached", func() error { return r.objects.Get(t.Context(), client.ObjectKeyFromObject(status), cached) })
	if !index.IsDropped(cached.Status.ObjectStatus.Raw) || cached.Status.Health != v1alpha1.HealthHealthy {
		t.Errorf("the cache has %+v", cached.Status)
	}
	if admin.Update(t.Context(), cached) == nil {
		t.Error("it was written back")
	}
}
