package prune

import (
	"fmt"
	"slices"

	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/renderer"
)

// Counter compares contents. It compares each pair of builds once, so a cluster costs only what expressions made for
// it. The zero value is ready. It is not safe for concurrent use.
type Counter struct {
	builds  memo[build, *list]
	dropped memo[[2]*list, *list]
	left    memo[[2]*list, *list]
	sums    memo[build, uint64]
}

// build identifies the objects that clusters share.
type build struct {
	objects          *renderer.ObjectSet
	defaultNamespace string
}

// Compare returns what is deleted when a cluster goes from one content to another, if no other Placement wants it.
// That leaves out what the agent keeps, and what is only replaced.
func (c *Counter) Compare(before, after *plan.Content) Deletions {
	was, will, willOwn := c.shared(before), c.shared(after), newList(after.Own, after.DefaultNamespace)
	goes := func(o entry) bool { return !will.has(o.id) && !will.replaces(o) && deletable(o) }
	staysOwn := func(o entry) bool { return willOwn.has(o.id) || willOwn.replaces(o) }
	d := Deletions{Total: was.size() + len(before.Own)}
	d.shared = c.dropped.get([2]*list{was, will}, func() *list { return was.filter(goes) })
	if willOwn.meets(d.shared) {
		d.shared = d.shared.filter(func(o entry) bool { return !staysOwn(o) })
	}
	d.own = newList(before.Own, before.DefaultNamespace).filter(func(o entry) bool { return !staysOwn(o) && goes(o) })
	return d
}

// Without takes out the objects that another Placement's content has, as those move to it.
func (c *Counter) Without(d Deletions, other *plan.Content) Deletions {
	shared, own := c.shared(other), newList(other.Own, other.DefaultNamespace)
	unwanted := func(o entry) bool { return !shared.has(o.id) && !own.has(o.id) }
	if dropped := d.shared; own.meets(dropped) {
		d.shared = dropped.filter(unwanted)
	} else {
		d.shared = c.left.get([2]*list{dropped, shared}, func() *list { return dropped.filter(unwanted) })
	}
	d.own = d.own.filter(unwanted)
	return d
}

// NamesID identifies which objects a content has, whatever they hold. A change that keeps it deletes nothing. Releases
// store it, so equal names must keep their ID.
func (c *Counter) NamesID(content *plan.Content) string {
	sum := sumOfNames(content.Own, content.DefaultNamespace)
	if content.Shared != nil {
		sum += c.sums.get(build{content.Shared, content.DefaultNamespace}, func() uint64 {
			return sumOfNames(content.Shared.Objects, content.DefaultNamespace)
		})
	}
	return fmt.Sprintf("%012x", sum>>16)
}

// Sweep forgets the comparisons that have not been asked for since the last Sweep.
func (c *Counter) Sweep() {
	c.builds.sweep()
	c.dropped.sweep()
	c.left.sweep()
	c.sums.sweep()
}

func (c *Counter) shared(content *plan.Content) *list {
	if content.Shared == nil {
		return nil
	}
	return c.builds.get(build{content.Shared, content.DefaultNamespace}, func() *list {
		return newList(content.Shared.Objects, content.DefaultNamespace)
	})
}

// list is some objects, in build order. It is never changed, and nil is empty.
type list struct {
	objects []entry
	// ids has each object's ID, and stems that of each generated object without its hash.
	ids, stems map[id]bool
}

func newList(objects []renderer.Object, defaultNamespace string) *list {
	entries := make([]entry, len(objects))
	for i := range objects {
		entries[i] = newEntry(&objects[i], defaultNamespace)
	}
	return listOf(entries)
}

func listOf(objects []entry) *list {
	if len(objects) == 0 {
		return nil
	}
	l := &list{objects: objects, ids: make(map[id]bool, len(objects)), stems: map[id]bool{}}
	for _, o := range objects {
		l.ids[o.id] = true
		if stem, generated := o.stem(); generated {
			l.stems[stem] = true
		}
	}
	return l
}

func (l *list) size() int {
	if l == nil {
		return 0
	}
	return len(l.objects)
}

func (l *list) has(key id) bool { return l != nil && l.ids[key] }

// replaces reports whether the list has a generated object under another hash.
func (l *list) replaces(o entry) bool {
	stem, generated := o.stem()
	return l != nil && generated && l.stems[stem]
}

// meets reports whether another list has or replaces any of these objects.
func (l *list) meets(other *list) bool {
	return l != nil && slices.ContainsFunc(l.objects, func(o entry) bool { return other.has(o.id) || other.replaces(o) })
}

// filter returns the list itself if all of it passes, so that later comparisons with it are shared too.
func (l *list) filter(passes func(entry) bool) *list {
	if l == nil {
		return nil
	}
	kept := slices.DeleteFunc(slices.Clone(l.objects), func(o entry) bool { return !passes(o) })
	if len(kept) == len(l.objects) {
		return l
	}
	return listOf(kept)
}

// memo keeps each value until a whole period between two sweeps has not asked for it.
type memo[K comparable, V any] struct{ current, previous map[K]V }

func (m *memo[K, V]) get(key K, compute func() V) V {
	value, found := m.current[key]
	if found {
		return value
	}
	if value, found = m.previous[key]; !found {
		value = compute()
	}
	if m.current == nil {
		m.current = map[K]V{}
	}
	m.current[key] = value
	return value
}

func (m *memo[K, V]) sweep() { m.current, m.previous = nil, m.current }
