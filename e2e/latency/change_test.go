package latency

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// deliverer takes apps from a git repository of its own to the spoke.
type deliverer interface {
	name() contestant
	// add returns once the content is on the spoke, and remove once the app costs no more work.
	add(t testing.TB, a app, content files)
	remove(t testing.TB, a app)
	commit(t testing.TB, changes files) (hash string)
	push(ctx context.Context) error
	// settle returns once a commit has been dealt with in full.
	settle(t testing.TB, a app, hash string)
	requests(t testing.TB) (all, writes float64)
	memory(t testing.TB) (mib float64)
}

func (r *rig) deliverers() []deliverer {
	if r.flux == nil {
		return []deliverer{r.pennant}
	}
	return []deliverer{r.pennant, r.flux}
}

// measureChanges times a commit that changes one object, from the start of git
// push to that object's event on the spoke, and counts the requests it causes.
func measureChanges(b *testing.B, r *rig, results *report) {
	unheard, _ := serveRepo(b, filepath.Join(r.dir, "floor.git"), nil)
	for _, c := range []struct {
		work   app
		form   string
		trials int
		limit  float64
	}{
		{app{"small", 20, true}, "kustomization", 15, 0.5},
		{app{"large", largeBundle, true}, "kustomization", 5, 0.1},
		{app{"plain", largeBundle, false}, "plain manifests", 5, 0.1},
	} {
		among := fmt.Sprintf("%d objects, %s", c.work.objects, c.form)
		took := results.add(times, "Push to one change visible: "+among, goal{byFlux, c.limit})
		counted := countChanges(b, results, among)

		events := map[deliverer]watch.Interface{}
		for _, d := range r.deliverers() {
			a := c.work.ownedBy(d.name())
			r.spoke.createNamespace(b, a.name)
			d.add(b, a, a.files())
			events[d] = r.spoke.watch(b, &corev1.ConfigMapList{}, a.name)
		}
		unheard.commit(b, c.work.files())
		check(b, unheard.push(b.Context()))

		for trial := range trials(c.trials) {
			value := fmt.Sprint("change-", trial)
			for _, d := range r.deliverers() {
				a := c.work.ownedBy(d.name())
				hash := d.commit(b, a.change(trial, value))
				counted(d, func() {
					took.record(d.name(), r.timed(b, events[d], hasValue(value), d.push))
					d.settle(b, a, hash)
				})
			}
			unheard.commit(b, c.work.change(trial, value))
			awaitQuiet(b)
			start := time.Now()
			check(b, unheard.push(b.Context()))
			took.note(byFloor, millisecondsSince(start))
		}

		for d, watching := range events {
			watching.Stop()
			d.remove(b, c.work.ownedBy(d.name()))
		}
		unheard.commit(b, files{c.work.path(): ""})
	}
}

// countChanges adds the rows for spoke requests, and returns a function that takes one sample of each.
func countChanges(t testing.TB, results *report, among string) func(d deliverer, change func()) {
	requests := results.add(sizes, "Spoke requests for one change: "+among, goal{limit: 10})
	writes := results.add(sizes, "Of those, writes", goal{limit: 5})
	return func(d deliverer, change func()) {
		allBefore, writesBefore := d.requests(t)
		change()
		awaitQuiet(t)
		allAfter, writesAfter := d.requests(t)
		requests.note(d.name(), allAfter-allBefore)
		writes.note(d.name(), writesAfter-writesBefore)
	}
}
