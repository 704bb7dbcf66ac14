package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DefaultFleetPath is the folder that a Fleet reads when it names none.
const DefaultFleetPath = "fleet"

// Fleet syncs Pennant's own objects from git to the hub. A commit with an
// invalid file is refused whole. Deleting a Fleet orphans its objects.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=pennant
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name is used as a label value, so it may have at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.lastAcceptedRevision`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Fleet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says where the objects are.
	Spec FleetSpec `json:"spec"`
	// Status says which commit is in force.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status FleetStatus `json:"status,omitzero"`
}

// FleetSpec says where a Fleet's objects are.
// +kubebuilder:validation:XValidation:rule="!has(self.commitStatus) || self.sourceRef.kind == 'GitRepository'",message="commitStatus needs a GitRepository as the source"
type FleetSpec struct {
	// SourceRef is the repository to read.
	SourceRef SourceReference `json:"sourceRef"`

	// Path is the folder, from the repository's root, that holds the objects.
	// It is read recursively.
	// +kubebuilder:default=fleet
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Path string `json:"path,omitempty"`

	// CommitStatus has each commit's progress reported to GitHub or GitLab.
	// +optional
	CommitStatus *CommitStatusSpec `json:"commitStatus,omitempty"`
}

// FleetStatus says which commit is in force.
type FleetStatus struct {
	Observed `json:",inline"`

	// LastAttemptedRevision is the newest revision that was read, valid or not.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	LastAttemptedRevision string `json:"lastAttemptedRevision,omitempty"`

	// LastAcceptedRevision is the revision in force.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	LastAcceptedRevision string `json:"lastAcceptedRevision,omitempty"`

	// CommitStatus is what the git host was last told, and why not if that failed.
	// +optional
	CommitStatus *CommitStatusReport `json:"commitStatus,omitempty"`

	// EarlierRevisions were read before LastAttemptedRevision, newest first. They
	// let pennant wait recognise a commit that a later push has overtaken.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MaxLength=512
	// +optional
	EarlierRevisions []string `json:"earlierRevisions,omitempty"`
}

// FleetList is a list of Fleets.
// +kubebuilder:object:root=true
type FleetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Fleet `json:"items"`
}
