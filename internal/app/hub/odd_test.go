package hub_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/kube/decode"
	"pennant.dev/pennant/internal/kube/fluxsource"
	"pennant.dev/pennant/internal/ops/overview"
	"pennant.dev/pennant/internal/testing/testcluster"
)

var seed = flag.Uint64("seed", 1, "the seed of the odd objects")

// storeOddObjects gives a new tenant objects of every kind that each have one odd field: every field that Go converts,
// and some of the others. It returns those that the API server has accepted.
func storeOddObjects(t *testing.T, tenant string, random *rand.Rand) (stored []*unstructured.Unstructured) {
	addTenant(t, tenant, "ClusterSet", "SpokeCluster", "SpokeIdentity", "GitRepository")
	var crds apiextensionsv1.CustomResourceDefinitionList
	check(t, admin.List(t.Context(), &crds))
	for _, crd := range crds.Items {
		kind, version, before := crd.Spec.Names.Kind, crd.Spec.Versions[0], len(stored)
		root := *version.Schema.OpenAPIV3Schema
		for i, f := range fieldsOf(root) {
			// Leave out metadata, and the one field that would have the hub call a forge.
			inSpec := f.path[0] == "spec" && !slices.Contains(f.path, "commitStatus")
			if !inSpec && f.path[0] != "status" || !f.converted() && random.IntN(10) > 0 {
				continue
			}
			object := newObject(kind, tenant, fmt.Sprint(tenant, "-", i))
			if kind == "ProjectedStatus" {
				object.Object["status"] = plainValue(root.Properties["status"])
			}
			with(object.Object, root, f.path, f.oddValue(random))
			status := object.Object["status"]
			err := admin.Create(t.Context(), object)
			if err == nil && !inSpec && version.Subresources != nil && version.Subresources.Status != nil {
				patch := must((&unstructured.Unstructured{Object: map[string]any{"status": status}}).MarshalJSON())
				err = client.IgnoreNotFound(admin.Status().Patch(t.Context(), object, client.RawPatch(types.MergePatchType, patch)))
			}
			if err == nil {
				stored = append(stored, object)
			} else if !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
				t.Fatalf("%s with an odd %s: %.500v", kind, f.path, err)
			}
		}
		t.Logf("%s has %d odd objects of the kind %s", tenant, len(stored)-before, kind)
	}
	return append(stored, storeOddRepository(t, tenant, oddDurations[random.IntN(len(oddDurations))]))
}

func storeOddRepository(t *testing.T, tenant, interval string) *unstructured.Unstructured {
	repository := newObject("GitRepository", tenant, "odd-"+interval)
	repository.Object["spec"].(map[string]any)["interval"] = interval
	check(t, admin.Create(t.Context(), repository))
	return repository
}

// wantServed adds a tenant with a cluster of its own. Each of its objects comes after all odd ones in its kind's watch.
func wantServed(t *testing.T, tenant string) {
	t.Helper()
	for _, object := range addTenant(t, tenant, "ClusterSet", "SpokeCluster", "SpokeIdentity", "GitRepository", "Fleet", "Placement", "PlacementSet", "Projection", "ReplicatedResource", "Notification") {
		if kind := object.GetKind(); kind != "SpokeCluster" && kind != "SpokeIdentity" {
			awaitState(t, object, "has a status", func(condition.State) bool { return true })
		}
	}
	testcluster.Eventually(t, tenant+"'s Bundle", func() error {
		return admin.Get(t.Context(), client.ObjectKey{Namespace: tenant, Name: v1alpha1.BundleName(tenant, tenant)}, &v1alpha1.Bundle{})
	})
}

