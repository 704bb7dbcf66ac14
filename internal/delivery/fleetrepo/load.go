// Package fleetrepo reads the Pennant objects in a Fleet's folder, and checks
// them offline as the hub's API server would.
package fleetrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/lru"
	"pennant.dev/pennant/internal/kube/manifest"
)

// Limits on one Fleet's folder.
const (
	maxObjects = 20_000
	maxSize    = 64 << 20
	maxErrors  = 20
)

// Contents holds the objects of a Fleet's folder, in the order of their paths. The caller may change it.
type Contents struct {
	// Objects has the Placements of a PlacementSet after that set.
	Objects []Object
	// Placements, Defaults, Clusters, Sets and Windows are typed copies of those Objects, with their schemas' defaults.
	Placements []*v1alpha1.Placement
	Defaults   []*v1alpha1.PlacementDefaults
	Clusters   []*v1alpha1.SpokeCluster
	Sets       []*v1alpha1.ClusterSet
	Windows    []*v1alpha1.DeliveryWindow
	// Expansions has one entry for each PlacementSet.
	Expansions []Expansion
}

// Object is an object as written, with its namespace filled in.
type Object struct {
	File    string
	Line    int
	Content *unstructured.Unstructured
	// Origin is set for a Placement that a PlacementSet made. File and Line are then the set's.
	Origin Origin
}

// Load reads the folder at path, for a Fleet in namespace. One invalid object fails the whole folder. The error has one
// line for each problem, starting with its file and line.
func Load(source fs.FS, path, namespace string) (*Contents, error) {
	return NewLoader().Load(source, path, namespace)
}

// Loader loads folders with a cache, so that it parses only changed files and validates only changed objects. It is
// safe for concurrent use.
type Loader struct {
	files   *lru.Cache[fileVersion, *parsedFile]
	objects *lru.Cache[objectVersion, *validObject]
}

// NewLoader returns a Loader with empty caches.
func NewLoader() *Loader {
	// Each must hold 10,000 clusters. A load reads in the same order each time, so a smaller cache would never be hit.
	return &Loader{files: lru.New[fileVersion, *parsedFile](128 << 20), objects: lru.New[objectVersion, *validObject](96 << 20)}
}

// Load works like the function Load, and uses the Loader's caches.
func (l *Loader) Load(source fs.FS, path, namespace string) (*Contents, error) {
	contents, err := l.LoadShared(source, path, namespace)
	if err != nil {
		return nil, err
	}
	for i := range contents.Objects {
		contents.Objects[i].Content = contents.Objects[i].Content.DeepCopy()
	}
	copyEach(contents.Placements)
	copyEach(contents.Defaults)
	copyEach(contents.Clusters)
	copyEach(contents.Sets)
	copyEach(contents.Windows)
	return contents, nil
}

func copyEach[T interface{ DeepCopy() T }](objects []T) {
	for i, object := range objects {
		objects[i] = object.DeepCopy()
	}
}

// LoadShared is Load without the copies, so the objects must not be changed. As a rule, one that is written as it was in
// the last load has the same pointer.
func (l *Loader) LoadShared(source fs.FS, path, namespace string) (*Contents, error) {
	folder, err := manifest.Folder(source, path)
	if err != nil {
		return nil, err
	}
	load := load{Loader: l, source: source, matcher: matcher{source: source}, namespace: namespace, seen: map[identity]Object{}}
	if err := load.folder(folder); err != nil {
		load.errs = append(load.errs, err)
	}
	if extra := len(load.errs) - maxErrors; extra > 0 {
		load.errs = append(load.errs[:maxErrors], fmt.Errorf("and %d more errors", extra))
	}
	if len(load.errs) > 0 {
		return nil, errors.Join(load.errs...)
	}
	if len(load.Objects) == 0 {
		return nil, fmt.Errorf("path %q holds no objects, which is refused so that a slip cannot empty the fleet: add one, or correct the path", path)
	}
	return &load.Contents, nil
}

// load is the state of one call of Load.
type load struct {
	*Loader
	Contents
	source      fs.FS
	matcher     matcher
	namespace   string
	seen        map[identity]Object
	errs        []error
	count, size int
}

type identity struct{ kind, namespace, name string }

// folder loads a folder tree, and collects the errors of its files. It returns an error only when a limit is exceeded.
func (l *load) folder(name string) error {
	entries, err := manifest.List(l.source, name)
	if err != nil {
		l.errs = append(l.errs, err)
	}
	for _, entry := range entries {
		visit := l.file
		if entry.IsDir() {
			visit = l.folder
		}
		if err := visit(path.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (l *load) file(name string) error {
	file := l.read(l.source, name, l.namespace)
	l.errs = append(l.errs, file.errs...)
	for _, entry := range file.entries {
		l.add(entry, Origin{})
	}
	l.count++
	l.size += file.size
	if l.count > manifest.MaxFiles || l.size > maxSize || len(l.Objects) > maxObjects {
		return manifest.Place{File: name}.Errorf("a Fleet may hold at most %d files, %d objects and %d MiB: split it", manifest.MaxFiles, maxObjects, maxSize>>20)
	}
	return nil
}

func (l *load) add(entry entry, origin Origin) {
	id := identity{entry.content.GetKind(), entry.content.GetNamespace(), entry.content.GetName()}
	if first, seen := l.seen[id]; seen {
		l.errs = append(l.errs, entry.Errorf("%s%s is also defined at %s%s: remove or rename one",
			manifest.Describe(id.kind, "", id.name), origin, manifest.Place{File: first.File, Line: first.Line}, first.Origin))
		return
	}
	l.seen[id] = Object{File: entry.File, Line: entry.Line, Content: entry.content, Origin: origin}
	l.Objects = append(l.Objects, l.seen[id])
	if entry.placement != nil {
		l.Placements = append(l.Placements, entry.placement)
	}
	if entry.defaults != nil {
		l.Defaults = append(l.Defaults, entry.defaults)
	}
	if entry.cluster != nil {
		l.Clusters = append(l.Clusters, entry.cluster)
	}
	if entry.window != nil {
		l.Windows = append(l.Windows, entry.window)
	}
	if entry.set != nil {
		l.Sets = append(l.Sets, entry.set)
	}
	if entry.placementSet != nil {
		l.expand(entry)
	}
}

// PlaceOf returns where a field of an object, such as "spec.template.path", is written in source.
func (o Object) PlaceOf(source fs.FS, field string) manifest.Place {
	kind, name := o.Content.GetKind(), o.Content.GetName()
	if o.Origin.Set != "" {
		kind, name, field = "PlacementSet", o.Origin.Set, templateField(field)
	}
	if data, err := manifest.ReadFile(source, o.File); err == nil {
		objects, _ := manifest.ParseObjects(o.File, data)
		for _, object := range objects {
			if object.Kind == kind && object.Name == name {
				return object.PlaceOf(field)
			}
		}
	}
	return manifest.Place{File: o.File, Line: o.Line}
}

// Defaulted returns a copy of the object with its schema's defaults.
func (o Object) Defaulted() *unstructured.Unstructured {
	defaulted := o.Content.DeepCopy()
	kinds[defaulted.GetKind()].validate(defaulted)
	return defaulted
}
