package v1alpha1

// Summary asks for one figure over a Projection's objects. Its expressions are
// CEL over fields, health, cluster, and object (apiVersion, kind, namespace, name).
// +kubebuilder:validation:XValidation:rule="self.op == 'Count' || has(self.value)",message="Sum, Min and Max need a value"
type Summary struct {
	// Name of the figure in status.summary.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// Op combines the objects' values.
	Op SummaryOp `json:"op"`

	// Value gives each object's number. For Count it is optional, and is a
	// condition that says which objects count.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Value string `json:"value,omitempty"`

	// GroupBy gives each object's group, such as cluster.labels.region.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	GroupBy string `json:"groupBy,omitempty"`
}

// SummaryOp combines values.
// +kubebuilder:validation:Enum=Count;Sum;Min;Max
type SummaryOp string

// The operations.
const (
	SummaryCount SummaryOp = "Count"
	SummarySum   SummaryOp = "Sum"
	SummaryMin   SummaryOp = "Min"
	SummaryMax   SummaryOp = "Max"
)

// SummaryResult is one computed figure.
type SummaryResult struct {
	// Name of the figure in spec.summary.
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	Figure `json:",inline"`

	// Partial is true if the figure may lack objects: a cluster is silent or has
	// a problem, maxObjects cut one short, or an object is Unknown or has a FieldError.
	// +optional
	Partial bool `json:"partial,omitempty"`

	// Groups are the first 100 groups, by key.
	// +listType=map
	// +listMapKey=key
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Groups []SummaryGroup `json:"groups,omitempty"`

	// OmittedGroups is the number of further groups. The overall value includes them.
	// +optional
	OmittedGroups int32 `json:"omittedGroups,omitempty"`

	// Skipped is the number of objects for which value gave no result.
	// +optional
	Skipped int32 `json:"skipped,omitempty"`

	// Message says why an object was skipped or has no group, or why there is no value.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	Message string `json:"message,omitempty"`
}

// SummaryGroup is the figure for one group.
type SummaryGroup struct {
	// Key is what groupBy gave. It is empty for objects for which that failed.
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key"`

	Figure `json:",inline"`
}

// Figure is a value, and how many objects it leaves out.
type Figure struct {
	// Value is the result. The Min or Max of nothing has none.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=number
	// +optional
	Value *float64 `json:"value,omitempty"`

	// Unknown is the number of objects left out because their health is Unknown,
	// as it is while their cluster is silent.
	// +optional
	Unknown int32 `json:"unknown,omitempty"`
}
