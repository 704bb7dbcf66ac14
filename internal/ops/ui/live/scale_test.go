package live_test

import (
	"bytes"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/ops/ui/live"
	"pennant.dev/pennant/internal/ops/ui/pages"
	"pennant.dev/pennant/internal/ops/ui/screen"
)

const manyClusters, manyPlacements = 10_000, 5

var (
	healthy  = condition.Ready.Because(v1alpha1.ReasonHealthy, "20 objects are healthy")
	starting = condition.Reconciling.Because(v1alpha1.ReasonProgressing, "Deployment shop/checkout: 1/3 replicas are available")
)

func clusterName(i int) string { return fmt.Sprintf("edge-%04d", i) }

func spokeCluster(i int) *v1alpha1.SpokeCluster {
	cluster := &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: clusterName(i), Labels: map[string]string{"env": "prod", "region": fmt.Sprint("region-", i%10)}}}
	cluster.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionConnected, Status: metav1.ConditionTrue}}
	return cluster
}

func bundleOn(placement string, cluster int, state condition.State) *v1alpha1.Bundle {
	b := &v1alpha1.Bundle{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.FleetNamespace, Name: v1alpha1.BundleName(placement, clusterName(cluster))},
		Spec:       v1alpha1.BundleSpec{Placement: placement, Cluster: clusterName(cluster)},
	}
	state.Write(&b.Status.Observed, 0)
	return b
}

// fleetOf returns a fleet in which app-0 is on its way to every cluster, and app-1 fails on a fortieth of them.
func fleetOf(clusters int) live.Objects {
	objects := live.Objects{}
	for i := range clusters {
		objects.Put(live.SpokeClusters, spokeCluster(i))
	}
	for n := range manyPlacements {
		p := &v1alpha1.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.FleetNamespace, Name: fmt.Sprint("app-", n)}}
		healthy.Write(&p.Status.Observed, 0)
		for i := range clusters {
			state := healthy
			if n == 0 {
				state = starting
			} else if n == 1 && i%40 == 3 {
				state = condition.Stalled.Because(v1alpha1.ReasonUnhealthy, "Deployment shop/cart: CrashLoopBackOff: exit %d", i%3)
			}
			objects.Put(live.Bundles, bundleOn(p.Name, i, state))
		}
		objects.Put(live.Placements, p)
	}
	return objects
}

var fleetQueries = []string{"", "group=region", "group=region&q=crashloop", "q=e", "q=region%3Dregion-3", "like=edge-0000"}

func fleetPage(t testing.TB, view *live.View, query string) []byte {
	values, err := url.ParseQuery(query)
	if err != nil {
		t.Fatal(err)
	}
	at := screen.Location{Path: "/", Query: values}
	var page bytes.Buffer
	if err := pages.Fleet(view, screen.NewFleet(view, at), at).Render(t.Context(), &page); err != nil {
		t.Fatal(err)
	}
	return page.Bytes()
}

func TestTheFleetsPageStaysSmallAt10000Clusters(t *testing.T) {
	view := fleetOf(manyClusters).View()
	for _, query := range fleetQueries {
		if page := fleetPage(t, view, query); len(page) > 100_000 || !bytes.Contains(page, []byte(`id="map"`)) {
			t.Errorf("?%s: the page has %d bytes; want the map in at most 100,000", query, len(page))
		}
	}
}

func TestAViewFollowsEachChangeAndLeavesEarlierOnesAlone(t *testing.T) {
	describe := func(view *live.View) (words []string) {
		for _, cluster := range view.Clusters {
			word := fmt.Sprint(cluster.Name, " known=", cluster.Known)
			if d := view.Placement(v1alpha1.FleetNamespace, "app-2").On(cluster.Name); d != nil {
				word += " " + d.State
			}
			words = append(words, word)
		}
		return words
	}
	objects := fleetOf(3)
	earlier := objects.View()
	objects.Put(live.Bundles, bundleOn("app-2", 0, starting))
	objects.Remove(live.SpokeClusters, spokeCluster(1))
	objects.Remove(live.Bundles, bundleOn("app-2", 2, healthy))
	objects.Put(live.Bundles, bundleOn("app-2", 3, healthy))
	objects.Put(live.SpokeClusters, spokeCluster(4))
	for view, want := range map[*live.View][]string{
		earlier:        {"edge-0000 known=true Healthy", "edge-0001 known=true Healthy", "edge-0002 known=true Healthy"},
		objects.View(): {"edge-0000 known=true Progressing", "edge-0001 known=false Healthy", "edge-0002 known=true", "edge-0003 known=false Healthy", "edge-0004 known=true"},
	} {
		if got := describe(view); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheProblemsShowBeforeTheClustersAreRead(t *testing.T) {
	p := &v1alpha1.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.FleetNamespace, Name: "shop"}}
	healthy.Write(&p.Status.Observed, 0)
	pageOf := func() string {
		objects := live.Objects{}
		objects.Put(live.Placements, p)
		return string(fleetPage(t, objects.View().Unlisted(live.SpokeClusters, live.Bundles), ""))
	}
	if page := pageOf(); !strings.Contains(page, "No cluster reports a problem") || strings.Contains(page, "0 clusters") {
		t.Errorf("with nothing wrong, the page should claim neither health nor a count:\n%s", page)
	}
	p.Status.Verdicts = slices.Grow(p.Status.Verdicts, 1)[:1]
	verdict := &p.Status.Verdicts[0]
	verdict.Reason, verdict.Message, verdict.Clusters = v1alpha1.ReasonUnhealthy, "exit 1", []string{clusterName(1), clusterName(2)}
	if page := pageOf(); !strings.Contains(page, "<h1>2 clusters are failing</h1>") || !strings.Contains(page, "exit 1") || strings.Contains(page, `id="map"`) {
		t.Errorf("the page should have the failure, and no total or map:\n%s", page)
	}
}

func TestPagesThatAreAlikeShareTheirWork(t *testing.T) {
	objects, runs := fleetOf(1), 0
	work := func() int { runs++; return runs }
	view := objects.View()
	got := []int{live.Shared(view, "a", work), live.Shared(view, "a", work), live.Shared(view, "b", work), live.Shared(objects.View(), "a", work)}
	if want := []int{1, 1, 2, 3}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// BenchmarkChange is the way from one changed object to a user's next View.
func BenchmarkChange(b *testing.B) {
	objects := fleetOf(manyClusters)
	for name, change := range map[string]func(){
		"healthy Bundle":     func() { objects.Put(live.Bundles, bundleOn("app-2", 7, healthy)) },
		"Bundle of a change": func() { objects.Put(live.Bundles, bundleOn("app-0", 7, starting)) },
		"SpokeCluster":       func() { objects.Put(live.SpokeClusters, spokeCluster(7)) },
	} {
		b.Run(name, func(b *testing.B) {
			objects.View()
			for b.Loop() {
				change()
				objects.View()
			}
		})
	}
}

// BenchmarkFleetPage is the way from a View to the HTML.
func BenchmarkFleetPage(b *testing.B) {
	view := fleetOf(manyClusters).View()
	for _, query := range fleetQueries {
		b.Run("?"+query, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(len(fleetPage(b, view, query))), "bytes")
			}
		})
	}
}
