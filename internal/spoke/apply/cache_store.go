package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"pennant.dev/pennant/internal/delivery/object"
)

// A kindWatch is the store of listwatch.Run. The exported methods take the engine's lock, and the callers
// of the others hold it.
var _ cache.TransformingStore = (*kindWatch)(nil)

func (w *kindWatch) toLive(item any) *liveObject {
	if live, done := item.(*liveObject); done {
		return live
	}
	return w.engine.judgeLive(item.(*unstructured.Unstructured))
}

// Transformer shrinks each object of a streamed list as it arrives, to save memory.
func (w *kindWatch) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return w.toLive(item), nil }
}

func (w *kindWatch) Resync() error      { return nil }
func (w *kindWatch) Add(item any) error { return w.Update(item) }

func (w *kindWatch) Update(item any) error {
	live := w.toLive(item)
	w.engine.mu.Lock()
	defer w.engine.mu.Unlock()
	w.seen = live.resourceVersion
	w.put(live)
	return nil
}

func (w *kindWatch) Delete(item any) error {
	last := w.toLive(item)
	w.engine.mu.Lock()
	defer w.engine.mu.Unlock()
	w.seen = last.resourceVersion
	held := w.objects[last.NamespacedName]
	if held == nil || olderThan(last.resourceVersion, held.resourceVersion) {
		return nil
	}
	delete(w.objects, last.NamespacedName)
	w.engine.noteJobDeleted(w.kind, held)
	w.wakeInterested(held)
	return nil
}

func (w *kindWatch) Replace(items []any, resourceVersion string) error {
	listed := make([]*liveObject, len(items))
	for i, item := range items {
		listed[i] = w.toLive(item)
	}
	w.engine.mu.Lock()
	defer w.engine.mu.Unlock()
	restored := olderThan(resourceVersion, w.seen) // The cluster was restored from a backup.
	for name, held := range w.objects {
		if writtenSince := olderThan(resourceVersion, held.resourceVersion); restored || !writtenSince {
			delete(w.objects, name)
		}
	}
	for _, live := range listed {
		w.put(live)
	}
	w.seen = resourceVersion
	w.wakeAll()
	return nil
}

// put caches an object, unless the cache has that version or a newer one.
func (w *kindWatch) put(live *liveObject) {
	held := w.objects[live.NamespacedName]
	if held != nil && notNewerThan(live.resourceVersion, held.resourceVersion) {
		return
	}
	w.objects[live.NamespacedName] = live
	w.engine.noteJob(w.kind, held, live)
	if held == nil {
		w.wakeInterested(live)
	} else if held.liveState != live.liveState || !slices.Equal(held.ruleVerdicts, live.ruleVerdicts) || w.isCompared(live) {
		w.wakeInterested(held)
	}
}

// isCompared reports whether an object's owner compares it with git. Any change may then alter its drift.
func (w *kindWatch) isCompared(live *liveObject) bool {
	owner := w.engine.appliers[live.owner]
	return owner != nil && owner.comparing
}

// wakeInterested wakes the Placements that want an object, or may be pruning it.
func (w *kindWatch) wakeInterested(was *liveObject) {
	if owner := w.engine.appliers[was.owner]; w.subscribers[owner] {
		owner.wake()
	}
	for _, a := range w.engine.claimed.candidates(was.NamespacedName) {
		if w.subscribers[a] && a.accepted.find(object.ID{GroupKind: w.kind, NamespacedName: was.NamespacedName}) != nil {
			a.wake()
		}
	}
	w.signalChange()
}

func (w *kindWatch) wakeAll() {
	for a := range w.subscribers {
		a.wake()
	}
	w.signalChange()
}

func (w *kindWatch) signalChange() {
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}
