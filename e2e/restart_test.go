package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
)

// watchFromNow watches for changes to the objects of a list's kind.
func watchFromNow(t testing.TB, cluster string, list client.ObjectList, options ...client.ListOption) <-chan watch.Event {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*commandTimeout)
	t.Cleanup(cancel)
	check(t, api[cluster].List(ctx, list, options...))
	w, err := api[cluster].Watch(ctx, list, append(options, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})...)
	check(t, err)
	return w.ResultChan()
}

func awaitEvent(t testing.TB, events <-chan watch.Event, wanted func(watch.Event) bool) {
	t.Helper()
	timeout := time.After(time.Minute)
	for {
		select {
		case event, open := <-events:
			if !open {
				t.Fatal("the watch ended")
			}
			if wanted(event) {
				return
			}
		case <-timeout:
			t.Fatal("no such event within a minute")
		}
	}
}

func TestKillingTheHubOrTheAgentInMidDeliveryConverges(t *testing.T) {
	const objects = 300
	borrowRepo(t)
	write(t, app("bulk", on(staging), "constant"))
	deliver(t, nil)
	same := untouched(t, staging, "bulk")
	wantAll := func(t *testing.T, n int, value string) {
		t.Helper()
		var list corev1.ConfigMapList
		check(t, api[staging].List(t.Context(), &list, client.InNamespace("bulk"), client.HasLabels{v1alpha1.LabelPlacement}))
		for _, config := range list.Items {
			if config.Name != "config" && config.Data["value"] != value {
				t.Fatalf("%s has the value %q, want %q", config.Name, config.Data["value"], value)
			}
		}
		if len(list.Items) != n+1 {
			t.Fatalf("the spoke has %d objects, want %d", len(list.Items), n+1)
		}
		same()
	}
	// killMidway kills a program as the first of a commit's objects lands.
	killMidway := func(t *testing.T, name string, changes files) (hash string) {
		t.Helper()
		landed := watchFromNow(t, staging, &corev1.ConfigMapList{}, client.InNamespace("bulk"))
		hash = push(t, changes)
		awaitEvent(t, landed, func(watch.Event) bool { return true })
		check(t, box.Stop(t.Context(), name))
		t.Cleanup(func() { start(t, name) })
		return hash
	}

	t.Run("the agent, whose half-made objects the next commit drops", func(t *testing.T) {
		killMidway(t, staging, manyConfigMaps("bulk", objects, "v1"))
		write(t, files{"apps/bulk": gone})
		write(t, app("bulk", on(staging), "constant"))
		hash := push(t, manyConfigMaps("bulk", 1, "v2"))
		awaitSigned(t, "bulk", staging, hash)
		start(t, staging)
		settle(t, hash)
		wantAll(t, 1, "v2")
	})
	t.Run("the hub, which loses its store and misses a push", func(t *testing.T) {
		killMidway(t, hub, manyConfigMaps("bulk", objects, "v3"))
		check(t, os.RemoveAll(filepath.Join(box.Store(), "sha256")))
		hash := push(t, manyConfigMaps("bulk", objects, "v4"))
		start(t, hub)
		settle(t, hash)
		wantAll(t, objects, "v4")
	})
}

func TestARestartWithNothingChangedRewritesNoBundleOrStatus(t *testing.T) {
	versions := func() string {
		return kubectl(t, hub, "get", "bundles,projectedstatus", "-l", "pennant.dev/projection!=nodes", "-o",
			`jsonpath={range .items[*]}{.metadata.name} {.metadata.resourceVersion}{"\n"}{end}`)
	}
	borrowRepo(t)
	awaitStatuses(t, "web", "prod-eu/web=Healthy", "prod-us/web=Healthy", "staging/web=Healthy")
	before := versions()
	stop(t, hub)
	start(t, hub)
	// A round trip through every agent shows that each has connected and reported again.
	deliver(t, app("probe", "{all: true}", "v1"))
	deliver(t, files{"fleet/probe.yaml": gone})
	if after := versions(); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

func TestASilentClusterTurnsUnknownAndCatchesUpOnItsReturn(t *testing.T) {
	borrowRepo(t)
	write(t, app("quiet", on(prodEU, staging), "v1"))
	deliver(t, files{
		"apps/quiet/extra.yaml": configMap("extra", "v1"),
		"fleet/quiet-status.yaml": `{apiVersion: pennant.dev/v1alpha1, kind: Projection, metadata: {name: quiet},
  spec: {placementRef: {name: quiet}, resources: [{apiVersion: v1, kind: ConfigMap}]}}`,
	})
	awaitStatuses(t, "quiet", "prod-eu/config=Healthy", "prod-eu/extra=Healthy", "staging/config=Healthy", "staging/extra=Healthy")

	// Frozen, it closes nothing: only the missing heartbeat shows that it is gone.
	pids, err := box.PIDs(t.Context())
	check(t, err)
	check(t, syscall.Kill(pids[staging], syscall.SIGSTOP))
	t.Cleanup(func() { _ = syscall.Kill(pids[staging], syscall.SIGCONT) })
	hash := push(t, files{"apps/quiet/extra.yaml": gone})
	awaitReason(t, "SpokeCluster", staging, v1alpha1.ReasonOffline)
	awaitReason(t, "Bundle", v1alpha1.BundleName("quiet", staging), v1alpha1.ReasonOffline)
	awaitReason(t, "Placement", "quiet", v1alpha1.ReasonHealthy, "Ready on 1 of 2", "offline: staging")
	awaitStatuses(t, "quiet", "prod-eu/config=Healthy", "staging/config=Unknown", "staging/extra=Unknown")
	awaitStatuses(t, "web", "prod-eu/web=Healthy", "prod-us/web=Healthy", "staging/web=Unknown")
	if last := kubectl(t, hub, "get", "projectedstatuses", "-l", v1alpha1.LabelProjection+"=web,"+v1alpha1.LabelCluster+"="+staging,
		"-o", "jsonpath={.items[*].status.objectStatus}"); last == "" {
		t.Error("the last known objectStatus was lost")
	}
	eventually(t, "the Projection counts them as unknown", func() error {
		if got := get[v1alpha1.Projection](t, hub, v1alpha1.FleetNamespace, "quiet").Status.Objects; got != (v1alpha1.ObjectCounts{Total: 3, Healthy: 1, Unknown: 2}) {
			return fmt.Errorf("got %+v", got)
		}
		return nil
	})

	check(t, syscall.Kill(pids[staging], syscall.SIGCONT))
	awaitStatuses(t, "quiet", "prod-eu/config=Healthy", "staging/config=Healthy")
	settle(t, hash)
}
