package latency

import (
	"cmp"
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// trial is in milliseconds.
type trial struct {
	took float64
	// cpu is what each of the profiled programs used meanwhile.
	cpu map[contestant]float64
}

// timed waits for the rig to fall quiet, and times from the start of act to the wanted event.
func (r *rig) timed(t testing.TB, events watch.Interface, wanted func(watch.Event) bool, act func(context.Context) error) trial {
	t.Helper()
	awaitQuiet(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cpuSince := meterCPU()
	acted, start := make(chan error, 1), time.Now()
	go func() {
		err := act(ctx)
		if acted <- err; err != nil {
			cancel()
		}
	}()
	for {
		select {
		case event, open := <-events.ResultChan():
			if !open || event.Type == watch.Error {
				t.Fatalf("the watch ended: %v", event.Object)
			}
			if wanted(event) {
				result := trial{millisecondsSince(start), cpuSince()}
				check(t, <-acted)
				return result
			}
		case <-ctx.Done():
			check(t, cmp.Or(<-acted, r.peers.Err()))
			t.Fatalf("the change did not arrive within %s", patience)
		}
	}
}

func millisecondsSince(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }

func setValue(c *cluster, config *corev1.ConfigMap, value string) func(context.Context) error {
	patch := client.RawPatch(types.MergePatchType, []byte(`{"data":{"value":"`+value+`"}}`))
	return func(ctx context.Context) error { return c.Patch(ctx, config, patch) }
}

// writeToWatch returns a function that takes one sample of the floor: a patch
// to a ConfigMap on the spoke, until its event. Each needs another value.
func (r *rig) writeToWatch(t testing.TB, namespace string) func(value string) trial {
	config := app{name: namespace}.configMap(0, firstValue)
	r.spoke.createNamespace(t, namespace)
	check(t, r.spoke.Create(t.Context(), config))
	events := r.spoke.watch(t, &corev1.ConfigMapList{}, namespace)
	t.Cleanup(events.Stop)
	return func(value string) trial {
		return r.timed(t, events, hasValue(value), setValue(r.spoke, config, value))
	}
}
