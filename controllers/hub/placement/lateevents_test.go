package placement_test

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/controllers/hub/placement"
	"pennant.dev/pennant/internal/delivery/commits"
)

func TestAPassSeesThatItsCommitHasSuspendedAClusterBeforeTheEventComes(t *testing.T) {
	spoke := &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: "suspended-in-git"}}
	utilruntime.Must(admin.Create(t.Context(), spoke))
	t.Cleanup(func() { _ = admin.Delete(context.Background(), spoke) })
	fleet := v1alpha1.Fleet{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.FleetNamespace, Name: "fleet", UID: "uid"}}
	pin := func() commits.Alignment {
		commit := &commits.Commit{FleetUID: fleet.UID, Stamps: map[commits.Key]commits.Stamp{{Kind: "SpokeCluster", Name: spoke.Name}: commits.StampOf(spoke)}}
		return commits.Alignment{Fleets: []v1alpha1.Fleet{fleet}, Pinned: map[types.NamespacedName]*commits.Commit{client.ObjectKeyFromObject(&fleet): commit}}
	}
	var roster placement.RosterWithoutEvents
	must(roster.Read(t.Context(), admin, pin()))

	spoke.Annotations = map[string]string{v1alpha1.AnnotationSuspend: "true"}
	utilruntime.Must(admin.Update(t.Context(), spoke))
	pins := pin()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := roster.Read(ended, admin, pins); err == nil {
		t.Error("it took the commit without reading the clusters")
	}
	if !must(roster.Read(t.Context(), admin, pins))[spoke.Name].Suspended() {
		t.Error("the cluster is not suspended")
	}
}
