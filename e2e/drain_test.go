package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
)

func TestADrainLeavesNoMomentWithoutAHealthyCopy(t *testing.T) {
	const name = "drained"
	borrowRepo(t)
	write(t, staged(name, "v1", "", ""))
	deliver(t, files{"fleet/" + name + ".yaml": placement(name, on(prodEU, prodUS), "scheduling: {count: 1}", "rollout: {minHealthyTime: 1s}")})
	from, to := prodEU, prodUS
	if absent[appsv1.Deployment](from, name, "app") == nil {
		from, to = to, from
	}
	old := get[appsv1.Deployment](t, from, name, "app")
	changes, err := api[from].Watch(t.Context(), &appsv1.DeploymentList{}, client.InNamespace(name), &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: old.ResourceVersion}})
	check(t, err)
	defer changes.Stop()

	// The new copy cannot start until the test lets it.
	nodes := strings.Fields(kubectl(t, to, "get", "nodes", "-o", "name"))
	uncordon := func() { kubectl(t, to, append([]string{"uncordon"}, nodes...)...) }
	t.Cleanup(uncordon)
	kubectl(t, to, append([]string{"cordon"}, nodes...)...)

	values := "  values: {domain: " + strings.TrimPrefix(from, "prod-")
	write(t, files{"fleet/clusters.yaml": edited(t, "fleet/clusters.yaml", values, "  drain: true\n"+values)})
	check(t, mentions(fmt.Sprint(try(pennantPath, "diff", "--base", "HEAD")), name+" on "+from+": drained: if it runs there"))
	report := predict(t, "--base", "HEAD", "--live")
	if len(report.Placements) != 1 || !slices.Equal(report.Placements[0].Lost, []string{from}) || !slices.Equal(report.Placements[0].Gained, []string{to}) {
		t.Fatalf("the diff does not move it from %s to %s, and nothing else: %+v", from, to, report)
	}
	check(t, mentions(fmt.Sprint(report.Placements[0].Held), "until the chosen clusters are Ready"))
	hash := push(t, nil)

	// The hub has heard that the new copy is not healthy, and the old one is as it was.
	awaitStatus(t, name, "Unschedulable", "It is drained, and keeps running until the Placement is Ready on "+to, "waiting for fleet/"+name)
	check(t, mentions(kubectl(t, hub, "get", "spokecluster", from), "DRAIN", "waiting for fleet/"+name))
	if now := get[appsv1.Deployment](t, from, name, "app"); now.ResourceVersion != old.ResourceVersion || now.Status.AvailableReplicas != 1 {
		t.Fatalf("the old copy is %+v", now)
	}

	// The first thing that ever happens to the old copy is its deletion, and the new one is available by then.
	uncordon()
	var first watch.Event
	eventually(t, "the old copy changes", func() error {
		select {
		case first = <-changes.ResultChan():
			return nil
		default:
			return fmt.Errorf("it is still on %s", from)
		}
	})
	if changed, ok := first.Object.(*appsv1.Deployment); !ok || first.Type != watch.Deleted && changed.DeletionTimestamp == nil {
		t.Fatalf("the old copy had the event %s: %+v", first.Type, first.Object)
	}
	if replacement := get[appsv1.Deployment](t, to, name, "app"); replacement.Status.AvailableReplicas != 1 {
		t.Fatalf("the old copy is deleted, and the new one has %+v", replacement.Status)
	}
	settle(t, hash)
	eventually(t, "the drain is done", func() error {
		return mentions(get[v1alpha1.SpokeCluster](t, hub, "", from).Status.Drain, "done")
	})
}
