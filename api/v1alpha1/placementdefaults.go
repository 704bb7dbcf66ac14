package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// PlacementDefaults fills in the fields that Placements of its namespace leave out.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=placementdefaults,singular=placementdefault,categories=pennant
// +kubebuilder:printcolumn:name="Prune limit",type=string,JSONPath=`.spec.pruneLimit`
// +kubebuilder:printcolumn:name="Removal limit",type=integer,JSONPath=`.spec.removalLimit`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type PlacementDefaults struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec has the defaults, and says which Placements get them.
	Spec PlacementDefaultsSpec `json:"spec"`
}

// PlacementDefaultsSpec has defaults for some Placements. A field that a Placement sets is used whole, with nothing merged in.
type PlacementDefaultsSpec struct {
	// Placements limits it to the Placements with these labels. The default is all.
	// +optional
	Placements *metav1.LabelSelector `json:"placements,omitempty"`

	// Rollout is the default for a Placement's rollout.
	// +optional
	Rollout *Rollout `json:"rollout,omitempty"`

	// PruneLimit is the default for a Placement's pruneLimit.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) != int || (self >= 0 && self <= 1000000)",message="must be a number, or a percentage such as 50%"
	// +kubebuilder:validation:Pattern=`^(100|[1-9]?[0-9])%$`
	// +optional
	PruneLimit *intstr.IntOrString `json:"pruneLimit,omitempty"`

	// RemovalLimit is the default for a Placement's removalLimit.
	// +kubebuilder:validation:Minimum=0
	// +optional
	RemovalLimit *int32 `json:"removalLimit,omitempty"`

	// HealthChecks are the default for a Placement's healthChecks.
	// +listType=map
	// +listMapKey=apiVersion
	// +listMapKey=kind
	// +kubebuilder:validation:MaxItems=32
	// +optional
	HealthChecks []HealthCheck `json:"healthChecks,omitempty"`
}

// AppliedDefaults are the fields that one Placement leaves out, and takes from PlacementDefaults.
type AppliedDefaults struct {
	// From names the PlacementDefaults that they come from.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=4
	From []string `json:"from"`

	// Rollout stands in for spec.rollout.
	// +optional
	Rollout *Rollout `json:"rollout,omitempty"`

	// PruneLimit stands in for spec.pruneLimit.
	// +optional
	PruneLimit *intstr.IntOrString `json:"pruneLimit,omitempty"`

	// RemovalLimit stands in for spec.removalLimit.
	// +optional
	RemovalLimit *int32 `json:"removalLimit,omitempty"`

	// HealthChecks stand in for spec.healthChecks.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	HealthChecks []HealthCheck `json:"healthChecks,omitempty"`
}

// PlacementDefaultsList is a list of PlacementDefaults.
// +kubebuilder:object:root=true
type PlacementDefaultsList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []PlacementDefaults `json:"items"`
}
