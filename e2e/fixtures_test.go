package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// gadgets returns n instances of a custom kind, followed by its CRD.
func gadgets(n int) string {
	var all strings.Builder
	for i := range n {
		fmt.Fprintf(&all, "apiVersion: example.com/v1\nkind: Gadget\nmetadata: {name: gadget-%d}\n---\n", i)
	}
	return all.String() + `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
`
}

// manyConfigMaps returns n files, each a ConfigMap of about 1 KB.
func manyConfigMaps(name string, n int, value string) files {
	made := files{}
	for i := range n {
		made[fmt.Sprintf("apps/%s/config-%d.yaml", name, i)] = paddedConfigMap(i, value)
	}
	return made
}

func paddedConfigMap(i int, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: config-%d}\ndata: {value: %q, padding: %s}\n", i, value, strings.Repeat("x", 1000))
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

// readableLayers returns all that someone with the bundle store could read.
func readableLayers(t testing.TB) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(box.Store(), "sha256", "*"))
	check(t, err)
	decoder, err := zstd.NewReader(nil)
	check(t, err)
	defer decoder.Close()
	var all strings.Builder
	for _, path := range paths {
		blob := readFile(t, path)
		plain, _ := decoder.DecodeAll([]byte(blob), nil) // an encrypted one gives nothing
		all.WriteString(blob + string(plain))
	}
	return all.String()
}
