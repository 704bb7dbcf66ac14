package sources

import (
	"bytes"
	"io"
	"io/fs"
	"time"

	"pennant.dev/pennant/sources/internal/tree"
)

// info implements fs.FileInfo. Modes and times are constant, so that nothing
// built from a snapshot depends on more than its Digest.
type info struct {
	name string
	node *tree.Node
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return int64(len(i.node.Data)) }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) IsDir() bool        { return i.node.Kind != tree.File }
func (i info) Sys() any           { return nil }

func (i info) Mode() fs.FileMode {
	if i.IsDir() {
		return fs.ModeDir | 0o555
	}
	return 0o444
}

func dirEntries(entries []tree.Entry) []fs.DirEntry {
	out := make([]fs.DirEntry, len(entries))
	for i, e := range entries {
		out[i] = fs.FileInfoToDirEntry(info{name: e.Name, node: e.Node})
	}
	return out
}

type openFile struct {
	*bytes.Reader
	info info
}

func (f *openFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *openFile) Close() error               { return nil }

type openDir struct {
	path   string
	info   info
	unread []tree.Entry
}

func (d *openDir) Stat() (fs.FileInfo, error) { return d.info, nil }
func (d *openDir) Close() error               { return nil }

func (d *openDir) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.path, Err: errIsDir}
}

func (d *openDir) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(d.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.unread) {
		n = len(d.unread)
	}
	entries := dirEntries(d.unread[:n])
	d.unread = d.unread[n:]
	return entries, nil
}
