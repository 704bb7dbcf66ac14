package v1alpha1

import "k8s.io/apimachinery/pkg/util/intstr"

// PruneStatus is the state of a Placement's Prune gate. The hub resumes from it.
type PruneStatus struct {
	// Limit is the pruneLimit under which the last change went ahead. The next must keep
	// to it as well as to its own, so that no commit lifts the limit for itself.
	// +optional
	Limit *intstr.IntOrString `json:"limit,omitempty"`

	// Cause says what the change would delete, while it is held.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	Cause string `json:"cause,omitempty"`

	// PlanDigest identifies the change that is held, or is approved and has yet to reach some cluster.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	PlanDigest string `json:"planDigest,omitempty"`

	// Covers has eight bytes for each cluster of that change: a hash of its name, and of its
	// content before and after. So an Approval outlasts clusters that come and go.
	// +optional
	Covers []byte `json:"covers,omitempty"`
}
