package latency

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	largeBundle      = 500
	firstApplyTrials = 5
)

// measureFirstApply times a large app until its last object is on the spoke,
// and takes each contestant's memory while it holds that app.
func measureFirstApply(b *testing.B, r *rig, results *report) {
	took := results.add(times, fmt.Sprintf("First apply of %d objects", largeBundle), goal{byFlux, 0.33})
	memory := results.add(sizes, fmt.Sprintf("Agent's resident MiB with %d objects", largeBundle), goal{byOCM, 0.5})
	for trial := range trials(firstApplyTrials) {
		work := app{name: fmt.Sprint("first-", trial), objects: largeBundle, kustomize: true}
		for _, d := range r.deliverers() {
			a := work.ownedBy(d.name())
			r.spoke.createNamespace(b, a.name)
			d.add(b, a, a.seed())
			hash := d.commit(b, a.inPlaceOfSeed())
			took.record(d.name(), r.timeArrival(b, a, d.push))
			d.settle(b, a, hash)
			memory.note(d.name(), d.memory(b))
			d.remove(b, a)
		}
		if r.ocm != nil {
			a := work.ownedBy(byOCM)
			r.spoke.createNamespace(b, a.name)
			manifestWork := workOf(b, a)
			took.record(byOCM, r.timeArrival(b, a, func(ctx context.Context) error { return r.hub.Create(ctx, manifestWork) }))
			r.ocm.settle(b, manifestWork, 0)
			memory.note(byOCM, residentMiB(b, r.ocm.pid))
			r.ocm.remove(b, manifestWork)
		}
		a := work.ownedBy(byFloor)
		r.spoke.createNamespace(b, a.name)
		took.record(byFloor, r.timeArrival(b, a, r.bareApplies(b, a)))
	}
}

func (r *rig) timeArrival(t testing.TB, a app, act func(context.Context) error) trial {
	events := r.spoke.watch(t, &corev1.ConfigMapList{}, a.name)
	defer events.Stop()
	return r.timed(t, events, a.allArrived(), act)
}

// bareApplies is the floor: server-side applies from 16 workers, and nothing else.
func (r *rig) bareApplies(t testing.TB, a app) func(context.Context) error {
	patches := map[*corev1.ConfigMap]client.Patch{}
	for i := range a.objects {
		config := a.configMap(i, firstValue)
		body, err := json.Marshal(config)
		check(t, err)
		patches[config] = client.RawPatch(types.ApplyPatchType, body)
	}
	return func(ctx context.Context) error {
		var writing errgroup.Group
		writing.SetLimit(16)
		for config, patch := range patches {
			writing.Go(func() error { return r.spoke.Patch(ctx, config, patch, client.FieldOwner("floor")) })
		}
		return writing.Wait()
	}
}
