package kustomize

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"math/bits"
	"path"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"pennant.dev/pennant/internal/kube/manifest"
	"pennant.dev/pennant/renderer/internal/built"
)

// Kustomize compares each object with every other, so its time grows with the square of their number. A large
// kustomization is therefore built in parts that cannot affect each other, each by kustomize itself.

// objectsPerPart weighs the fixed cost of a run of kustomize against that growth.
const objectsPerPart = 32

// runInParts returns what run would, or an error. After any error the caller builds the template whole, in a new
// session, so that users see only the errors of the whole build.
func (s *session) runInParts() (outputs []output, err error) {
	defer func() {
		if recover() != nil {
			outputs, err = nil, errWholeOnly
		}
	}()
	if s.needsWrapper() || s.ownSchema {
		return nil, errWholeOnly
	}
	root := path.Join(sourceRoot, s.request.Folder)
	if _, _, err := s.CleanedAbs(root); err != nil { // Kustomize starts with that, and no part may need building.
		return nil, err
	}
	t := &tree{session: s, folders: map[string]*folder{}, files: map[string]file{}}
	if _, err := t.readFolder(root); err != nil || s.firstErr != nil || s.masked || !t.filesAreSettled() {
		return nil, errWholeOnly
	}
	parts, err := t.split()
	if err != nil || len(parts) < 2 {
		return nil, errWholeOnly
	}
	for _, entries := range parts {
		files, err := t.filesOf(entries)
		if err != nil {
			return nil, err
		}
		part, err := s.runPart(root, files)
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, part...)
	}
	if err := s.sort(outputs); err != nil {
		return nil, err
	}
	s.locate(outputs)
	return outputs, s.firstErr
}

// split deals the groups out to parts. It goes by a hash of each group's first entry, and by a power of two, so that
// most changes leave all other parts as they were.
func (t *tree) split() (map[uint32][]*entry, error) {
	count := uint32(1) << bits.Len(uint(len(t.session.written)/t.session.builder.objectsPerPart))
	if count == 1 {
		return nil, errWholeOnly
	}
	for _, e := range t.entries {
		if e.yaml.text == nil && !e.isPatch {
			continue
		}
		found, err := t.session.builder.scan(e.yaml)
		if err != nil || e.isPatch && len(found.objects) == 0 {
			return nil, errWholeOnly
		}
		e.mentions, e.qualifies = append(e.mentions, found.mentions...), found.qualifies
		if !e.isPatch {
			e.objects = found.objects
		}
	}
	groups, err := t.group()
	if err != nil {
		return nil, err
	}
	parts := map[uint32][]*entry{}
	for i, e := range t.entries {
		if first := t.entries[groups.find(i)]; !e.isFolder {
			part := crc32.ChecksumIEEE(fmt.Append(nil, first.files, first.objects[:min(1, len(first.objects))])) % count
			parts[part] = append(parts[part], e)
		}
	}
	return parts, nil
}

// filesOf returns a part's files. Its kustomizations list only its entries, and the folders that lead to them.
func (t *tree) filesOf(entries []*entry) (map[string]file, error) {
	kustomizations := map[*folder]*types.Kustomization{}
	for i := 0; i < len(entries); i++ { // The loop adds to entries.
		if f := entries[i].folder; kustomizations[f] == nil {
			kustomizations[f], entries = new(f.common), append(entries, f.includedBy...)
		}
	}
	slices.SortFunc(entries, func(a, b *entry) int { return a.index - b.index })
	files := map[string]file{}
	for _, e := range entries {
		e.addTo(kustomizations[e.folder])
		for _, name := range e.files {
			files[name] = t.files[name]
		}
	}
	for f, k := range kustomizations {
		encoded, err := manifest.JSON(k)
		if err != nil {
			return nil, err
		}
		files[f.file] = newFile(manifest.AsYAML(encoded))
	}
	return files, nil
}

// partFiles is the file system of a part. Kustomize can read nothing else.
type partFiles struct {
	*session
	files map[string]file
}

// ReadFile implements filesys.FileSystem.
func (p partFiles) ReadFile(absolute string) ([]byte, error) {
	if f, found := p.files[filepath.ToSlash(absolute)]; found {
		return f.text, nil
	}
	return nil, fs.ErrNotExist
}

// runPart builds a part, unless it is cached. The key covers every byte that kustomize can read, so a build gets from
// the cache only what its own files would give, whoever built them first. Callers must not change the result.
func (s *session) runPart(root string, files map[string]file) ([]output, error) {
	listing := fmt.Appendf(nil, "%q", root)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		listing = fmt.Appendf(listing, "%q%x", name, files[name].hash)
	}
	key := sha256.Sum256(listing)
	if outputs, found := s.builder.parts.Get(key); found {
		return outputs, nil
	}
	s.builder.partsBuilt++
	resources, err := runKustomize(partFiles{s, files}, root)
	if err != nil {
		return nil, err
	}
	outputs, err := decodeAll(resources)
	if err != nil {
		return nil, err
	}
	size := 256
	for _, output := range outputs { // The decoded fields take most of it.
		size += 512 + 3*len(output.JSON) + 400*bytes.Count(output.JSON, []byte("{")) + 64*bytes.Count(output.JSON, []byte(","))
	}
	if size < s.builder.partsLimit { // The cache would keep a larger one too, in the heap that the next build needs.
		s.builder.parts.Add(key, outputs, size)
	}
	return outputs, nil
}

// sort puts objects in kustomize's default order. Kustomize does not export its order of kinds, so it is given an
// empty object of each to sort.
func (s *session) sort(outputs []output) error {
	kindOf := func(o *output) built.ID { return built.ID{APIVersion: o.APIVersion, Kind: o.Kind} }
	ranks := map[built.ID]int{}
	var samples []byte
	for i := range outputs {
		ranks[kindOf(&outputs[i])] = 0
	}
	for _, kind := range slices.SortedFunc(maps.Keys(ranks), func(a, b built.ID) int {
		return cmp.Or(cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Kind, b.Kind))
	}) {
		samples = fmt.Appendf(samples, "---\napiVersion: %q\nkind: %q\nmetadata: {name: sample}\n", kind.APIVersion, kind.Kind)
	}
	root := path.Join(sourceRoot, s.request.Folder)
	sorted, err := s.runPart(root, map[string]file{
		path.Join(root, "kustomization.yaml"): newFile([]byte("resources: [kinds.yaml]")), path.Join(root, "kinds.yaml"): newFile(samples),
	})
	if err != nil || len(sorted) != len(ranks) {
		return errWholeOnly
	}
	for i := range sorted {
		ranks[kindOf(&sorted[i])] = i
	}
	slices.SortFunc(outputs, func(a, b output) int {
		return cmp.Or(ranks[kindOf(&a)]-ranks[kindOf(&b)], cmp.Compare(cmp.Or(a.Namespace, "~X")+"|"+a.Name, cmp.Or(b.Namespace, "~X")+"|"+b.Name))
	})
	return nil
}
