// Package kustomize runs kustomize on a source. Kustomize keeps process-wide
// state and has no limits, so only worker processes call it, one build at a time.
package kustomize

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"pennant.dev/pennant/internal/base/lru"
	"pennant.dev/pennant/renderer/internal/built"
	"pennant.dev/pennant/renderer/internal/reads"
)

// Request is one build.
type Request struct {
	// Folder is the template's path.
	Folder string
	// Kustomizations are the files to build, and Objects are plain manifests beside them.
	Kustomizations []string
	Objects        []built.Object
	// Components are folders. They and then the Patches apply to all of that.
	Components []string
	Patches    []Patch
	// NameHooks lets a hook of Argo CD have a generateName in place of a name.
	NameHooks bool
}

// Patch is an inline patch.
type Patch struct {
	// Origin names the patch in errors.
	Origin string
	Text   string
	Target *types.Selector
}

// Entry is what the source holds under one name.
type Entry struct {
	Kind  reads.Kind
	Data  []byte
	Error string
}

// Fetch returns one Entry for each name.
type Fetch func(names []string) []Entry

// Builder remembers the files that it has checked, and the parts that it has built.
type Builder struct {
	files *lru.Cache[fileVersion, *checkedFile]
	scans *lru.Cache[[sha256.Size]byte, contents]
	parts *lru.Cache[[sha256.Size]byte, []output]

	// partsLimit is the size of parts, in bytes.
	partsLimit, objectsPerPart int
	// partsBuilt and wholeBuilds count the runs of kustomize.
	partsBuilt, wholeBuilds int
}

// NewBuilder returns a Builder for a process whose heap may take that many bytes.
func NewBuilder(heap int64) *Builder {
	partsLimit := int(heap / 16)
	return &Builder{
		files:          lru.New[fileVersion, *checkedFile](32 << 20),
		scans:          lru.New[[sha256.Size]byte, contents](int(heap / 64)),
		parts:          lru.New[[sha256.Size]byte, []output](partsLimit),
		partsLimit:     partsLimit,
		objectsPerPart: objectsPerPart,
	}
}

// Warm loads the built-in OpenAPI schema, unless it is loaded already.
func Warm() { openapi.Schema() }

// errNeedsOwnSchema stops a build that turns out to bring an OpenAPI schema.
var errNeedsOwnSchema = errors.New("the build sets openapi")

// Build returns the objects that kustomize build would.
func (b *Builder) Build(request Request, fetch Fetch) ([]built.Object, error) {
	source := &source{fetch: fetch, entries: map[string]Entry{}}
	objects, err := b.build(request, source, false)
	if errors.Is(err, errNeedsOwnSchema) {
		openapi.ResetOpenAPI()
		defer openapi.ResetOpenAPI()
		return b.build(request, source, true)
	}
	return objects, err
}

func (b *Builder) build(request Request, source *source, ownSchema bool) ([]built.Object, error) {
	run := func(probing bool) (*session, []output, error) {
		s := newSession(b, request, source, ownSchema, probing)
		if outputs, err := s.runInParts(); err == nil {
			return s, outputs, nil
		}
		b.wholeBuilds++
		s = newSession(b, request, source, ownSchema, probing)
		outputs, err := s.run()
		return s, outputs, err
	}
	real, outputs, err := run(false)
	if err != nil {
		return nil, err
	}
	if err := real.checkMergeKeys(outputs); err != nil {
		return nil, err
	}
	if real.mayHaveSkippedImages(outputs) {
		probe, probed, err := run(true)
		if err != nil {
			return nil, err
		}
		probe.noteSkippedImages(outputs, probed)
	}
	objects := make([]built.Object, len(outputs))
	for i, output := range outputs {
		objects[i] = output.Object
	}
	_, err = built.Size(objects)
	return objects, err
}

func (s *session) run() (outputs []output, err error) {
	defer func() {
		if cause := recover(); cause != nil { // kustomize panics on some malformed input
			outputs, err = nil, s.explain(fmt.Errorf("%v", cause))
		}
	}()
	root := path.Join(sourceRoot, s.request.Folder)
	if s.needsWrapper() {
		root = wrapperRoot
		if err := s.wrap(); err != nil {
			return nil, err
		}
	}
	resources, err := runKustomize(s, root)
	if s.firstErr != nil { // kustomize drops or buries the errors of its file system
		return nil, s.firstErr
	}
	if err != nil {
		return nil, s.explain(err)
	}
	return s.outputs(resources)
}

func runKustomize(files filesys.FileSystem, root string) (resmap.ResMap, error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified // as the command does
	options.LoadRestrictions = types.LoadRestrictionsNone
	return krusty.MakeKustomizer(options).Run(files, root)
}

func (s *session) needsWrapper() bool { return len(s.request.Patches) > 0 || !s.componentsJoinRoot() }

func (s *session) rootIsKustomization() bool {
	return len(s.request.Kustomizations) == 1 && path.Dir(s.request.Kustomizations[0]) == s.request.Folder
}
