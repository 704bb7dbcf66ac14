package kustomize

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"pennant.dev/pennant/internal/kube/manifest"
	"pennant.dev/pennant/renderer/internal/built"
	"pennant.dev/pennant/renderer/internal/reads"
)

// Kustomize sees these two folders, and nothing of the machine.
const (
	sourceRoot  = "/.source"
	wrapperRoot = "/.template"
)

var errIsFolder = errors.New("is a folder")

// source holds what has been fetched from the parent process.
type source struct {
	fetch   Fetch
	entries map[string]Entry
}

// prefetch gets many names in one round trip.
func (s *source) prefetch(names ...string) {
	names = slices.DeleteFunc(names, func(name string) bool { _, held := s.entries[name]; return held })
	if len(names) > 0 {
		for i, entry := range s.fetch(names) {
			s.entries[names[i]] = entry
		}
	}
}

func (s *source) get(name string) (Entry, error) {
	s.prefetch(name)
	entry := s.entries[name]
	if entry.Error != "" {
		return entry, errors.New(entry.Error)
	}
	return entry, nil
}

// session is the file system of one run of kustomize. It checks each file as
// kustomize reads it, and learns from each kustomization what its files are for.
type session struct {
	filesys.FileSystem // in memory; holds the wrapper
	builder            *Builder
	request            Request
	source             *source
	ownSchema, probing bool

	texts    map[string][]byte // what kustomize gets in place of a file as written
	verbatim map[string]bool   // generators' files
	firstErr error

	written []built.Object // without JSON
	patches []mergePatch
	rules   []imageRule
	secrets []string

	inlinePatches map[string]manifest.Place

	// masked is true if a kustomization holds masked characters. literalFiles counts the literals moved to files.
	masked       bool
	literalFiles int
}

func newSession(builder *Builder, request Request, source *source, ownSchema, probing bool) *session {
	return &session{
		FileSystem: filesys.MakeFsInMemory(), builder: builder, request: request, source: source, ownSchema: ownSchema, probing: probing,
		texts: map[string][]byte{}, verbatim: map[string]bool{}, inlinePatches: map[string]manifest.Place{},
	}
}

// sourceName returns the name in the source of a path from kustomize, which on Windows has backslashes.
func sourceName(absolute string) (name string, inSource bool) {
	name, inSource = strings.CutPrefix(path.Clean(filepath.ToSlash(absolute))+"/", sourceRoot+"/")
	return path.Clean(name), inSource
}

func isKustomizationFile(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

func (s *session) fail(err error) error {
	if s.firstErr == nil {
		s.firstErr = err
	}
	return err
}

// CleanedAbs implements filesys.FileSystem.
func (s *session) CleanedAbs(absolute string) (filesys.ConfirmedDir, string, error) {
	name, inSource := sourceName(absolute)
	if !inSource {
		return s.FileSystem.CleanedAbs(absolute)
	}
	absolute = filepath.Clean(absolute) // kustomize finds cycles by comparing these, with the system's separator
	switch entry, err := s.source.get(name); {
	case err != nil:
		return "", "", s.fail(err)
	case entry.Kind == reads.Missing:
		return "", "", &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	case entry.Kind == reads.Folder:
		return filesys.ConfirmedDir(absolute), "", nil
	}
	return filesys.ConfirmedDir(filepath.Dir(absolute)), filepath.Base(absolute), nil
}

// ReadFile implements filesys.FileSystem.
func (s *session) ReadFile(absolute string) ([]byte, error) {
	if s.firstErr != nil {
		return nil, s.firstErr
	}
	name, inSource := sourceName(absolute)
	if !inSource {
		return s.FileSystem.ReadFile(absolute)
	}
	entry, err := s.source.get(name)
	switch {
	case err != nil:
		return nil, s.fail(err)
	case entry.Kind == reads.Missing:
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	case entry.Kind == reads.Folder:
		return nil, errIsFolder
	}
	// A kustomization is checked even if a generator also reads it as a file.
	if _, checked := s.texts[name]; !checked && isKustomizationFile(name) {
		if s.texts[name], err = s.checkKustomization(name, entry.Data); err != nil {
			return nil, s.fail(err)
		}
	}
	if text, checked := s.texts[name]; checked && !s.verbatim[name] {
		return text, nil
	}
	return entry.Data, nil
}
