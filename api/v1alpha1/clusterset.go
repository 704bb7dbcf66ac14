package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AllClusters is the ClusterSet that pennant install creates.
const AllClusters = "all"

// ClusterSet names a group of clusters.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=pennant
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=`.status.clusters`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which clusters are in the set.
	Spec ClusterSetSpec `json:"spec"`
	// Status counts them.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ClusterSetStatus `json:"status,omitzero"`
}

// ClusterSetSpec says which clusters are in a set.
// +structType=atomic
// +kubebuilder:validation:XValidation:rule="(has(self.all) && self.all) != has(self.selector)",message="set either selector or all: true"
type ClusterSetSpec struct {
	// All puts every cluster in the set.
	// +optional
	All bool `json:"all,omitempty"`

	// Selector matches the labels of SpokeClusters.
	// +kubebuilder:validation:XValidation:rule="(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",message="an empty selector is refused: write all: true to select every cluster"
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// ClusterSetStatus counts a set's clusters.
type ClusterSetStatus struct {
	Observed `json:",inline"`

	// Clusters is the number of clusters in the set.
	// +kubebuilder:default=0
	// +optional
	Clusters int32 `json:"clusters"`
}

// ClusterSetList is a list of ClusterSets.
// +kubebuilder:object:root=true
type ClusterSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterSet `json:"items"`
}
