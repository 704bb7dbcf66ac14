package rollout

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/condition"
)

func TestAClusterKeepsItsSlotUntilItHasPassedItsChecks(t *testing.T) {
	now := time.Unix(1e9, 0)
	for name, c := range map[string]struct {
		unproven    *Unproven
		maxFailures int32
		deliver     []string
	}{
		"while they run":           {&Unproven{NextBy: now}, 1, nil},
		"once they have passed":    {nil, 0, []string{"b"}},
		"a failure stops the rest": {&Unproven{Failed: true}, 0, nil},
		"unless it is tolerated":   {&Unproven{Failed: true}, 1, []string{"b"}},
	} {
		strategy, err := Compile(&v1alpha1.Rollout{
			MaxFailures: new(intstr.FromInt32(c.maxFailures)), Stages: []v1alpha1.Stage{{Name: "all", MaxConcurrent: new(intstr.FromInt32(1))}},
		})
		if err != nil {
			t.Fatal(err)
		}
		first := running("a", func(a *Cluster) { a.Issued.WasHealthy, a.Issued.Unproven = true, c.unproven })
		if got := Decide(Placement{Now: now, Strategy: strategy, Clusters: []Cluster{first, running("b", outdated)}}); !slices.Equal(got.Deliver, c.deliver) {
			t.Errorf("%s: it delivers to %v", name, got.Deliver)
		}
	}
}

// Only Stalled ends pennant wait, and fails the commit's status.
func TestAFailedCheckThatHaltsNothingStallsThePlacementOnceTheRolloutHasEnded(t *testing.T) {
	strategy, err := Compile(&v1alpha1.Rollout{})
	if err != nil {
		t.Fatal(err)
	}
	failed := running("a", func(a *Cluster) {
		a.Issued.Unproven = &Unproven{Failed: true, Problem: Problem{ReasonChecksFailed, "too high"}}
	})
	for name, c := range map[string]struct {
		strategy *Strategy
		phase    v1alpha1.RolloutPhase
		want     condition.Phase
	}{
		"it is tolerated, and others follow": {strategy, v1alpha1.RolloutProgressing, condition.Reconciling},
		"the rollout is complete":            {strategy, v1alpha1.RolloutComplete, condition.Stalled},
		"the stages were removed":            {nil, v1alpha1.RolloutProgressing, condition.Stalled},
	} {
		p := Placement{Strategy: c.strategy, Clusters: []Cluster{failed, running("b")}}
		if got := Summarize(p, Decision{Rollout: &v1alpha1.RolloutStatus{Phase: c.phase}}).State; got.Phase != c.want || got.Reason != ReasonChecksFailed {
			t.Errorf("%s: it is %+v", name, got)
		}
	}
}

func TestTheValuesOfManyClustersLeaveRoomForOtherMessages(t *testing.T) {
	var p Placement
	for i := range 2 * maxMessages {
		p.Clusters = append(p.Clusters, running(fmt.Sprintf("edge-%03d", i), func(c *Cluster) {
			c.Issued.Unproven = &Unproven{Problem: Problem{ReasonChecking, fmt.Sprint("errors is ", i)}}
		}))
	}
	p.Clusters = append(p.Clusters, running("last", offline))
	got := Summarize(p, Decision{}).Verdicts
	if n := len(got); got[0].Message != "errors is 0" || !strings.Contains(got[n-2].Message, "status.checks") || !strings.Contains(got[n-1].Message, "not connected") {
		t.Errorf("the verdicts are %+v", got)
	}
}
