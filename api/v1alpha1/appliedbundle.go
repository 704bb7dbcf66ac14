package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AppliedBundle is an agent's record, on the spoke, of one Placement: the last
// envelope that it accepted and the objects that it made. It is named
// <namespace>.<placement>, and stays after a withdrawal so that an older bundle
// cannot be replayed. Deleting it deletes no workload.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=pennant
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Objects",type=integer,JSONPath=`.status.objects.total`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.revision`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type AppliedBundle struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is written before anything is applied.
	Spec AppliedBundleSpec `json:"spec"`
	// Status is the outcome.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status BundleStatus `json:"status,omitzero"`
}

// AppliedBundleSpec is an accepted envelope and its inventory. They share one
// write, so that a crash cannot part them.
type AppliedBundleSpec struct {
	// Envelope is the last DSSE envelope that the agent accepted.
	// +kubebuilder:validation:MaxLength=524288
	Envelope string `json:"envelope"`

	// Inventory lists every object that the agent may have made for the
	// Placement. Nothing outside it is ever pruned.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10000
	// +optional
	Inventory []ObjectReference `json:"inventory,omitempty"`

	// Suspend lets an operator of the spoke pause this Placement there.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// AppliedBundleList is a list of AppliedBundles.
// +kubebuilder:object:root=true
type AppliedBundleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AppliedBundle `json:"items"`
}
