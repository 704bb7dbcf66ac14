package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ProjectionTally holds one hub replica's counts for a Projection that uses
// mirror: Problems. The hub writes it, and adds all of them up in the Projection's status.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=projectiontallies,singular=projectiontally,categories=pennant
// +kubebuilder:printcolumn:name="Replica",type=string,JSONPath=`.spec.replica`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ProjectionTally struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the replica has counted.
	Spec ProjectionTallySpec `json:"spec"`
}

// ProjectionTallySpec is what one replica has counted.
type ProjectionTallySpec struct {
	// Replica is the hub replica that writes it.
	// +kubebuilder:validation:MaxLength=253
	Replica string `json:"replica"`

	// Data has the counts and partial summaries of each cluster, as JSON compressed with zstd.
	// +optional
	Data []byte `json:"data,omitempty"`

	// Full is true if the present counts do not fit. Data is then out of date,
	// and its objects count as Unknown.
	// +optional
	Full bool `json:"full,omitempty"`
}

// ProjectionTallyList is a list of ProjectionTallies.
// +kubebuilder:object:root=true
type ProjectionTallyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ProjectionTally `json:"items"`
}
