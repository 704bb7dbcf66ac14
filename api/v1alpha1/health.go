package v1alpha1

// HealthRules judge an object with CEL conditions over object. They are tried in
// the order inProgress, failed, current; if none holds, it is Progressing.
type HealthRules struct {
	// Current is true when the object is healthy.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Current string `json:"current"`

	// InProgress is true while it is on its way.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	InProgress string `json:"inProgress,omitempty"`

	// Failed is true when it will not get there unaided.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Failed string `json:"failed,omitempty"`
}

// HealthCheck gives the health rules for one kind.
type HealthCheck struct {
	// APIVersion of the kind.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion"`

	// Kind to judge.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	HealthRules `json:",inline"`
}
