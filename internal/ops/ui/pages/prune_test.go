package pages

import (
	"strings"
	"testing"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/ops/ui/screen"
)

func TestAHeldPruneSaysWhatWouldGo(t *testing.T) {
	view, at := worstFleet(1, 1), screen.Location{Path: "/"}
	p := view.Placements[0]
	p.Status.PendingApproval = &v1alpha1.PendingApproval{Gate: v1alpha1.GatePrune, PlanDigest: "sha256:00"}
	p.Status.Prune = &v1alpha1.PruneStatus{Cause: "it deletes 2 of 3 objects from edge, and pruneLimit is 1: ConfigMap a, ConfigMap b"}
	var html strings.Builder
	if err := Placement(screen.NewPlacement(view, p, at), Diff{}, at).Render(t.Context(), &html); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"What this change deletes needs approval", p.Status.Prune.Cause, "An approval of what the change deletes"} {
		if !strings.Contains(html.String(), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
