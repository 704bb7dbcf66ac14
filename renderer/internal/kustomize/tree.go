package kustomize

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"pennant.dev/pennant/internal/kube/manifest"
)

// errWholeOnly says that a template cannot be built in parts. No user sees it: the whole build follows.
var errWholeOnly = errors.New("the template must be built whole")

// tree is a kustomization and its bases, taken apart. Its paths are absolute.
type tree struct {
	session *session
	// folders holds nil for one that is still being read.
	folders map[string]*folder
	entries []*entry
	files   map[string]file
}

type file struct {
	text []byte
	hash [sha256.Size]byte
}

func newFile(text []byte) file { return file{text, sha256.Sum256(text)} }

// folder is one kustomization.
type folder struct {
	file string
	// common has the fields that act on each object alone, which every part gets.
	common types.Kustomization
	// includedBy are the entries that name the folder as a resource.
	includedBy []*entry
}

// entry is one resource, generator, patch or replica count of a kustomization.
type entry struct {
	folder *folder
	index  int // in tree.entries
	// addTo writes the entry into a part's kustomization, and files are what kustomize then reads for it.
	addTo func(*types.Kustomization)
	files []string
	// yaml is the text of a resource or a patch.
	yaml              file
	isFolder, isPatch bool
	contents
}

// readFolder reads a kustomization and all that it names, in the order that kustomize would, so that the session
// learns the same from them.
func (t *tree) readFolder(dir string) (*folder, error) {
	if known, found := t.folders[dir]; found {
		if known == nil { // a cycle
			return nil, errWholeOnly
		}
		return known, nil
	}
	t.folders[dir] = nil
	f, k, err := t.readKustomization(dir)
	if err != nil {
		return nil, err
	}
	first := len(t.entries)
	add := func(addTo func(*types.Kustomization)) *entry {
		t.entries = append(t.entries, &entry{folder: f, index: len(t.entries), addTo: addTo})
		return t.entries[len(t.entries)-1]
	}
	for _, name := range k.Resources {
		e := add(func(k *types.Kustomization) { k.Resources = append(k.Resources, name) })
		if e.yaml, err = t.readFile(e, name); errors.Is(err, errIsFolder) {
			var base *folder
			if base, err = t.readFolder(path.Join(dir, name)); err == nil {
				e.isFolder, base.includedBy = true, append(base.includedBy, e)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	for _, g := range k.ConfigMapGenerator {
		e := add(func(k *types.Kustomization) { k.ConfigMapGenerator = append(k.ConfigMapGenerator, g) })
		err = errors.Join(err, t.readGenerator(e, g.GeneratorArgs))
	}
	for _, g := range k.SecretGenerator {
		e := add(func(k *types.Kustomization) { k.SecretGenerator = append(k.SecretGenerator, g) })
		err = errors.Join(err, t.readGenerator(e, g.GeneratorArgs))
	}
	for _, patch := range k.Patches {
		err = errors.Join(err, t.readPatch(add(func(k *types.Kustomization) { k.Patches = append(k.Patches, patch) }), patch))
	}
	for _, count := range k.Replicas {
		add(func(k *types.Kustomization) { k.Replicas = append(k.Replicas, count) }).mentions = []string{count.Name}
	}
	if len(t.entries) == first { // No part would hold the folder, so kustomize would never check it.
		return nil, errWholeOnly
	}
	t.folders[dir] = f
	return f, err
}

// readKustomization refuses a kustomization with any field that is not listed here.
func (t *tree) readKustomization(dir string) (*folder, *types.Kustomization, error) {
	f, k := &folder{}, &types.Kustomization{}
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		text, err := t.session.ReadFile(path.Join(dir, name))
		if err != nil {
			continue
		}
		if f.file != "" || k.Unmarshal(text) != nil {
			return nil, nil, errWholeOnly
		}
		f.file = path.Join(dir, name)
	}
	k.FixKustomization()
	f.common = types.Kustomization{
		TypeMeta: k.TypeMeta, MetaData: k.MetaData, Namespace: k.Namespace, NamePrefix: k.NamePrefix, NameSuffix: k.NameSuffix,
		Labels: k.Labels, CommonLabels: k.CommonLabels, //nolint:staticcheck // deprecated, but users write it
		CommonAnnotations: k.CommonAnnotations, Images: k.Images, GeneratorOptions: k.GeneratorOptions,
	}
	allowed := f.common
	allowed.Resources, allowed.Patches, allowed.Replicas = k.Resources, k.Patches, k.Replicas
	allowed.ConfigMapGenerator, allowed.SecretGenerator = k.ConfigMapGenerator, k.SecretGenerator
	encoded, err := manifest.JSON(k)
	setsAnyField := slices.ContainsFunc(k.Labels, func(label types.Label) bool { return len(label.FieldSpecs) > 0 })
	if err != nil || f.file == "" || !reflect.DeepEqual(k, &allowed) || setsAnyField || bytes.Contains(encoded, []byte(buildAnnotations)) {
		return nil, nil, errWholeOnly
	}
	return f, k, nil
}

func (t *tree) readFile(e *entry, name string) (file, error) {
	absolute := path.Join(path.Dir(e.folder.file), name)
	if isKustomizationFile(absolute) { // A part has its own text for that.
		return file{}, errWholeOnly
	}
	text, err := t.session.ReadFile(absolute)
	if err != nil {
		return file{}, fmt.Errorf("%s: %w", absolute, err)
	}
	if _, known := t.files[absolute]; !known {
		t.files[absolute] = newFile(text)
	}
	e.files = append(e.files, absolute)
	return t.files[absolute], nil
}

func (t *tree) readGenerator(e *entry, args types.GeneratorArgs) error {
	e.objects = []objectName{{args.Namespace, args.Name}}
	names := slices.Clone(args.EnvSources)
	for _, source := range args.FileSources {
		names = append(names, source[strings.Index(source, "=")+1:])
	}
	for _, name := range names {
		if _, err := t.readFile(e, name); err != nil {
			return err
		}
	}
	return nil
}

// literalName matches a target's kind or name that, read as a regular expression, matches only itself.
var literalName = regexp.MustCompile(`^[A-Za-z0-9:-]+$`)

// readPatch takes only a patch that names its object, and may not rename it. scan refuses a JSON 6902 patch.
func (t *tree) readPatch(e *entry, patch types.Patch) (err error) {
	e.isPatch, e.yaml = true, newFile([]byte(strings.TrimSpace(patch.Patch)))
	if patch.Options != nil {
		return errWholeOnly
	}
	if target := patch.Target; target != nil {
		if !literalName.MatchString(target.Kind) || !literalName.MatchString(target.Name) {
			return errWholeOnly
		}
		e.mentions = []string{target.Kind, target.Name}
	}
	if patch.Path != "" {
		e.yaml, err = t.readFile(e, patch.Path)
	}
	return err
}

// filesAreSettled reports whether the session still gives each file as it first did. It may not, for a file that is
// both a manifest and a generator's data.
func (t *tree) filesAreSettled() bool {
	for name, first := range t.files {
		if text, err := t.session.ReadFile(name); err != nil || !bytes.Equal(text, first.text) {
			return false
		}
	}
	return true
}
