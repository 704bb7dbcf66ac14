package live

import (
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
)

// index holds the objects in groups, so that a Snapshot works out again only what has changed.
type index map[groupKey]*group

// groupKey names the objects of one kind and namespace that belong to one Placement or Projection, or to none.
type groupKey struct {
	kind             *Kind
	namespace, owner string
}

type group struct {
	byName map[string]client.Object
	// names are the keys of byName, sorted. They are nil after an object has come or gone.
	names []string
	// sorted is the objects by name, as a slice of their own type. It is nil after a change.
	sorted any
	// clusters is what was last worked out from the SpokeClusters. It is nil after a change.
	clusters []*Cluster
	// placement is what was last worked out from a group of Bundles. It is nil after a change.
	placement *Placement
}

func keyOf(kind *Kind, object client.Object) groupKey {
	key := groupKey{kind: kind, namespace: object.GetNamespace()}
	switch o := object.(type) {
	case *v1alpha1.Bundle:
		key.owner = o.Spec.Placement
	case *v1alpha1.Release:
		key.owner = o.Spec.Placement
	case *v1alpha1.ProjectedStatus:
		key.owner = o.Labels[v1alpha1.LabelProjection]
	}
	return key
}

// update replaces old by current. Either may be nil.
func (x index) update(kind *Kind, old, current client.Object) {
	if old != nil && (current == nil || keyOf(kind, old) != keyOf(kind, current)) {
		key := keyOf(kind, old)
		if g := x[key]; g != nil {
			delete(g.byName, old.GetName())
			if *g = (group{byName: g.byName}); len(g.byName) == 0 {
				delete(x, key)
			}
		}
	}
	if current != nil {
		key := keyOf(kind, current)
		if x[key] == nil {
			x[key] = &group{byName: map[string]client.Object{}}
		}
		g := x[key]
		if g.byName[current.GetName()] == nil {
			g.names = nil
		}
		g.byName[current.GetName()] = current
		*g = group{byName: g.byName, names: g.names}
	}
}

func (x index) drop(s scope) {
	maps.DeleteFunc(x, func(key groupKey, _ *group) bool {
		return key.kind == s.kind && (s.namespace == "" || key.namespace == s.namespace)
	})
}

// list returns a group's objects, sorted by name. The slice is shared, and never changed.
func list[T client.Object](x index, key groupKey) []T {
	g := x[key]
	if g == nil {
		return nil
	}
	if g.sorted == nil {
		if g.names == nil {
			g.names = slices.Sorted(maps.Keys(g.byName))
		}
		sorted := make([]T, 0, len(g.byName))
		for _, name := range g.names {
			sorted = append(sorted, g.byName[name].(T))
		}
		g.sorted = sorted
	}
	return g.sorted.([]T)
}

func valuesOf[T any](pointers []*T) []T {
	values := make([]T, len(pointers))
	for i, pointer := range pointers {
		values[i] = *pointer
	}
	return values
}
