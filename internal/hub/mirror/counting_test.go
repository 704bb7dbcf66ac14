package mirror

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/protocol/wire"
)

func TestTheFirstEntryThatMatchesDecidesTheMirror(t *testing.T) {
	pods := []v1alpha1.OwnedResource{{APIVersion: "v1", Kind: "Pod"}}
	resources := []v1alpha1.ProjectedResource{
		{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "db", Mirror: "Fields", Owned: pods},
		{APIVersion: "apps/v1", Kind: "Deployment", Name: "main", Mirror: "Status"},
		{APIVersion: "apps/v2", Kind: "Deployment", Mirror: "Problems", Owned: pods},
		{APIVersion: "v1", Kind: "Pod", Mirror: "Status"},
	}
	deployment := func(namespace, name string) *wire.ObjectRef {
		return &wire.ObjectRef{ApiVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: name}
	}
	for _, tc := range []struct {
		object, owner *wire.ObjectRef
		want          v1alpha1.Mirror
	}{
		{deployment("db", "main"), nil, "Fields"},
		{deployment("web", "main"), nil, "Status"},
		{deployment("web", "other"), nil, "Problems"},
		{podNamed("a"), deployment("db", "other"), "Fields"},
		{podNamed("a"), deployment("web", "main"), "Problems"},
		{podNamed("a"), nil, "Status"},
	} {
		if got := mirrorOf(resources, &wire.ObjectState{Object: tc.object, Owner: tc.owner}); got != tc.want {
			t.Errorf("%v of %v: got %s, want %s", tc.object, tc.owner, got, tc.want)
		}
	}
}

func TestHealthyObjectsMakeNoWorkAndLeaveNothingBehind(t *testing.T) {
	projection := &v1alpha1.Projection{
		ObjectMeta: metav1.ObjectMeta{Name: "p", UID: "u", Generation: 1},
		Spec:       v1alpha1.ProjectionSpec{Resources: []v1alpha1.ProjectedResource{{APIVersion: "v1", Kind: "Pod", Mirror: "Problems"}}},
	}
	s, counts := &ProjectionSession{}, newCounting(projection)
	s.assign(&wire.ProjectionSet{Projections: []*wire.Projection{{Name: "p", Version: "u/1", MaxObjects: 2, RetainMillis: 1000, Resources: []*wire.Resource{{ApiVersion: "v1", Kind: "Pod"}}}}},
		func(*wire.Projection) *counting { return counts })
	set := func(name, health string) *wire.ProjectionReport {
		return &wire.ProjectionReport{Changed: []*wire.ObjectState{{Object: podNamed(name), Health: health}}}
	}
	remove := func(name string) *wire.ProjectionReport {
		return &wire.ProjectionReport{Removed: []*wire.ObjectRef{podNamed(name)}}
	}
	result := func(name, health string) *wire.ProjectionReport {
		return &wire.ProjectionReport{Results: []*wire.Result{{State: &wire.ObjectState{Object: podNamed(name), Health: health, Finished: true}}}}
	}
	record := func(report *wire.ProjectionReport) (writes int) {
		report.Name, report.Version = "p", "u/1"
		changed, err := s.record("edge", report)
		if err != nil {
			t.Fatal(err)
		}
		return len(changed.objects)
	}
	for i, step := range []struct {
		report                 *wire.ProjectionReport
		writes, total, healthy int
	}{
		{set("a", "Healthy"), 0, 1, 1},
		{set("a", "Failed"), 1, 1, 0},
		{set("a", "Healthy"), 1, 1, 1},
		{set("b", "Healthy"), 0, 2, 2},
		{remove("a"), 0, 1, 1},
		{result("b", "Healthy"), 0, 0, 0},
		{result("c", "Failed"), 1, 0, 0},
	} {
		writes := record(step.report)
		part, _ := s.takeCounts(projection, "edge").counter("edge", "Pod").Part(t.Context())
		if writes != step.writes || int(part.Objects.Total) != step.total || int(part.Objects.Healthy) != step.healthy {
			t.Errorf("step %d: got %d writes and %+v", i, writes, part.Objects)
		}
	}
	for i := range 100 {
		record(set(fmt.Sprint(i), "Healthy"))
		record(remove(fmt.Sprint(i)))
	}
	if len(counts.pending) > 0 {
		t.Errorf("%d objects that came and went are still held", len(counts.pending))
	}
}
