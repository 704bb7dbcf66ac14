package replicatedresource_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

func TestWhatChangedWhileTheHubWasDownIsMadeGood(t *testing.T) {
	f := newFixture(t, "a", "b", "c")
	for _, cluster := range []string{"a", "b", "c"} {
		f.grant(cluster, allVerbs)
	}
	f.replicate(ownClusters, configMap)
	f.awaitReason("Replicated", "3 clusters")
	restartHub(func() {
		f.patch(f.copyIn("a"), `{"data":{"value":null}}`)
		f.cluster("b", "value: b")
	})
	f.awaitCopies("a/copy=a", "c/copy=c")
	restartHub(func() { f.replicate(ownClusters, "{apiVersion: v1, kind: Secret, metadata: {name: copy}}") })
	f.awaitCopies()
}

func TestARestartDoesNotRewriteValuesThatTheServerNormalizes(t *testing.T) {
	f := newFixture(t, "a")
	f.grant("", allVerbs)
	f.replicate(ownClusters, "{apiVersion: v1, kind: ResourceQuota, metadata: {name: copy}, spec: {hard: {cpu: 0.5}}}")
	f.awaitReason("Replicated")
	restartHub(func() { f.cluster("b", "test: ID") })
	f.awaitReason("Replicated", "2 clusters")
	if all, dry := hub.sent("PATCH", f.namespace("a")), hub.sent("PATCH", f.namespace("a"), "dryRun=All"); len(all) != 1 || len(dry) != 1 {
		t.Errorf("want one dry run, got %q", all)
	}
}

// PENNANT_TEST_CLUSTERS sets the size of the fleet.
func TestRequestsGrowWithWhatChangesNotWithTheFleet(t *testing.T) {
	size, err := strconv.Atoi(os.Getenv("PENNANT_TEST_CLUSTERS"))
	if err != nil {
		size = 20
	}
	f := newFixture(t)
	f.grant("", allVerbs)
	var group errgroup.Group
	group.SetLimit(8)
	for i := range size {
		group.Go(func() error {
			_, err := f.try(fmt.Sprintf("{apiVersion: pennant.dev/v1alpha1, kind: SpokeCluster, metadata: {name: ID-%d, labels: {test: ID, value: v}}}", i))
			return err
		})
	}
	must(t, group.Wait())
	start := time.Now()
	f.replicate(ownClusters, configMap)
	f.awaitReason("Replicated", fmt.Sprint(size, " clusters"))
	t.Logf("%d copies took %s and %d requests", size, time.Since(start), len(hub.sent(f.namespace(""), "/configmaps")))

	restartHub(func() { f.cluster("new", "test: ID, value: v") })
	f.awaitReason("Replicated", fmt.Sprint(size+1, " clusters"))
	others := slices.DeleteFunc(hub.sent(f.namespace("")), func(request string) bool { return mentions(request, f.namespace("new")) == nil })
	if watches := hub.sent("/configmaps?", f.id, "watch=true"); len(others) > 0 || len(watches) != 1 {
		t.Errorf("after a restart, want one watch and no request about an unchanged copy, got %q and %q", watches, others)
	}

	restartHub(func() {})
	f.await("the watch", func() error { return mentions(fmt.Sprint(hub.sent("/configmaps?", f.id)), "watch=true") })
	f.remove(f.copyIn("new"))
	f.await("the repair", func() error { return mentions(fmt.Sprint(hub.sent("POST")), f.namespace("new")) })
	if writes := hub.sent("PATCH", f.id); len(writes) > 0 {
		t.Errorf("a restart wrote %q", writes)
	}
	f.deleteParent()
	f.awaitCopies()
}
