package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// predicted is what these tests read of pennant diff -o json.
type predicted struct {
	Placements []struct {
		Name         string
		Gained, Lost []string
		Held         []struct{ Reason string }
	}
	Changes []struct {
		Action, State, Kind, Name, Diff string
		Clusters                        []string
	}
}

func predict(t *testing.T, args ...string) (report predicted) {
	t.Helper()
	out, err := try(pennantPath, append([]string{"diff", "-o", "json"}, args...)...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
		t.Fatalf("want the exit code 1, got %v\n%s", err, out)
	}
	check(t, json.Unmarshal([]byte(out), &report))
	return report
}

// heldConfigMap is a ConfigMap on a spoke. A prediction has no UID for one that it expects to be new.
type heldConfigMap struct{ value, uid string }

// configMapsIn returns a namespace's ConfigMaps on every cluster, by "cluster/name".
func configMapsIn(t *testing.T, namespace string) map[string]heldConfigMap {
	t.Helper()
	held := map[string]heldConfigMap{}
	for _, cluster := range box.Clusters {
		var list corev1.ConfigMapList
		check(t, api[cluster].List(t.Context(), &list, client.InNamespace(namespace)))
		for _, item := range list.Items {
			held[cluster+"/"+item.Name] = heldConfigMap{item.Data["value"], string(item.UID)}
		}
	}
	maps.DeleteFunc(held, func(_ string, c heldConfigMap) bool { return c.value == "" }) // Kubernetes' own
	return held
}

var addedValue = regexp.MustCompile(`(?m)^\+  value: (.*)$`)

// awaitPrediction waits until the spokes hold what they held before, with the report's changes made.
func awaitPrediction(t *testing.T, namespace string, before map[string]heldConfigMap, report predicted) (actions []string) {
	t.Helper()
	want := maps.Clone(before)
	for _, change := range report.Changes {
		if actions = append(actions, change.Action); change.State != "applied" || change.Kind != "ConfigMap" {
			t.Fatalf("unexpected: %+v", change)
		}
		for _, cluster := range change.Clusters {
			key := cluster + "/" + change.Name
			if _, existed := before[key]; existed == (change.Action == "added") {
				t.Errorf("%s is to be %s, but existed: %t", key, change.Action, existed)
			}
			if value := addedValue.FindStringSubmatch(change.Diff); change.Action == "deleted" {
				delete(want, key)
			} else if value != nil {
				want[key] = heldConfigMap{value[1], before[key].uid}
			}
		}
	}
	eventually(t, "the spokes hold what was predicted", func() error {
		got := configMapsIn(t, namespace)
		if !maps.EqualFunc(got, want, func(g, w heldConfigMap) bool { return g.value == w.value && (w.uid == "" || g.uid == w.uid) }) {
			return fmt.Errorf("they hold %v, want %v", got, want)
		}
		return nil
	})
	return slices.Compact(slices.Sorted(slices.Values(actions)))
}

func TestWhatDiffPredictsForABranchIsWhatTheSpokesHoldAfterItsMerge(t *testing.T) {
	borrowRepo(t)
	t.Cleanup(func() {
		for _, cluster := range []string{prodEU, prodUS} {
			kubectl(t, cluster, "delete", "configmap", "kept", "-n", "review", "--ignore-not-found")
		}
	})
	deliver(t, app("review", on(prodEU, prodUS), "old-${{ cluster.name }}"))
	deliver(t, files{
		"apps/review/same.yaml": configMap("same", "same"), "apps/review/dropped.yaml": configMap("dropped", "dropped"),
		"apps/review/moved.yaml": configMap("moved", "moved"), "apps/review/kept.yaml": configMap("kept, annotations: {pennant.dev/prune: never}", "kept"),
	})
	before := configMapsIn(t, "review")

	git(t, "switch", "--quiet", "--create", "review")
	t.Cleanup(func() {
		git(t, "switch", "--quiet", "main")
		git(t, "branch", "-D", "review")
	})
	write(t, app("review", on(prodEU, staging), "new-${{ cluster.values.domain }}"))
	commit(t, files{
		"apps/review/added.yaml": configMap("added", "added"), "apps/review/dropped.yaml": gone, "apps/review/kept.yaml": gone, "apps/review/moved.yaml": gone,
		"fleet/heir.yaml":      strings.Replace(placement("heir", on(prodEU)), "defaultNamespace: heir", "defaultNamespace: review", 1),
		"apps/heir/moved.yaml": configMap("moved", "moved"),
	})
	report := predict(t, "--base", "origin/main")
	if got, want := fmt.Sprint(report.Placements), "[{heir [prod-eu] [] []} {review [staging] [prod-us] []}]"; got != want {
		t.Errorf("clusters gained, lost and held: %s, want %s", got, want)
	}

	git(t, "switch", "--quiet", "main")
	git(t, "merge", "--quiet", "--no-ff", "--no-edit", "review")
	deliver(t, nil)
	if got, want := awaitPrediction(t, "review", before, report), []string{"added", "changed", "deleted", "kept", "moved"}; !slices.Equal(got, want) {
		t.Errorf("the actions were %v, want %v", got, want)
	}
	pennant(t, "diff", "--base", "origin/main")
}

func TestLivePreviewsAddWhatOnlyTheHubKnows(t *testing.T) {
	borrowRepo(t)
	kubectl(t, hub, "label", "spokecluster", prodEU, prodUS, "by-hand=yes")
	t.Cleanup(func() { kubectl(t, hub, "label", "spokecluster", prodEU, prodUS, "by-hand-") })
	const clusters, one = `{selector: {matchLabels: {by-hand: "yes", env: prod}}, where: cluster.properties.nodes > 0}`, "scheduling: {count: 1}"
	write(t, app("asked", clusters, "on-${{ cluster.properties.kubernetesVersion }}", one))
	if offline := predict(t, "--base", "HEAD"); len(offline.Changes) > 0 {
		t.Errorf("guessed without the hub: %+v", offline)
	}
	check(t, mentions(pennant(t, "validate", "--live"), "valid: "))
	report := predict(t, "--base", "HEAD", "--live")
	if len(report.Placements) != 1 || len(report.Placements[0].Gained) != 1 {
		t.Fatalf("want one cluster chosen: %+v", report)
	}
	chosen := report.Placements[0].Gained[0]
	for _, cluster := range []string{prodEU, prodUS} {
		if out := pennant(t, "render", "--live", "--cluster", cluster, "--placement", "asked"); strings.Contains(out, "value: on-v1.") != (cluster == chosen) {
			t.Errorf("%s is chosen, and %s renders:\n%s", chosen, cluster, out)
		}
	}
	deliver(t, nil)
	awaitPrediction(t, "asked", map[string]heldConfigMap{}, report)
	pennant(t, "diff", "--base", "HEAD", "--live")

	// A label that git drops is gone, though the hub still shows it, so the choice moves.
	write(t, files{"fleet/clusters.yaml": edited(t, "fleet/clusters.yaml", chosen+"\n  labels: {env: prod, ", chosen+"\n  labels: {")})
	for _, p := range predict(t, "--base", "HEAD", "--live").Placements {
		if p.Name == "asked" && slices.Equal(p.Lost, []string{chosen}) && len(p.Gained) == 1 {
			return
		}
	}
	t.Errorf("asked does not move away from %s", chosen)
}
