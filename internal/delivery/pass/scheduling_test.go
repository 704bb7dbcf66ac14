package pass

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/condition"
)

func TestTheFirstClusterOfAWideOutageIsNotFailedOverAtOnce(t *testing.T) {
	for offlineFor, lost := range map[time.Duration]bool{10 * time.Second: false, time.Minute: true} {
		in := pruning(nil, condition.State{})
		in.Placement.Spec.Scheduling = &v1alpha1.Scheduling{Count: 1, FailoverAfter: &metav1.Duration{Duration: time.Second}}
		connection := &in.Clusters[edge].Status.Conditions[0]
		connection.Status, connection.LastTransitionTime = metav1.ConditionFalse, metav1.NewTime(in.Now.Add(-offlineFor))
		if got := in.SchedulingFacts().Lost.Has(edge); got != lost || in.nextFailover().IsZero() != lost {
			t.Errorf("after %s, lost is %t, and it wakes at %s", offlineFor, got, in.nextFailover())
		}
	}
}

func TestAnOldCopyKeepsItsDependenciesWhileItsPlacementCannotBePlanned(t *testing.T) {
	for scheduling, want := range map[*v1alpha1.Scheduling]int{nil: 0, {Count: 1}: 1} {
		app, dependency := pruning(nil, condition.State{}), pruning(nil, condition.State{})
		app.Sets = selection.Sets{"all": selection.DefaultSet()}
		app.Key.Name, app.aligned, app.plan, dependency.Sets = "app", true, Plan{}, app.Sets
		app.Placement.ObjectMeta = metav1.ObjectMeta{Namespace: v1alpha1.FleetNamespace, Name: "app"}
		spec := &app.Placement.Spec
		spec.Clusters.Names, spec.Template.Path, spec.Scheduling = []string{"other"}, "app", scheduling
		app.Block(condition.Unknown.Because("WaitingForSource", ""))
		var ledger Ledger
		ledger.Record(New(app))
		if wants := ledger.Read(New(dependency), []*v1alpha1.Placement{app.Placement}).wants(edge); len(wants) != want {
			t.Errorf("with the scheduling %v, it wants %+v", scheduling, wants)
		}
	}
}
