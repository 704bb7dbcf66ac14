// Package reads records what a build read, so that its result can serve any
// source in which those reads give the same answers.
package reads

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"

	"pennant.dev/pennant/internal/manifest"
)

// MaxSize is the most that one build may read.
const MaxSize = 64 << 20

// ErrTooMuch is the error of a build that reads past the limits.
var ErrTooMuch = fmt.Errorf("the template reads more than %d files or %d MiB: split it between Placements", manifest.MaxFiles, MaxSize>>20)

// Kind is what a name stands for.
type Kind int

// The kinds.
const (
	Missing Kind = iota
	File
	Folder
)

// Info describes one name.
type Info struct {
	Kind Kind
	Hash string // of a file
}

type question struct {
	name    string
	listing bool
}

// Record is what one build asked of its source, and what it was told.
type Record map[question]string

// Holds reports whether a source gives the recorded answers.
func (r Record) Holds(source fs.FS) bool {
	for asked, recorded := range r {
		var answer string
		if asked.listing {
			answer = listingAnswer(manifest.List(source, asked.name))
		} else {
			answer = infoAnswer(stat(source, asked.name))
		}
		if answer != recorded {
			return false
		}
	}
	return true
}

// Recorder reads a source for one build. It is not safe for concurrent use.
type Recorder struct {
	source fs.FS
	record Record
	files  int
	size   int64
}

// NewRecorder starts an empty record.
func NewRecorder(source fs.FS) *Recorder { return &Recorder{source: source, record: Record{}} }

// Record returns what has been read.
func (r *Recorder) Record() Record { return r.record }

// Stat describes a name, and counts a file toward the limits.
func (r *Recorder) Stat(name string) (Info, error) {
	_, again := r.record[question{name: name}]
	info, size, err := stat(r.source, name)
	r.record[question{name: name}] = infoAnswer(info, size, err)
	if info.Kind == File && !again {
		r.files++
		r.size += size
	}
	if r.files > manifest.MaxFiles || r.size > MaxSize {
		return Info{}, ErrTooMuch
	}
	return info, err
}

// Read returns the content of a file, which Stat must have described.
func (r *Recorder) Read(name string) ([]byte, error) { return manifest.ReadFile(r.source, name) }

// List returns a folder's manifests and subfolders.
func (r *Recorder) List(name string) ([]fs.DirEntry, error) {
	entries, err := manifest.List(r.source, name)
	r.record[question{name, true}] = listingAnswer(entries, err)
	return entries, err
}

func stat(source fs.FS, name string) (Info, int64, error) {
	info, err := fs.Stat(source, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Info{Kind: Missing}, 0, nil
	case err != nil:
		return Info{}, 0, err
	case info.IsDir():
		return Info{Kind: Folder}, 0, nil
	}
	hash, err := manifest.Hash(source, name)
	return Info{Kind: File, Hash: hash}, info.Size(), err
}

func infoAnswer(info Info, _ int64, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return string(rune('0'+info.Kind)) + info.Hash
}

func listingAnswer(entries []fs.DirEntry, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	hash := sha256.New()
	for _, entry := range entries {
		fmt.Fprintf(hash, "%s/%t/", entry.Name(), entry.IsDir())
	}
	return string(hash.Sum(nil))
}
