package v1alpha1

// Template is what a Placement renders.
// +structType=atomic
type Template struct {
	// Path is a folder, from the repository's root, with a kustomization or
	// plain manifests.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path"`

	// DefaultNamespace is given to namespaced objects that name none, and is
	// created if missing. Without it they go to the namespace "default".
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	DefaultNamespace string `json:"defaultNamespace,omitempty"`

	// Patches are kustomize patches, applied to what the path holds.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Patches []Patch `json:"patches,omitempty"`
}

// Patch is an inline kustomize patch.
type Patch struct {
	// Patch is a strategic merge patch or a JSON 6902 patch, as YAML or JSON text.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=65536
	Patch string `json:"patch"`

	// Target selects the objects to patch. A strategic merge patch that names
	// its object needs none.
	// +optional
	Target *PatchTarget `json:"target,omitempty"`
}

// PatchTarget selects objects as in a kustomization.
type PatchTarget struct {
	// Group is the API group.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Group string `json:"group,omitempty"`
	// Version is the API version.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Version string `json:"version,omitempty"`
	// Kind is the kind.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Kind string `json:"kind,omitempty"`
	// Namespace is a regular expression over the namespace.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is a regular expression over the name.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Name string `json:"name,omitempty"`
	// LabelSelector matches labels, in kubectl's syntax.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	LabelSelector string `json:"labelSelector,omitempty"`
	// AnnotationSelector matches annotations, in kubectl's syntax.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}
