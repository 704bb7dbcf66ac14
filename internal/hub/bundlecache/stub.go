package bundlecache

import (
	"hash/maphash"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
)

// stubAnnotation is not a valid key, on purpose: no stored Bundle has it, and the API server refuses an update from a stub.
const stubAnnotation = "(this Bundle is a stub)"

var (
	stubAnnotations = map[string]string{stubAnnotation: ""}
	seed            = maphash.MakeSeed()
)

// IsStub reports whether a Bundle has only its identity, its versions, its Placement and its cluster. In place of the
// envelope it has a fingerprint, so the specs of two stubs differ if their envelopes do.
func IsStub(b *v1alpha1.Bundle) bool {
	_, found := b.Annotations[stubAnnotation]
	return found
}

// Fingerprint tells envelopes apart within this process.
func Fingerprint(envelope string) uint64 { return maphash.String(seed, envelope) }

func stubOf(b *v1alpha1.Bundle) v1alpha1.Bundle {
	return v1alpha1.Bundle{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: b.Namespace, Name: b.Name, UID: b.UID, ResourceVersion: b.ResourceVersion, Generation: b.Generation, Annotations: stubAnnotations,
		},
		Spec: stubSpecOf(b),
	}
}

func stubSpecOf(b *v1alpha1.Bundle) v1alpha1.BundleSpec {
	return v1alpha1.BundleSpec{Placement: b.Spec.Placement, Cluster: b.Spec.Cluster, Envelope: strconv.FormatUint(Fingerprint(b.Spec.Envelope), 36)}
}

func standsFor(stub, whole *v1alpha1.Bundle) bool {
	return stub.UID == whole.UID && stub.Spec == stubSpecOf(whole)
}
