package latency

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	repairTrials = 50
	idleSpan     = 5 * time.Second
)

// measureRepair times a manual edit until a watch shows it undone. Each edit is
// of another object, as repeated edits of one are a fight and are slowed down.
// The peers repair on a timer, so they do not take part. It then counts the
// agent's writes while nothing happens.
func measureRepair(b *testing.B, r *rig, results *report) {
	took := results.add(times, fmt.Sprintf("A manual edit repaired: %d objects", largeBundle), goal{byFloor, 20})
	a := app{name: "repaired", objects: largeBundle}
	r.spoke.createNamespace(b, a.name)
	r.pennant.add(b, a, a.files())
	events := r.spoke.watch(b, &corev1.ConfigMapList{}, a.name)
	floor := r.writeToWatch(b, "repair-floor")
	for trial := range trials(repairTrials) {
		took.record(byPennant, r.timed(b, events, hasValue(firstValue), setValue(r.spoke, a.configMap(trial, ""), "edited")))
		took.record(byFloor, floor(fmt.Sprint(trial)))
	}
	events.Stop()

	idle := results.add(sizes, fmt.Sprintf("Spoke writes in %s of idleness: %d objects", idleSpan, largeBundle), goal{limit: 0})
	awaitQuiet(b)
	_, before := r.pennant.requests(b)
	time.Sleep(idleSpan)
	_, after := r.pennant.requests(b)
	idle.note(byPennant, after-before)
	r.pennant.remove(b, a)
}
