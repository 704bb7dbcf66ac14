package mirror

import (
	"container/list"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// fairOrder is the order of a work queue (a workqueue.Queue). High-priority keys come
// first, round-robin between their groups, so that a cluster with thousands of changes
// delays another cluster by one write. Low-priority keys follow, oldest first.
type fairOrder[K comparable] struct {
	groupOf func(K) string
	// The work queue's own lock guards the next five fields.
	length int
	high   map[string][]K
	// groups are those with high-priority keys. The first is served next.
	groups []string
	low    list.List
	inLow  map[K]*list.Element

	mu          sync.Mutex
	prioritized sets.Set[K]
}

func newFairOrder[K comparable](groupOf func(K) string) *fairOrder[K] {
	return &fairOrder[K]{groupOf: groupOf, high: map[string][]K{}, inLow: map[K]*list.Element{}, prioritized: sets.New[K]()}
}

// prioritize gives a key high priority until it is next popped. Call it before adding the key.
func (o *fairOrder[K]) prioritize(key K) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.prioritized.Insert(key)
}

func (o *fairOrder[K]) isPrioritized(key K) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.prioritized.Has(key)
}

func (o *fairOrder[K]) Len() int { return o.length }

func (o *fairOrder[K]) Push(key K) {
	o.length++
	if o.isPrioritized(key) {
		o.pushHigh(key)
	} else {
		o.inLow[key] = o.low.PushBack(key)
	}
}

// Touch is called when a waiting key is added again. Its priority can only rise.
func (o *fairOrder[K]) Touch(key K) {
	if element := o.inLow[key]; element != nil && o.isPrioritized(key) {
		o.pushHigh(o.removeLow(element))
	}
}

func (o *fairOrder[K]) Pop() (key K) {
	o.length--
	if len(o.groups) > 0 {
		key = o.popHigh()
	} else {
		key = o.removeLow(o.low.Front())
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.prioritized = without(o.prioritized, key)
	return key
}

func (o *fairOrder[K]) pushHigh(key K) {
	group := o.groupOf(key)
	if len(o.high[group]) == 0 {
		o.groups = append(o.groups, group)
	}
	o.high[group] = append(o.high[group], key)
}

func (o *fairOrder[K]) popHigh() K {
	group := o.groups[0]
	keys := o.high[group]
	o.groups = o.groups[1:]
	if len(keys) == 1 {
		delete(o.high, group)
	} else {
		o.high[group], o.groups = keys[1:], append(o.groups, group)
	}
	return keys[0]
}

func (o *fairOrder[K]) removeLow(element *list.Element) K {
	key := o.low.Remove(element).(K)
	o.inLow = without(o.inLow, key)
	return key
}

// without deletes a key. It replaces a map that this empties, as a map keeps the memory of its largest size.
func without[M ~map[K]V, K comparable, V any](m M, key K) M {
	if _, found := m[key]; found && len(m) == 1 {
		return M{}
	}
	delete(m, key)
	return m
}
