package clusterset

import (
	"io/fs"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/tolerant"
	"pennant.dev/pennant/internal/testing/testcluster"
	"pennant.dev/pennant/manifests"
)

func TestAChangeToOneClusterReadsOnlyThatOne(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	scheme := runtime.NewScheme()
	check(v1alpha1.AddToScheme(scheme))
	server, err := testcluster.Start(t.Context(), testcluster.Options{CRDs: []fs.FS{manifests.HubCRDs()}})
	check(err)
	defer server.Stop()
	server.Config.QPS = -1
	api, err := tolerant.NewClient(server.Config, client.Options{Scheme: scheme})
	check(err)
	env := func(name string) map[string]string { return map[string]string{"env": name} }
	clusters := map[string]*v1alpha1.SpokeCluster{}
	for _, name := range []string{"a", "b", "c", "d"} {
		clusters[name] = &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: env("prod")}}
		check(api.Create(t.Context(), clusters[name]))
	}
	known, set := memberships{bySet: map[string]*membership{}}, &v1alpha1.ClusterSet{}
	expect := func(after, selected string, want, wantRead int) {
		t.Helper()
		set.Spec.Selector = &metav1.LabelSelector{MatchLabels: env(selected)}
		selector, err := selection.Members(set)
		check(err)
		got, read, err := known.count(t.Context(), api, set, selector)
		if check(err); got != want || read != wantRead {
			t.Errorf("after %s: counted %d from %d, want %d from %d", after, got, read, want, wantRead)
		}
	}
	expect("the start", "prod", 4, 4)
	clusters["a"].Labels = env("test")
	check(api.Update(t.Context(), clusters["a"]))
	known.note(clusters["a"])
	expect("a new label", "prod", 3, 1)
	check(api.Delete(t.Context(), clusters["b"]))
	known.note(clusters["b"])
	expect("a deletion", "prod", 2, 1)
	expect("nothing", "prod", 2, 0)
	expect("a new selector", "test", 1, 3)
	known.note(&v1alpha1.Fleet{})
	expect("a change to a Fleet", "test", 1, 3)
}
