package pages

import (
	"strings"
	"testing"

	"github.com/a-h/templ"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/ops/overview"
	"pennant.dev/pennant/internal/ops/ui/live"
	"pennant.dev/pennant/internal/ops/ui/screen"
	"pennant.dev/pennant/internal/testing/viewtest"
)

func TestADrainAndAHeldFailoverAreShown(t *testing.T) {
	drained := viewtest.Cluster("east")
	drained.Object = &v1alpha1.SpokeCluster{Spec: v1alpha1.SpokeClusterSpec{Drain: true}, Status: v1alpha1.SpokeClusterStatus{Drain: "waiting for fleet/web"}}
	object := viewtest.Placement("web", condition.Stalled.Because(rollout.ReasonAwaitingApproval, "Failing over from 1 cluster (west) needs approval"), nil).Placement
	object.Status.PendingApproval = &v1alpha1.PendingApproval{Gate: v1alpha1.GateFailover, PlanDigest: "sha256:00"}
	object.Status.Verdicts = []v1alpha1.Verdict{
		{Reason: rollout.ReasonMoving, Message: "It is drained", Leaving: true, Clusters: []string{"east"}},
		{Reason: rollout.ReasonAwaitingFailover, Message: "It is offline", Clusters: []string{"west"}},
	}
	web := live.NewPlacement(object, nil)
	if web.Tally[overview.Progressing] != 1 || web.Tally[overview.Waiting] != 1 {
		t.Errorf("its clusters count as %v", web.Tally)
	}
	view, at := &live.View{Clusters: []*live.Cluster{drained, viewtest.Cluster("west")}, Placements: []*live.Placement{web}}, screen.Location{Path: "/"}
	placement := screen.NewPlacement(view, web, at)
	placement.MayApprove = true
	var html strings.Builder
	if err := templ.Join(Placement(placement, Diff{}, at), Cluster(screen.NewCluster(view, drained, at), Objects{}, at)).Render(t.Context(), &html); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"This failover needs approval", "Failing over from 1 cluster (west)", `<button class="primary">Approve the failover`, `value="sha256:00"`,
		"A replacement for 1 cluster: It is drained", "<dt>Drain</dt><dd>waiting for fleet/web",
	} {
		if !strings.Contains(html.String(), want) {
			t.Errorf("the pages lack %q", want)
		}
	}
}
