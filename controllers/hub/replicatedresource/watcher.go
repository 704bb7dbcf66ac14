package replicatedresource

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"pennant.dev/pennant/api/v1alpha1"
)

// rewatchPause keeps a server that ends every watch at once from being hammered.
const rewatchPause = time.Second

// watcher follows a parent's copies of one kind, in one namespace or in all.
// Unlike an informer it does not retry: a refusal must reach status, and a view
// that has stopped following must not be trusted.
type watcher struct {
	access    *access
	namespace string
	changed   func()
	stop      context.CancelFunc

	mu     sync.Mutex
	copies map[types.NamespacedName]*seen
	broken bool
}

// seen is a copy on the hub. It is never changed.
type seen struct {
	*unstructured.Unstructured
	fingerprint fingerprint
}

func see(object *unstructured.Unstructured) *seen { return &seen{object, fingerprintOf(object)} }

// startWatcher returns with a complete list, and follows it until lifetime ends.
func startWatcher(lifetime context.Context, access *access, namespace string, changed func()) (*watcher, *problem) {
	ctx, stop := context.WithCancel(lifetime)
	w := &watcher{access: access, namespace: namespace, changed: changed, stop: stop, copies: map[types.NamespacedName]*seen{}}
	defer time.AfterFunc(requestTimeout, stop).Stop()
	list, err := access.Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: w.selector()})
	if err != nil {
		stop()
		return nil, access.explain("list", namespace, err)
	}
	for i := range list.Items {
		w.take(watch.Added, &list.Items[i])
	}
	events, err := w.watch(ctx, list.GetResourceVersion())
	if err != nil {
		stop()
		return nil, access.explain("watch", namespace, err)
	}
	go w.follow(ctx, events, list.GetResourceVersion())
	return w, nil
}

func (w *watcher) selector() string {
	return v1alpha1.LabelReplicatedResource + "=" + w.access.parent.Name
}

func (w *watcher) watch(ctx context.Context, since string) (watch.Interface, error) {
	return w.access.Namespace(w.namespace).Watch(ctx, metav1.ListOptions{LabelSelector: w.selector(), ResourceVersion: since, AllowWatchBookmarks: true})
}

func (w *watcher) follow(ctx context.Context, events watch.Interface, since string) {
	for {
		pause := time.After(rewatchPause)
		resumable := w.drain(events, &since)
		select {
		case <-pause:
		case <-ctx.Done():
		}
		if !resumable {
			break
		}
		var err error
		if events, err = w.watch(ctx, since); err != nil {
			break
		}
	}
	w.mu.Lock()
	w.broken = true
	w.mu.Unlock()
	w.changed()
}

// drain takes events until the watch ends, and reports whether it can go on from since.
func (w *watcher) drain(events watch.Interface, since *string) bool {
	defer events.Stop()
	for event := range events.ResultChan() {
		object, isObject := event.Object.(*unstructured.Unstructured)
		if event.Type == watch.Error || !isObject {
			return false
		}
		*since = object.GetResourceVersion()
		if event.Type != watch.Bookmark && w.take(event.Type, object) {
			w.changed()
		}
	}
	return true
}

// take reports whether the event changed more than a copy's status.
func (w *watcher) take(event watch.EventType, object *unstructured.Unstructured) bool {
	key, now := types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}, see(object)
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.copies[key]
	if event == watch.Deleted || !isCopyOf(w.access.parent, object) {
		delete(w.copies, key)
		return before != nil
	}
	w.copies[key] = now
	return before == nil || before.fingerprint != now.fingerprint
}

// view returns the copies, or false if the watcher is nil or has stopped following them.
func (w *watcher) view() ([]*seen, bool) {
	if w == nil {
		return nil, false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.copies)), !w.broken
}
