// Package substitute evaluates the expressions in a build's objects for each cluster. An object with expressions is
// compiled to fixed JSON with slots in it. A value can therefore change only its own slot, and rendering a cluster
// costs little more than evaluating its expressions.
package substitute

import (
	"bytes"
	"slices"

	"pennant.dev/pennant/internal/kube/expr"
	"pennant.dev/pennant/internal/kube/manifest"
	"pennant.dev/pennant/renderer/internal/built"
)

// Object is an object as a cluster gets it.
type Object struct {
	built.ID
	JSON      []byte
	Sensitive bool
}

// Namespace is the namespace for objects that name none.
type Namespace struct {
	Name string
	// PerCluster says that Render supplies the name.
	PerCluster bool
}

// Set is a compiled build. It is safe for concurrent use.
type Set struct {
	// Shared are the objects that are the same on every cluster.
	Shared []Object
	// Positions are the indexes in build order of the objects that Render returns.
	Positions []int
	// Places says where each object is written, in build order.
	Places []manifest.Place

	skeletons []*skeleton
	rehashed  []*skeleton
	scopes    built.Scopes
	// sources is nil unless IDs vary, so that Render must check them. Each cluster may have a Set of its own.
	sources []built.Object
}

// Compile separates the objects that vary by cluster from those that do not.
func Compile(objects []built.Object, namespace Namespace) (*Set, error) {
	set := &Set{Places: make([]manifest.Place, len(objects)), scopes: built.ScopesOf(objects)}
	renamed, err := renamedGenerators(objects)
	if err != nil {
		return nil, err
	}
	seen := built.NewSeen(set.scopes, namespace.Name)
	for i := range objects {
		object := &objects[i]
		set.Places[i] = object.Place
		// With a namespace for each cluster, only Render can tell whether these collide.
		if !namespace.PerCluster || object.Namespace != "" {
			if err := seen.Add(object.ID, object.Place); err != nil {
				return nil, err
			}
		}
		var fill Namespace
		if set.scopes.NeedsNamespace(object.ID) {
			fill = namespace
		}
		if fill == (Namespace{}) && !mayVary(object, renamed) {
			set.Shared = append(set.Shared, Object{object.ID, object.JSON, object.Sensitive})
			continue
		}
		skeleton, err := compileSkeleton(object, fill, renamed)
		if err != nil {
			return nil, err
		}
		if len(skeleton.slots) == 0 {
			set.Shared = append(set.Shared, Object{skeleton.id, skeleton.tail, object.Sensitive})
			continue
		}
		set.skeletons, set.Positions = append(set.skeletons, skeleton), append(set.Positions, i)
		if skeleton.varyingID || namespace.PerCluster {
			set.sources = objects
		}
		if slices.Contains(renamed, object) {
			set.rehashed = append(set.rehashed, skeleton)
		}
	}
	return set, nil
}

func mayVary(object *built.Object, renamed []*built.Object) bool {
	for _, generator := range renamed {
		if bytes.Contains(object.JSON, []byte(generator.Hash)) {
			return true
		}
	}
	return bytes.Contains(object.JSON, []byte(expr.Marker)) || (object.Generated && object.Is("Secret"))
}

// Render returns the objects that vary, for one cluster.
func (s *Set) Render(scope *expr.Scope, defaultNamespace string) ([]Object, error) {
	cluster := cluster{scope: scope, namespace: defaultNamespace}
	var hashes map[*built.Object]string
	for _, generated := range s.rehashed {
		object, err := generated.render(cluster)
		if err != nil {
			return nil, err
		}
		if hashes == nil {
			hashes = map[*built.Object]string{}
		}
		if hashes[generated.source], err = contentHash(object); err != nil {
			return nil, generated.source.Place.Errorf("%s: %w", generated.source.ID, err)
		}
	}
	cluster.hashes = hashes
	own := make([]Object, len(s.skeletons))
	for i, skeleton := range s.skeletons {
		var err error
		if own[i], err = skeleton.render(cluster); err != nil {
			return nil, err
		}
	}
	if s.sources != nil {
		return own, s.checkUnique(own, defaultNamespace)
	}
	return own, nil
}

func (s *Set) checkUnique(own []Object, defaultNamespace string) error {
	seen := built.NewSeen(s.scopes, defaultNamespace)
	next := 0
	for i := range s.sources {
		id := s.sources[i].ID
		if next < len(own) && s.Positions[next] == i {
			id = own[next].ID
			next++
		}
		if err := seen.Add(id, s.sources[i].Place); err != nil {
			return err
		}
	}
	return nil
}
