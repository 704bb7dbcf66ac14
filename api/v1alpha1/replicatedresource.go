package v1alpha1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// LabelReplicatedResource names the ReplicatedResource behind a copy.
const LabelReplicatedResource = "pennant.dev/replicated-resource"

// ReplicatedResource keeps one object on the hub in the namespace cluster-<name>
// of each selected cluster.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=pennant
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name is used as a label value, so it may have at most 63 characters"
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.template.kind`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Selected",type=integer,JSONPath=`.status.clusters.selected`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.clusters.failed`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ReplicatedResource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what to copy, for which clusters, and as whom.
	Spec ReplicatedResourceSpec `json:"spec"`
	// Status sums up the copies.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ReplicatedResourceStatus `json:"status,omitzero"`
}

// ReplicatedResourceSpec says what to copy, for which clusters, and as whom.
// +kubebuilder:validation:XValidation:rule="has(self.placementRefs) != has(self.clusters)",message="set exactly one of clusters and placementRefs"
type ReplicatedResourceSpec struct {
	// Clusters selects the clusters that get a copy.
	// +optional
	Clusters *ClusterSelection `json:"clusters,omitempty"`

	// PlacementRefs selects the clusters that any of these Placements is
	// delivered to. While one of them is missing, no copy is removed.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +optional
	PlacementRefs []LocalReference `json:"placementRefs,omitempty"`

	// ServiceAccountName names the ServiceAccount, in this namespace, that reads
	// and writes the copies. It needs get, list, watch, create, patch and delete on
	// the template's kind, everywhere or in each cluster's namespace.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	ServiceAccountName string `json:"serviceAccountName"`

	// Template is the object to copy, of any namespaced kind. Its strings may
	// hold ${{ }} expressions over cluster.
	Template ObjectTemplate `json:"template"`
}

// ObjectTemplate is a Kubernetes object without a namespace.
// +kubebuilder:pruning:PreserveUnknownFields
// +structType=atomic
type ObjectTemplate struct {
	// APIVersion of the copies, such as v1 or example.com/v1.
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[a-z]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion"`

	// Kind of the copies, such as ConfigMap.
	// +kubebuilder:validation:Pattern=`^[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?$`
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// Metadata of the copies. Their namespace is that of their cluster.
	Metadata TemplateMetadata `json:"metadata"`

	// Fields holds the object's other fields, such as spec or data. In JSON they
	// stand beside kind.
	Fields map[string]runtime.RawExtension `json:"-"`
}

// TemplateMetadata is the metadata that a template may set.
type TemplateMetadata struct {
	// Name of the copies.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Name string `json:"name"`

	// Labels of the copies.
	// +kubebuilder:validation:MaxProperties=256
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations of the copies.
	// +kubebuilder:validation:MaxProperties=256
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// MarshalJSON writes Fields beside the other fields.
func (t ObjectTemplate) MarshalJSON() ([]byte, error) {
	object := map[string]any{}
	for name, value := range t.Fields {
		object[name] = value
	}
	object["apiVersion"], object["kind"], object["metadata"] = t.APIVersion, t.Kind, t.Metadata
	return json.Marshal(object)
}

// UnmarshalJSON gathers in Fields what has no field of its own.
func (t *ObjectTemplate) UnmarshalJSON(data []byte) error {
	*t = ObjectTemplate{}
	if err := json.Unmarshal(data, &t.Fields); err != nil {
		return err
	}
	for name, into := range map[string]any{"apiVersion": &t.APIVersion, "kind": &t.Kind, "metadata": &t.Metadata} {
		if raw := t.Fields[name].Raw; raw != nil {
			if err := json.Unmarshal(raw, into); err != nil {
				return err
			}
		}
		delete(t.Fields, name)
	}
	return nil
}

// ReplicatedResourceStatus sums up a ReplicatedResource's copies.
type ReplicatedResourceStatus struct {
	Observed `json:",inline"`

	// Clusters counts the clusters by the state of their copy.
	// +kubebuilder:default={}
	// +optional
	Clusters CopyCounts `json:"clusters"`

	// Problems is a sample of the clusters whose copy cannot be written or removed.
	// +listType=map
	// +listMapKey=cluster
	// +kubebuilder:validation:MaxItems=10
	// +optional
	Problems []ClusterProblem `json:"problems,omitempty"`

	// Kinds are those of which copies may exist: the template's, and earlier ones
	// until their copies have been removed.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Kinds []CopiedKind `json:"kinds,omitempty"`
}

// CopyCounts counts clusters by the state of their copy.
type CopyCounts struct {
	// Selected clusters should have a copy.
	// +kubebuilder:default=0
	// +optional
	Selected int32 `json:"selected"`

	// Ready clusters have a copy that matches the template.
	// +kubebuilder:default=0
	// +optional
	Ready int32 `json:"ready"`

	// Failed clusters have a copy that cannot be written or removed just now.
	// +kubebuilder:default=0
	// +optional
	Failed int32 `json:"failed"`
}

// CopiedKind is a kind of which copies were made.
type CopiedKind struct {
	// APIVersion of the copies.
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion"`

	// Kind of the copies.
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
}

// ReplicatedResourceList is a list of ReplicatedResources.
// +kubebuilder:object:root=true
type ReplicatedResourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ReplicatedResource `json:"items"`
}
