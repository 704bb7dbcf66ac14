// Package intern lets equal values share their memory. Package unique would forget a value at each garbage
// collection, as API objects cannot hold its handles.
package intern

import (
	"maps"
	"slices"
	"strconv"
	"sync"
)

const (
	// generationBytes bounds what a table takes in before it forgets the values that were not asked for meanwhile.
	generationBytes = 2 << 20
	entryBytes      = 64
)

// table remembers the values that were asked for lately.
type table[V any] struct {
	mu             sync.Mutex
	current, older map[string]V
	size           int
}

// share returns the value that the table has for a key. If it has none, it stores the one that create returns.
func (t *table[V]) share(key string, create func() V) V {
	t.mu.Lock()
	defer t.mu.Unlock()
	value, found := t.current[key]
	if found {
		return value
	}
	if value, found = t.older[key]; !found {
		value = create()
	}
	if t.current == nil || t.size > generationBytes {
		t.current, t.older, t.size = map[string]V{}, t.current, 0
	}
	t.current[key] = value
	t.size += len(key) + entryBytes
	return value
}

var (
	texts table[string]
	lists table[[]string]
	pairs table[map[string]string]
)

// Strings replaces each string with an equal one that others share.
func Strings[S ~string](all ...*S) {
	for _, s := range all {
		if *s != "" {
			*s = S(texts.share(string(*s), func() string { return string(*s) }))
		}
	}
}

// List returns an equal list, which others share and nobody may change.
func List(list []string) []string {
	if len(list) == 0 {
		return list
	}
	return lists.share(keyOf(list), func() []string { return slices.Clip(list) })
}

// Map returns an equal map, which others share and nobody may change.
func Map(m map[string]string) map[string]string {
	if len(m) == 0 {
		return m
	}
	flat := make([]string, 0, 2*len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		flat = append(flat, key, m[key])
	}
	return pairs.share(keyOf(flat), func() map[string]string { return Entries(m) })
}

// Entries returns an equal map whose keys and values others share. It is for a map that is one of a kind.
func Entries(m map[string]string) map[string]string {
	if len(m) == 0 {
		return m
	}
	shared := make(map[string]string, len(m))
	for key, value := range m {
		Strings(&key, &value)
		shared[key] = value
	}
	return shared
}

func keyOf(list []string) string {
	var key []byte
	for _, s := range list {
		key = append(append(strconv.AppendInt(key, int64(len(s)), 10), ':'), s...)
	}
	return string(key)
}
