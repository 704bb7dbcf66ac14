package e2e

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
)

// BenchmarkLatency prints its own table; run it with -benchtime 1x.
func BenchmarkLatency(b *testing.B) {
	borrowRepo(b)
	deliver(b, files{"fleet/web.yaml": gone, "fleet/migrate.yaml": gone, "fleet/nodes.yaml": gone})
	floor := writeToWatch(b, 500)
	rows := []row{
		{"Floor: a write, to its watch event", floor},
		{"Status to hub, in a bundle of 100 objects", statusToHub(b, 100, 500)},
	}
	var gitOnly samples
	for _, c := range []struct {
		objects, pushes int
		kustomize       bool
	}{{20, 100, true}, {500, 30, true}, {500, 30, false}} {
		applied, pushing := pushToApplied(b, c.objects, c.pushes, c.kustomize)
		kind := map[bool]string{true: "kustomization", false: "plain manifests"}[c.kustomize]
		rows, gitOnly = append(rows, row{fmt.Sprintf("Push to applied, %d objects, %s", c.objects, kind), applied}), append(gitOnly, pushing...)
	}
	rows = append(rows, row{"  of which git push itself", gitOnly})

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nWORK\tSAMPLES\tMEDIAN\tP99\tMEDIAN / FLOOR")
	for _, r := range rows {
		fmt.Fprintf(table, "%s\t%d\t%.1f ms\t%.1f ms\t%.1f\n", r.name, len(r.samples), r.quantile(0.5), r.quantile(0.99), r.quantile(0.5)/floor.quantile(0.5))
	}
	fmt.Fprintln(table)
	check(b, table.Flush())
}

type row struct {
	name string
	samples
}

type samples []time.Duration

// quantile returns milliseconds, by the nearest rank.
func (s samples) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[int(math.Ceil(q*float64(len(s))))-1].Seconds() * 1000
}

// timed returns how long after the start of act the wanted event arrives.
func timed(b *testing.B, events <-chan watch.Event, wanted func(watch.Event) bool, act func() error) (toEvent, toReturn time.Duration) {
	b.Helper()
	acted := make(chan error, 1)
	start := time.Now()
	go func() {
		err := act()
		toReturn = time.Since(start)
		acted <- err
	}()
	awaitEvent(b, events, wanted)
	toEvent = time.Since(start)
	check(b, <-acted)
	return toEvent, toReturn
}

func hasValue(value string) func(watch.Event) bool {
	return func(event watch.Event) bool {
		config, ok := event.Object.(*corev1.ConfigMap)
		return ok && config.Data["value"] == value
	}
}

func writeToWatch(b *testing.B, n int) (took samples) {
	config := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "floor"},
		Data:       map[string]string{"padding": strings.Repeat("x", 1000)},
	}
	check(b, api[staging].Create(b.Context(), config))
	defer func() { check(b, api[staging].Delete(b.Context(), config)) }()
	events := watchFromNow(b, staging, &corev1.ConfigMapList{}, client.InNamespace(config.Namespace))
	for i := range n {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"data":{"value":"%d"}}`, i))
		d, _ := timed(b, events, hasValue(fmt.Sprint(i)), func() error { return api[staging].Patch(b.Context(), config, patch) })
		took = append(took, d)
	}
	return took
}

// statusToHub changes the objects in turn: one that changes again and again is coalesced.
func statusToHub(b *testing.B, objects, n int) (took samples) {
	deliver(b, files{
		"apps/gadget/all.yaml": gadgets(objects),
		"fleet/gadget.yaml":    placement("gadget", on(staging)),
		"fleet/gadgets.yaml": `{apiVersion: pennant.dev/v1alpha1, kind: Projection, metadata: {name: gadgets},
  spec: {placementRef: {name: gadget}, resources: [{apiVersion: example.com/v1, kind: Gadget}]}}`,
	})
	awaitReason(b, "Projection", "gadgets", "Mirroring", fmt.Sprint(objects, " objects"))
	events := watchFromNow(b, hub, &v1alpha1.ProjectedStatusList{}, client.MatchingLabels{v1alpha1.LabelProjection: "gadgets"})
	for i := range n {
		gadget := &unstructured.Unstructured{}
		gadget.SetAPIVersion("example.com/v1")
		gadget.SetKind("Gadget")
		gadget.SetNamespace("gadget")
		gadget.SetName(fmt.Sprint("gadget-", i%objects))
		status := fmt.Sprintf(`{"step":%d}`, i)
		arrived := func(event watch.Event) bool {
			mirrored, ok := event.Object.(*v1alpha1.ProjectedStatus)
			return ok && mirrored.Status.ObjectStatus != nil && string(mirrored.Status.ObjectStatus.Raw) == status
		}
		d, _ := timed(b, events, arrived, func() error {
			return api[staging].Status().Patch(b.Context(), gadget, client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`)))
		})
		took = append(took, d)
	}
	deliver(b, files{"fleet/gadget.yaml": gone, "fleet/gadgets.yaml": gone})
	return took
}

// pushToApplied changes one ConfigMap among many, and times it from the start
// of git push to its event on the spoke.
func pushToApplied(b *testing.B, objects, n int, kustomize bool) (applied, pushing samples) {
	name := fmt.Sprintf("bench-%d-%t", objects, kustomize)
	content := manyConfigMaps(name, objects, "start")
	if kustomize {
		kustomization := "labels: [{pairs: {team: bench}}]\nresources:\n"
		for i := range objects {
			kustomization += fmt.Sprintf("- config-%d.yaml\n", i)
		}
		content["apps/"+name+"/kustomization.yaml"] = kustomization
	}
	content["fleet/"+name+".yaml"] = placement(name, on(staging))
	deliver(b, content)
	events := watchFromNow(b, staging, &corev1.ConfigMapList{}, client.InNamespace(name))
	for i := range n {
		hash := commit(b, files{"apps/" + name + "/config-0.yaml": paddedConfigMap(0, fmt.Sprint(i))})
		toEvent, toReturn := timed(b, events, hasValue(fmt.Sprint(i)), func() error {
			_, err := try("git", "push", "--quiet")
			return err
		})
		applied, pushing = append(applied, toEvent), append(pushing, toReturn)
		settle(b, hash)
	}
	deliver(b, files{"fleet/" + name + ".yaml": gone, "apps/" + name: gone})
	return applied, pushing
}
