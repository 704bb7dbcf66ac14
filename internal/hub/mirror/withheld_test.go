package mirror

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/protocol/wire"
)

func TestOneNamespacesBundlesCannotCrowdOutAnothers(t *testing.T) {
	envelope := strings.Repeat("e", 1<<20)
	var bundles []*v1alpha1.Bundle
	add := func(namespace, placement string, size int) {
		bundles = append(bundles, &v1alpha1.Bundle{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: v1alpha1.BundleName(placement, "edge")},
			Spec:       v1alpha1.BundleSpec{Placement: placement, Cluster: "edge", Envelope: envelope[:size]},
		})
	}
	add("other", "largest", 1<<20)
	add("greedy", "small", 1<<10)
	for i := range 50 {
		add("greedy", fmt.Sprint("large-", i), 800<<10)
	}
	var session DeliverySession
	desired, changed := session.offer(bundles, false)
	if size := proto.Size(desired); size > wire.MaxDesiredBytes || size < wire.MaxDesiredBytes-1<<20 || len(changed)+len(desired.GetBundles()) != len(bundles) {
		t.Fatalf("%d Bundles are offered in %d bytes, and %d are withheld", len(desired.GetBundles()), size, len(changed))
	}
	for _, key := range changed {
		placement := strings.TrimSuffix(key.Name, ".edge")
		session.record("edge", &wire.AgentReport{Bundles: []*wire.BundleReport{{Namespace: key.Namespace, Placement: placement, State: wire.BundleReport_STATE_READY}}})
		if report := session.reportOn(key); !strings.HasPrefix(placement, "large-") || !strings.HasPrefix(report.GetMessage(), "Placement "+placement+" is not sent") {
			t.Errorf("%s is withheld, with the report %v", key, report)
		}
	}
	last := bundles[len(bundles)-1:]
	if desired, _ := session.offer(last, false); len(desired.GetBundles()) != 1 || session.reportOn(client.ObjectKeyFromObject(last[0])) != nil {
		t.Error("a Bundle is still withheld though there is room")
	}
}
