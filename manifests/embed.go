// Package manifests embeds Pennant's CRDs and install manifests.
package manifests

import (
	"embed"
	"io/fs"
)

//go:embed crds hub agent
var files embed.FS

// Hub is the kustomize base of the hub. It only lists resources, so it can be read without kustomize.
func Hub() fs.FS { return folder("hub") }

// Agent is the kustomize base of an agent. It too only lists resources.
func Agent() fs.FS { return folder("agent") }

// HubCRDs holds the CRDs of the hub's pennant.dev kinds, one per file.
func HubCRDs() fs.FS { return folder("crds/hub") }

// SpokeCRDs holds the CRDs that an agent needs on its cluster.
func SpokeCRDs() fs.FS { return folder("crds/spoke") }

// FluxCRDs holds Flux's GitRepository CRD, for a hub that does not run Flux.
func FluxCRDs() fs.FS { return folder("crds/flux") }

func folder(name string) fs.FS {
	sub, err := fs.Sub(files, name)
	if err != nil {
		panic(err) // Only a malformed name fails, and the names are constants.
	}
	return sub
}
