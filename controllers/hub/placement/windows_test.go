package placement_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/protocol/bundle"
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
