package placement_test

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/testing/testcluster"
)

func TestADeletedPlacementStaysUntilItsFreezeEnds(t *testing.T) {
	h := newHub(t)
	h.push(map[string]string{"web": "a"})
	p := h.place("web")
	h.report("web")
	freeze := &v1alpha1.DeliveryWindow{ObjectMeta: metav1.ObjectMeta{Namespace: h.ns, Name: "freeze"}, Spec: v1alpha1.DeliveryWindowSpec{
		Type: v1alpha1.WindowDeny, Clusters: v1alpha1.ClusterSelection{All: true},
		From: &metav1.Time{Time: time.Now().Add(-time.Hour)}, Until: &metav1.Time{Time: time.Now().Add(time.Hour)},
	}}
	h.stop() // So that the hub cannot see the deletion before the freeze.
	h.create(freeze)
	h.check(admin.Delete(t.Context(), p))
	h.start()
	h.awaitReason("web", rollout.ReasonWaitingForWindow)
	h.await("web", "still applies", func(s bundle.Statement) bool { return s.Action == bundle.Apply })

	freeze.Spec.Until.Time = time.Now().Add(1500 * time.Millisecond)
	h.check(admin.Update(t.Context(), freeze))
	h.await("web", "withdraws", func(s bundle.Statement) bool { return s.Action == bundle.Withdraw })
	h.awaitGone(p)
}

func TestASkipInFleetIsDeletedOnceTheTenantsPlacementIsGone(t *testing.T) {
	h := newHub(t)
	h.stop()
	h.push(map[string]string{"web": "a"})
	h.place("web")
	h.check(client.IgnoreAlreadyExists(admin.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.FleetNamespace}})))
	skip := func(placement string) *v1alpha1.Approval {
		approval := &v1alpha1.Approval{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.FleetNamespace, Name: h.ns + "." + placement}, Spec: v1alpha1.ApprovalSpec{
			PlacementRef: v1alpha1.LocalReference{Name: placement}, PlacementNamespace: h.ns, Gate: v1alpha1.GateWindow, PlanDigest: "any", Skip: true,
		}}
		h.create(approval)
		return approval
	}
	kept, stale := skip("web"), skip("gone")
	h.watched = nil
	h.start()
	h.await("web", "exists", anyStatement)
	testcluster.Eventually(t, "the Approval is gone", func() error {
		if err := admin.Get(t.Context(), client.ObjectKeyFromObject(stale), stale); err != nil {
			return client.IgnoreNotFound(err)
		}
		return errors.New("it is still there")
	})
	h.check(admin.Get(t.Context(), client.ObjectKeyFromObject(kept), kept))
}
