// Package examples embeds the example repositories.
package examples

import (
	"embed"
	"io/fs"
)

//go:embed fleet
var files embed.FS

// Fleet is the repository that a sandbox starts with.
func Fleet() fs.FS {
	sub, err := fs.Sub(files, "fleet")
	if err != nil {
		panic(err) // Only a malformed name fails.
	}
	return sub
}
