package pages

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/ops/overview"
	"pennant.dev/pennant/internal/ops/steer"
	"pennant.dev/pennant/internal/ops/ui/live"
	"pennant.dev/pennant/internal/ops/ui/screen"
	"pennant.dev/pennant/internal/testing/viewtest"
)

func TestAPlacementShowsTheWindowThatHoldsItAndWhenThatOpens(t *testing.T) {
	const message = "DeliveryWindow fleet/nightly holds changes"
	opens := metav1.NewTime(time.Date(2027, 3, 2, 1, 0, 0, 0, time.UTC))
	object := viewtest.Placement("web", condition.Reconciling.Because(rollout.ReasonWaitingForWindow, message), nil).Placement
	object.Status.Window = &v1alpha1.WindowWait{Clusters: 2, OpensAt: &opens, Message: message}
	object.Status.Verdicts = []v1alpha1.Verdict{{Reason: rollout.ReasonWaitingForWindow, Message: message, OpensAt: &opens, Clusters: []string{"a", "b"}}}
	p, at := live.NewPlacement(object, nil), screen.Location{Path: "/placements/fleet/web"}
	if p.Category() != overview.Paused || p.Tally[overview.Paused] != 2 || !p.On("b").OpensAt.Equal(opens.Time) {
		t.Errorf("it is %s, with %+v", p.Category(), p.Deliveries)
	}
	shown := screen.NewPlacement(&live.View{}, p, at)
	if len(shown.Offers) > 0 {
		t.Errorf("a user without rights is offered %+v", shown.Offers)
	}
	shown.Offers = steer.Offered(object)
	var html strings.Builder
	if err := Placement(shown, Diff{}, at).Render(t.Context(), &html); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"A window, on 2 clusters: " + message, "2027-03-02T01:00:00Z", `/web/skip?window=true">Skip the window`} {
		if !strings.Contains(html.String(), want) {
			t.Errorf("want %q in %s", want, html.String())
		}
	}
}
