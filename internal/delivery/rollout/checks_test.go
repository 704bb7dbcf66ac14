package rollout

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"pennant.dev/pennant/api/v1alpha1"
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
