package pages

import (
	"strings"
	"testing"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/ops/ui/live"
	"pennant.dev/pennant/internal/ops/ui/screen"
)

func TestAProjectionSaysWhichObjectsItCountsButDoesNotList(t *testing.T) {
	for mirror, want := range map[v1alpha1.Mirror]string{
		v1alpha1.MirrorStatus:   "No object matches",
		v1alpha1.MirrorProblems: "a Deployment or Pod that was last seen Healthy is counted above, but not listed here",
	} {
		p := &live.Projection{Projection: &v1alpha1.Projection{Spec: v1alpha1.ProjectionSpec{
			Resources: []v1alpha1.ProjectedResource{{Kind: "Deployment", Mirror: mirror, Owned: []v1alpha1.OwnedResource{{Kind: "Pod"}}}},
		}}}
		p.Status.Objects = v1alpha1.ObjectCounts{Total: 7, Healthy: 7}
		shown := screen.NewProjection(&live.View{}, p, screen.Location{})
		shown.MayListObjects = true
		var page strings.Builder
		if err := Projection(shown, screen.Location{}).Render(t.Context(), &page); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(page.String(), want) || !strings.Contains(page.String(), "7 healthy") {
			t.Errorf("%s: want %q in %s", mirror, want, page.String())
		}
	}
}
