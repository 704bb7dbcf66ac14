package spokecluster_test

import (
	"context"
	"errors"
	"io/fs"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/controllers/hub/spokecluster"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/testing/testcluster"
	"pennant.dev/pennant/manifests"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs the controller with the hub's RBAC, and returns an administrator's client.
func start(t *testing.T) client.Client {
	ctrl.SetLogger(logr.Discard())
	scheme := runtime.NewScheme()
	must(t, errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	cluster, err := testcluster.Start(context.WithoutCancel(t.Context()), testcluster.Options{CRDs: []fs.FS{manifests.HubCRDs()}})
	must(t, err)
	t.Cleanup(cluster.Stop)
	hub, err := cluster.InstallHubRights(t.Context())
	must(t, err)
	mgr, err := ctrl.NewManager(hub, ctrl.Options{Scheme: scheme, Metrics: metrics.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)}})
	must(t, err)
	must(t, index.Register(t.Context(), mgr.GetFieldIndexer()))
	must(t, spokecluster.Setup(mgr))
	done := make(chan error, 1)
	go func() { done <- mgr.Start(t.Context()) }()
	t.Cleanup(func() { must(t, <-done) })
	admin, err := client.New(cluster.Config, client.Options{Scheme: scheme})
	must(t, err)
	return admin
}

func TestOnAHub(t *testing.T) {
	admin := start(t)
	t.Run("a cluster's namespace is made again, and outlives it", func(t *testing.T) { namespaceIsMadeAgainAndOutlivesItsCluster(t, admin) })
	t.Run("status and events say who steers a cluster", func(t *testing.T) { statusSaysWhoSteersACluster(t, admin) })
	t.Run("status says what a drain waits for", func(t *testing.T) { statusSaysWhatADrainWaitsFor(t, admin) })
}

func namespaceIsMadeAgainAndOutlivesItsCluster(t *testing.T, admin client.Client) {
	ctx := t.Context()
	namespaceOf := func(cluster string) *corev1.Namespace {
		namespace := &corev1.Namespace{}
		testcluster.Eventually(t, "the namespace of "+cluster, func() error {
			return admin.Get(ctx, client.ObjectKey{Name: "cluster-" + cluster}, namespace)
		})
		return namespace
	}
	edge := &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: "edge"}}
	must(t, admin.Create(ctx, edge))
	first := namespaceOf("edge")
	if first.Labels[v1alpha1.LabelCluster] != "edge" {
		t.Errorf("its labels are %v", first.Labels)
	}

	must(t, admin.Delete(ctx, first))
	terminating := namespaceOf("edge")
	terminating.Spec.Finalizers = nil // as Kubernetes' namespace controller would
	must(t, admin.SubResource("finalize").Update(ctx, terminating))
	second := namespaceOf("edge")
	if second.UID == first.UID {
		t.Fatal("the namespace was not deleted")
	}

	must(t, admin.Delete(ctx, edge))
	must(t, admin.Create(ctx, &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: "later"}}))
	namespaceOf("later")
	if after := namespaceOf("edge"); after.ResourceVersion != second.ResourceVersion {
		t.Errorf("detaching the cluster changed its namespace to %v", after)
	}
}
