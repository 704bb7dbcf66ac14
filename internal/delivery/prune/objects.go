package prune

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"pennant.dev/pennant/internal/delivery/object"
	"pennant.dev/pennant/renderer"
)

type id = object.ID

// entry is one object of a content.
type entry struct {
	id       id
	manifest *renderer.Object
	// hash ends the name of a generated ConfigMap or Secret.
	hash string
}

// newEntry takes a custom kind to be namespaced, which only its cluster knows. That can count too many deletions, but
// never too few. The renderer has given the built-in kinds their namespace.
func newEntry(manifest *renderer.Object, defaultNamespace string) entry {
	kind, namespace := schema.FromAPIVersionAndKind(manifest.APIVersion, manifest.Kind).GroupKind(), manifest.Namespace
	if namespace == "" && !isBuiltIn(kind.Group) {
		namespace = defaultNamespace
	}
	return entry{object.NewID(kind, cmp.Or(namespace, metav1.NamespaceDefault), manifest.Name), manifest, hashOf(manifest)}
}

func isBuiltIn(group string) bool {
	return scheme.Scheme.IsGroupRegistered(group) || group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io"
}

// kustomizeHash matches what a generator appends to a name.
var kustomizeHash = regexp.MustCompile(`-[2456789bcdfghkmt]{10}$`)

func hashOf(manifest *renderer.Object) string {
	if manifest.Kind != "ConfigMap" && manifest.Kind != "Secret" {
		return ""
	}
	return kustomizeHash.FindString(manifest.Name)
}

// stem returns a generated object's ID without its hash.
func (e entry) stem() (_ id, generated bool) {
	e.id.Name = strings.TrimSuffix(e.id.Name, e.hash)
	return e.id, e.hash != ""
}

// sumOfNames adds up a hash of each object's stem, so that their order does not matter.
func sumOfNames(objects []renderer.Object, defaultNamespace string) (sum uint64) {
	for i := range objects {
		stem, generated := newEntry(&objects[i], defaultNamespace).stem()
		hash := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %t", stem.Group, stem.Kind, stem.Namespace, stem.Name, generated))
		sum += binary.BigEndian.Uint64(hash[:])
	}
	return sum
}

// nameOf hides a generated Secret's hash, from which its values could be guessed.
func nameOf(manifest *renderer.Object) string {
	name := manifest.Name
	if hash := hashOf(manifest); hash != "" && manifest.Sensitive {
		name = strings.TrimSuffix(name, hash) + "-(hash)"
	}
	return object.NewID(schema.GroupKind{Kind: manifest.Kind}, manifest.Namespace, name).String()
}

// deletable reports whether dropping an object loses it. It is false for one that the agent keeps, and for a hook that is
// created anew for each run.
func deletable(e entry) bool {
	var live unstructured.Unstructured
	if live.UnmarshalJSON(e.manifest.JSON) != nil {
		return true
	}
	policy := object.Parse(e.manifest.JSON, e.id.Namespace, nil).Policy
	return !policy.Reruns && object.ReasonToKeep(e.id, policy.Prune, &live) == ""
}
