package pass

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/prune"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/renderer"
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

// runs is a Running that has one content for every cluster.
type runs struct {
	content *Rendered
	counter prune.Counter
}

func (*runs) Accepted(string) (string, error)             { return "", nil }
func (r *runs) Content(string, string) (*Rendered, error) { return r.content, nil }
func (r *runs) Counter() *prune.Counter                   { return &r.counter }

// Without its cause in the status, the next pass would take the replacement for a new cluster, and deliver to it.
func TestAPruneStaysHeldInAMoveWhileOtherPlacementsArePlanned(t *testing.T) {
	configMap := func(name string) *Rendered {
		object := renderer.Object{APIVersion: "v1", Kind: "ConfigMap", Name: name, JSON: []byte("{}")}
		return newRendered(plan.Target{Cluster: &v1alpha1.SpokeCluster{}, Content: plan.Content{Shared: &renderer.ObjectSet{Objects: []renderer.Object{object}, Digest: name}}}, nil)
	}
	in := pruning(nil, condition.Ready.Because(v1alpha1.ReasonHealthy, ""))
	in.Clusters["new"], in.Identities["new"] = in.Clusters[edge], in.Identities[edge]
	in.plan.Clusters, in.Running = map[string]*Rendered{"new": configMap("renamed")}, &runs{content: configMap("old")}
	in.Placement.Spec.PruneLimit, in.Placement.Status.Prune = new(intstr.FromInt32(0)), &v1alpha1.PruneStatus{Cause: "it deletes from edge"}
	p := New(in)
	p.view.Schedule = &rollout.Schedule{Copies: 1}
	unplanned := &v1alpha1.Placement{ObjectMeta: metav1.ObjectMeta{Name: "other"}}
	d, err := p.Decide(func() *Others { return new(Ledger).Read(p, []*v1alpha1.Placement{unplanned}) })
	if err != nil || len(d.Deliver) > 0 || !d.RetrySoon || !strings.Contains(d.Prune.Cause, "it deletes 1 of 1") {
		t.Errorf("it delivers to %v, retries soon: %t, and records %+v: %v", d.Deliver, d.RetrySoon, d.Prune, err)
	}
}
