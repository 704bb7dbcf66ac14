package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Projection mirrors the status of objects on spokes into ProjectedStatuses.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=pennant
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name is used as a label value, so it may have at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Objects",type=integer,JSONPath=`.status.objects.total`
// +kubebuilder:printcolumn:name="Healthy",type=integer,JSONPath=`.status.objects.healthy`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.objects.failed`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Projection struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which objects to mirror.
	Spec ProjectionSpec `json:"spec"`
	// Status sums them up.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ProjectionStatus `json:"status,omitzero"`
}

// ProjectionSpec says which objects to mirror.
// +kubebuilder:validation:XValidation:rule="has(self.placementRef) != has(self.clusters)",message="set exactly one of placementRef and clusters"
type ProjectionSpec struct {
	// PlacementRef mirrors only what this Placement delivered, on its clusters.
	// +optional
	PlacementRef *LocalReference `json:"placementRef,omitempty"`

	// Clusters mirrors any matching object on these clusters, whoever made it.
	// +optional
	Clusters *ClusterSelection `json:"clusters,omitempty"`

	// Resources are the objects to mirror.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Resources []ProjectedResource `json:"resources"`

	// MaxObjects is the most objects mirrored from one cluster. Beyond it, the
	// Projection has the condition Truncated.
	// +kubebuilder:default=1000
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	// +optional
	MaxObjects int32 `json:"maxObjects,omitempty"`

	// RetainFinished is how long the result of a finished job stays on the hub
	// after the object has gone, such as 24h. At most maxObjects results are kept
	// for one cluster.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$`
	// +optional
	RetainFinished *metav1.Duration `json:"retainFinished,omitempty"`

	// Summary lists figures to compute over the mirrored objects.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Summary []Summary `json:"summary,omitempty"`
}

// ProjectedResource selects objects of one kind.
type ProjectedResource struct {
	// APIVersion of the objects, such as batch/v1.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion"`

	// Kind of the objects, such as Job.
	// +kubebuilder:validation:Pattern=`^[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?$`
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// Namespace limits them to one namespace.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name limits them to one name.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Name string `json:"name,omitempty"`

	// Selector limits them by label.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// Owned also mirrors their descendants of these kinds, by ownerReference and
	// at any depth. The kinds in between need not be listed.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Owned []OwnedResource `json:"owned,omitempty"`

	Readings `json:",inline"`

	// Mirror says how much of each object reaches the hub. Status, the default,
	// is its health, fields and status. Fields leaves out the status, also of
	// descendants. Upsync is Status, and a copy of the object in the hub namespace
	// cluster-<name>. Problems is Status, but only for objects that are not Healthy;
	// counts and summaries still cover all.
	// +optional
	Mirror Mirror `json:"mirror,omitempty"`
}

// Mirror says how much of an object reaches the hub.
// +kubebuilder:validation:Enum=Status;Fields;Upsync;Problems
type Mirror string

// The ways to mirror.
const (
	MirrorStatus   Mirror = "Status"
	MirrorFields   Mirror = "Fields"
	MirrorUpsync   Mirror = "Upsync"
	MirrorProblems Mirror = "Problems"
)

// OwnedResource selects descendants of one kind.
type OwnedResource struct {
	// APIVersion of the descendants, such as v1.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion"`

	// Kind of the descendants, such as Pod.
	// +kubebuilder:validation:Pattern=`^[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?$`
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	Readings `json:",inline"`
}

// Readings are what the spoke computes from each object.
type Readings struct {
	// Fields are CEL expressions over object, by name. Their results appear in
	// the ProjectedStatus's status.fields.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Fields map[string]string `json:"fields,omitempty"`

	// Health replaces the built-in rules that judge the object.
	// +optional
	Health *HealthRules `json:"health,omitempty"`
}

// ProjectionStatus sums up a Projection's objects.
type ProjectionStatus struct {
	Observed `json:",inline"`

	// Objects counts the objects by health, with those that have no ProjectedStatus under mirror: Problems.
	// +kubebuilder:default={}
	// +optional
	Objects ObjectCounts `json:"objects"`

	// Summary holds the figures that spec.summary asks for.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Summary []SummaryResult `json:"summary,omitempty"`

	// TruncatedClusters is the number of clusters with more than maxObjects
	// matching objects. The gateway writes it from the agents' reports.
	// +optional
	TruncatedClusters int32 `json:"truncatedClusters,omitempty"`

	// Problems is a sample of the clusters that cannot watch one of the kinds, or
	// whose objects cannot be upsynced. The gateway writes it.
	// +listType=map
	// +listMapKey=cluster
	// +kubebuilder:validation:MaxItems=10
	// +optional
	Problems []ClusterProblem `json:"problems,omitempty"`
}

// ProjectionList is a list of Projections.
// +kubebuilder:object:root=true
type ProjectionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Projection `json:"items"`
}
