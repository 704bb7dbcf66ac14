package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

// epoch is the time of everything in a release, so that its bytes do not depend on when it was built.
var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// entry is a folder if its name ends in a slash, a symbolic link if it has a link, and otherwise a file.
type entry struct {
	name, link string
	mode       int64
	owner      int
	content    []byte
}

// pack returns a gzipped tar file.
func pack(entries []entry) ([]byte, error) {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	for _, e := range entries {
		header := &tar.Header{
			Typeflag: tar.TypeReg, Name: e.name, Linkname: e.link, Mode: e.mode, Uid: e.owner, Gid: e.owner, Size: int64(len(e.content)), ModTime: epoch,
		}
		if e.link != "" {
			header.Typeflag = tar.TypeSymlink
		} else if strings.HasSuffix(e.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(e.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressed.Close())
	return out.Bytes(), err
}