// wantOnlyTheirOwnFailure checks that each object is still as it was written, and says so if it cannot be decoded.
func wantOnlyTheirOwnFailure(t *testing.T, objects []*unstructured.Unstructured) {
	t.Helper()
	undecodable := 0
	for _, object := range objects {
		if kind := object.GetKind(); kind == "Bundle" || kind == "ProjectedStatus" || kind == "ProjectionTally" { // The hub owns these, and removes strays.
			continue
		}
		key, typed := client.ObjectKeyFromObject(object), must(scheme.New(object.GroupVersionKind())).(client.Object)
		check(t, admin.Get(t.Context(), key, typed))
		if problem := decode.Problem(typed); problem != nil {
			undecodable++
			if kind := object.GetKind(); kind != "DeliveryWindow" && kind != "PlacementDefaults" { // These have no status: their Placements name them.
				awaitState(t, object, "shows its cause", func(s condition.State) bool { return s == condition.Stalled.Because(decode.Reason, "%v", problem) })
			}
			check(t, admin.Get(t.Context(), key, typed))
			if err := admin.Update(t.Context(), typed); !apierrors.IsInvalid(err) && !apierrors.IsConflict(err) {
				t.Errorf("writing back a part of %s %s: %v", object.GetKind(), key, err)
			}
		}
		live := object.DeepCopy()
		check(t, admin.Get(t.Context(), key, live))
		if !reflect.DeepEqual(live.Object["spec"], object.Object["spec"]) {
			t.Errorf("the spec of %s %s has changed", object.GetKind(), key)
		}
	}
	if undecodable == 0 {
		t.Error("every object could be decoded")
	}
}

func TestNoStoredObjectStopsTheHub(t *testing.T) {
	if hubStarted {
		t.Skip("a process can start only one hub: run it again with another -seed")
	}
	t.Logf("-seed=%d", *seed)
	random := rand.New(rand.NewPCG(*seed, 0))
	odd := storeOddObjects(t, "before-start", random)
	startHub(t)
	wantServed(t, "first")
	odd = append(odd, storeOddObjects(t, "while-running", random)...)
	wantServed(t, "second")
	wantOnlyTheirOwnFailure(t, odd)

	t.Run("clients list them all", func(t *testing.T) {
		namespace, err := overview.Read(t.Context(), must(overview.NewClient(cluster.Config)), "before-start")
		check(t, err)
		placements, err := must(decode.NewDynamic(cluster.Config)).Resource(v1alpha1.GroupVersion.WithResource("placements")).Namespace("before-start").List(t.Context(), metav1.ListOptions{})
		check(t, err)
		want := len(slices.DeleteFunc(slices.Clone(odd), func(o *unstructured.Unstructured) bool {
			return o.GetKind() != "Placement" || o.GetNamespace() != "before-start"
		}))
		if len(namespace.Placements) != len(placements.Items) || len(placements.Items) < want {
			t.Errorf("got %d and %d Placements, want %d", len(namespace.Placements), len(placements.Items), want)
		}
	})

	t.Run("a source keeps its content while it is broken, and recovers", func(t *testing.T) {
		repository := newObject("GitRepository", "first", "first")
		setInterval := func(interval string) {
			check(t, admin.Patch(t.Context(), repository, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"interval": %q}}`, interval))))
		}
		setInterval("9999999h")
		awaitState(t, repository, "fails", func(s condition.State) bool { return strings.HasPrefix(s.Message, "spec.interval cannot be decoded") })
		check(t, admin.Create(t.Context(), newObject("Placement", "first", "later")))
		testcluster.Eventually(t, "a Bundle from the last commit", func() error {
			return admin.Get(t.Context(), client.ObjectKey{Namespace: "first", Name: v1alpha1.BundleName("later", "first")}, &v1alpha1.Bundle{})
		})
		setInterval("1h")
		awaitState(t, repository, "recovers", func(s condition.State) bool { return s.Phase == condition.Ready })
	})

	t.Run("Projections that do not fit are refused by name", testProjectionsThatDoNotFitAreRefusedByName)

	t.Run("only the oldest objects within a quota are served", testOnlyTheOldestObjectsWithinAQuotaAreServed)
	t.Run("a busy namespace delays no other", testABusyNamespaceDelaysNoOther)

	// This comes last, as the hub then fetches nothing.
	t.Run("under Flux's own CRD, the users of a source show the cause", func(t *testing.T) {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		crd.Name = fluxsource.GitRepository.CRD()
		check(t, admin.Patch(t.Context(), crd, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": null}}`))))
		addTenant(t, "flux")
		repository, fleet := storeOddRepository(t, "flux", "9999999h"), newObject("Fleet", "flux", "flux")
		fleet.Object["spec"] = map[string]any{"sourceRef": map[string]any{"kind": sourcev1.GitRepositoryKind, "name": repository.GetName()}}
		check(t, admin.Create(t.Context(), fleet))
		awaitState(t, fleet, "shows the cause", func(s condition.State) bool {
			return s.Reason == decode.Reason && strings.Contains(s.Message, "odd-9999999h: spec.interval")
		})
	})
}
