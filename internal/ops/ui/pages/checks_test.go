package pages

import (
	"strings"
	"testing"

	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/ops/overview"
	"pennant.dev/pennant/internal/ops/ui/live"
	"pennant.dev/pennant/internal/ops/ui/screen"
	"pennant.dev/pennant/internal/testing/viewtest"
)

func TestAPlacementShowsWhatItsChecksSaw(t *testing.T) {
	checking := condition.Reconciling.Because(rollout.ReasonChecking, "errors is 0.004")
	failed := condition.Stalled.Because(rollout.ReasonChecksFailed, "the result 0.25 is too high, for %s", hostile)
	view := &live.View{
		Clusters:   []*live.Cluster{viewtest.Cluster("a"), viewtest.Cluster("b")},
		Placements: []*live.Placement{viewtest.Placement("web", checking, map[string]condition.State{"a": checking, "b": failed})},
	}
	at := screen.Location{Path: "/"}
	var html strings.Builder
	if err := Placement(screen.NewPlacement(view, view.Placements[0], at), Diff{}, at).Render(t.Context(), &html); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"Checks, on 1 cluster: errors is 0.004", "the result 0.25 is too high, for &lt;img"} {
		if !strings.Contains(html.String(), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if overview.CategoryOf(checking.Reason) != overview.Progressing || overview.CategoryOf(failed.Reason) != overview.Failing {
		t.Error("running checks must show as progress, and failed ones as a failure")
	}
}
