package spokecluster_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/testing/testcluster"
)

func statusSaysWhatADrainWaitsFor(t *testing.T, admin client.Client) {
	ctx, cluster := t.Context(), &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: "drained"}, Spec: v1alpha1.SpokeClusterSpec{Drain: true}}
	await := func(want string) {
		t.Helper()
		testcluster.Eventually(t, "status.drain to be "+want, func() error {
			var found v1alpha1.SpokeCluster
			if err := admin.Get(ctx, client.ObjectKeyFromObject(cluster), &found); err != nil || found.Status.Drain != want {
				return fmt.Errorf("it is %q (%w)", found.Status.Drain, err)
			}
			return nil
		})
	}
	place := func(name string, scheduling *v1alpha1.Scheduling) (*v1alpha1.Placement, *v1alpha1.Bundle) {
		p := &v1alpha1.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name}}
		p.Spec.Clusters.All, p.Spec.Template.Path, p.Spec.Scheduling = true, name, scheduling
		b := &v1alpha1.Bundle{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name + ".drained"}, Spec: v1alpha1.BundleSpec{Placement: name, Cluster: "drained"}}
		must(t, admin.Create(ctx, p))
		must(t, admin.Create(ctx, b))
		return p, b
	}
	must(t, admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team"}}))
	must(t, admin.Create(ctx, cluster))
	place("everywhere", nil)
	api, _ := place("api", &v1alpha1.Scheduling{Count: 1})
	_, job := place("job", &v1alpha1.Scheduling{Count: 1})
	await("waiting for team/api, team/job")
	must(t, admin.Delete(ctx, job))
	await("waiting for team/api")
	must(t, admin.Patch(ctx, api, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"scheduling":null}}`))))
	await("done")
	must(t, admin.Patch(ctx, cluster, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"drain":false}}`))))
	await("")
}
