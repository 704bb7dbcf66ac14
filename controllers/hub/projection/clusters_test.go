package projection

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/assignment"
)

func clusterNamed(name string) *v1alpha1.SpokeCluster {
	return &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func TestAConnectionQueuesOnlyTheProjectionsThatMayMirrorItsCluster(t *testing.T) {
	var m mirroredClusters
	request := func(name string) ctrl.Request { return ctrl.Request{NamespacedName: client.ObjectKey{Name: name}} }
	a, b := clusterNamed("a"), clusterNamed("b")
	for name, clusters := range map[string][]*v1alpha1.SpokeCluster{"both": {a, b}, "other": {a}, "none": nil, "running": {a}, "deleted": {b}} {
		m.begin(request(name))
		m.set(request(name), clusters)
	}
	m.begin(request("running"))
	m.forget(request("deleted"))
	var got []string
	for _, queued := range m.projectionsOf(t.Context(), b) {
		got = append(got, queued.Name)
	}
	if slices.Sort(got); !slices.Equal(got, []string{"both", "running"}) {
		t.Errorf("got %v", got)
	}
}

func TestWhichUpdatesOfAClusterMatter(t *testing.T) {
	type cluster = v1alpha1.SpokeCluster
	connected := []metav1.Condition{{Type: v1alpha1.ConditionConnected, Status: metav1.ConditionTrue}}
	for name, c := range map[string]struct {
		change          func(*cluster)
		toAll, toItsOwn bool
	}{
		"moves to another replica": {func(c *cluster) { c.Status.Replica = "second" }, false, false},
		"connects":                 {func(c *cluster) { c.Status.Conditions = connected }, false, true},
		"is relabelled":            {func(c *cluster) { c.Labels = map[string]string{"env": "prod"} }, true, false},
		"gets other values":        {func(c *cluster) { c.Generation++ }, true, false},
		"reports properties":       {func(c *cluster) { c.Status.Properties = &v1alpha1.ClusterProperties{Nodes: 3} }, true, false},
	} {
		after := clusterNamed("a")
		c.change(after)
		update := event.UpdateEvent{ObjectOld: clusterNamed("a"), ObjectNew: after}
		toAll, toItsOwn := clusterUpdates(assignment.ClusterChanged).Update(update), clusterUpdates(connectionChanged).Update(update)
		if toAll != c.toAll || toItsOwn != c.toItsOwn {
			t.Errorf("%s: matters to all Projections: %t; to its own: %t", name, toAll, toItsOwn)
		}
	}
}
