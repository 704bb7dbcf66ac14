package mirror

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
)

func TestAPartialOfferHasOnlyWhatChanged(t *testing.T) {
	var session DeliverySession
	for _, step := range []struct {
		bundles string
		partial bool
		want    string
	}{
		{"web=1 db=1", false, "db=1 web=1"},
		{"web=1 db=1", true, ""},
		{"web=2 db=1", true, "web=2"},
		{"web=2 dns=1", true, "dns=1 -db"},
		{"web=2 dns=1 db=1", true, "db=1"},
		{"web=2 db=1", false, "db=1 web=2"},
		{"web=2", true, "-db"},
	} {
		var bundles []*v1alpha1.Bundle
		for b := range strings.FieldsSeq(step.bundles) {
			placement, envelope, _ := strings.Cut(b, "=")
			bundles = append(bundles, &v1alpha1.Bundle{
				ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: v1alpha1.BundleName(placement, "edge")},
				Spec:       v1alpha1.BundleSpec{Placement: placement, Cluster: "edge", Envelope: envelope},
			})
		}
		desired, _ := session.offer(bundles, step.partial)
		var parts []string
		for _, b := range desired.GetBundles() {
			parts = append(parts, b.GetPlacement()+"="+b.GetEnvelope())
		}
		for _, b := range desired.GetAbsent() {
			parts = append(parts, "-"+b.GetPlacement()+b.GetEnvelope())
		}
		if got := strings.Join(parts, " "); got != step.want || desired.GetPartial() != step.partial {
			t.Fatalf("%+v: got %q, partial: %t", step, got, desired.GetPartial())
		}
	}
}
