package pass

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"pennant.dev/pennant/api/v1alpha1"
)

func TestAChangedDefaultEndsTheRest(t *testing.T) {
	f := newFleet(t, 2)
	f.Placement.Spec.Rollout = nil
	rests := func() bool {
		p := f.start(f.Memo)
		_, status := decide(t, p, &Ledger{})
		f.Placement = f.Placement.DeepCopy()
		f.Placement.Status = status
		return p.AtRest()
	}
	for _, limit := range []intstr.IntOrString{intstr.FromInt32(1), intstr.FromInt32(2)} {
		if rests(); !rests() {
			t.Fatal("it does not come to rest")
		}
		f.Defaults = map[string]*v1alpha1.PlacementDefaults{"limits": {Spec: v1alpha1.PlacementDefaultsSpec{PruneLimit: &limit}}}
		if rests() {
			t.Fatalf("it rests through the default %s", limit.String())
		}
		if p := f.Placement; *p.Status.Prune.Limit != limit || *p.Status.Defaults.PruneLimit != limit || p.Spec.PruneLimit != nil {
			t.Errorf("with the default %s, it is %+v", limit.String(), p)
		}
	}
}
