// Package reads records which files and folders a build read, so that its result can be reused for any source in which
// those are the same.
package reads

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"pennant.dev/pennant/internal/kube/manifest"
)

// MaxSize is the most that one build may read.
const MaxSize = 64 << 20

// ErrTooMuch is the error of a build that reads past the limits.
var ErrTooMuch = fmt.Errorf("the template reads more than %d files or %d MiB: split it between Placements", manifest.MaxFiles, MaxSize>>20)

// Kind says whether a name is a file, a folder or missing.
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

type query struct {
	name    string
	listing listing
}

// listing says which of a folder's entries were listed, if any.
type listing int

const (
	manifests listing = iota + 1
	everything
)

func (l listing) of(source fs.FS, name string) ([]fs.DirEntry, error) {
	if l == everything {
		return fs.ReadDir(source, name)
	}
	return manifest.List(source, name)
}

// Log holds each path that a build read, with a fingerprint of what it found.
type Log map[query]string

// Matches reports whether every path in the log is the same in source.
func (r Log) Matches(source fs.FS) bool {
	for asked, recorded := range r {
		var answer string
		if asked.listing != 0 {
			answer = listingAnswer(asked.listing.of(source, asked.name))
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
	// Open, if set, is given each file that Read reads, and decrypts those that need it.
	Open func(name string, data []byte) (text []byte, wasEncrypted bool, err error)

	encrypted map[string]bool
	source    fs.FS
	log       Log
	downloads []string
	files     int
	size      int64
}

// NewRecorder returns a Recorder with an empty log.
func NewRecorder(source fs.FS) *Recorder {
	return &Recorder{source: source, log: Log{}, encrypted: map[string]bool{}}
}

// Log returns what has been read.
func (r *Recorder) Log() Log { return r.log }

// Downloaded adds a chart's archive to the Digest. It is not in the Log, which is about the source.
func (r *Recorder) Downloaded(archive []byte) {
	r.downloads = append(r.downloads, fmt.Sprintf("%x\n", sha256.Sum256(archive)))
}

// Digest is equal for two builds that have read the same paths, found the same there, and downloaded the same.
func (r *Recorder) Digest() [sha256.Size]byte {
	lines := slices.Grow(slices.Clone(r.downloads), len(r.log))
	for asked, answer := range r.log {
		lines = append(lines, fmt.Sprintf("%q %d %q\n", asked.name, asked.listing, answer))
	}
	slices.Sort(lines)
	return sha256.Sum256([]byte(strings.Join(lines, "")))
}

// Stat describes a name, and counts a file toward the limits.
func (r *Recorder) Stat(name string) (Info, error) {
	_, again := r.log[query{name: name}]
	info, size, err := stat(r.source, name)
	r.log[query{name: name}] = infoAnswer(info, size, err)
	if info.Kind == File && !again {
		r.files++
		r.size += size
	}
	if r.files > manifest.MaxFiles || r.size > MaxSize {
		return Info{}, ErrTooMuch
	}
	return info, err
}

// Saw reports whether the build asked about a name.
func (r *Recorder) Saw(name string) bool {
	_, described := r.log[query{name: name}]
	_, listed := r.log[query{name, everything}]
	return described || listed
}

// ReadRaw returns a file as it is stored. Stat must have described it.
func (r *Recorder) ReadRaw(name string) ([]byte, error) { return manifest.ReadFile(r.source, name) }

// Read is ReadRaw, with decryption. It refuses a Git LFS pointer.
func (r *Recorder) Read(name string) ([]byte, error) {
	data, err := r.ReadRaw(name)
	if manifest.IsLFSPointer(data) {
		return nil, manifest.LFSError(name)
	}
	if err == nil && r.Open != nil {
		data, r.encrypted[name], err = r.Open(name, data)
	}
	return data, err
}

// Encrypted reports whether a file that was read is stored encrypted.
func (r *Recorder) Encrypted(name string) bool { return r.encrypted[name] }

// List returns a folder's manifests and subfolders.
func (r *Recorder) List(name string) ([]fs.DirEntry, error) { return r.list(name, manifests) }

// ListAll returns all of a folder's entries.
func (r *Recorder) ListAll(name string) ([]fs.DirEntry, error) { return r.list(name, everything) }

func (r *Recorder) list(name string, which listing) ([]fs.DirEntry, error) {
	entries, err := which.of(r.source, name)
	r.log[query{name, which}] = listingAnswer(entries, err)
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
