package kustomize

import (
	"fmt"
	"strings"
	"testing"

	"pennant.dev/pennant/renderer/internal/reads"
)

// BenchmarkBuild runs in this process, not in a worker, so that -cpuprofile sees kustomize.
func BenchmarkBuild(b *testing.B) {
	for _, objects := range []int{100, 1000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			fetch := configMaps(objects)
			for b.Loop() {
				built, err := NewBuilder(512<<20).Build(Request{Folder: ".", Kustomizations: []string{"kustomization.yaml"}}, fetch)
				if err != nil || len(built) != objects {
					b.Fatalf("built %d objects: %v", len(built), err)
				}
			}
		})
	}
}

// configMaps is a source with a kustomization of ConfigMaps of 1 KB.
func configMaps(objects int) Fetch {
	source := map[string]Entry{".": {Kind: reads.Folder}}
	kustomization := []byte("namespace: bench\nlabels: [{pairs: {team: bench}}]\nresources:\n")
	for i := range objects {
		name := fmt.Sprint("config-", i)
		kustomization = fmt.Appendf(kustomization, "- %s.yaml\n", name)
		source[name+".yaml"] = Entry{Kind: reads.File, Data: fmt.Appendf(nil,
			"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  padding: %s\n", name, strings.Repeat("x", 1024))}
	}
	source["kustomization.yaml"] = Entry{Kind: reads.File, Data: kustomization}
	return func(names []string) (entries []Entry) {
		for _, name := range names {
			entries = append(entries, source[name])
		}
		return entries
	}
}
