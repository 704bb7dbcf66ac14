package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ProjectedStatus is the status of one object on one spoke. The hub writes it,
// in its Projection's namespace.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=projectedstatuses,singular=projectedstatus,shortName=pstatus,categories=pennant
// +kubebuilder:selectablefield:JSONPath=`.spec.cluster`
// +kubebuilder:selectablefield:JSONPath=`.spec.object.kind`
// +kubebuilder:selectablefield:JSONPath=`.status.health`
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.object.kind`
// +kubebuilder:printcolumn:name="Namespace",type=string,JSONPath=`.spec.object.namespace`
// +kubebuilder:printcolumn:name="Object",type=string,JSONPath=`.spec.object.name`
// +kubebuilder:printcolumn:name="Health",type=string,JSONPath=`.status.health`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Owner",type=string,JSONPath=`.spec.owner.name`,priority=1
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.revision`,priority=1
// +kubebuilder:printcolumn:name="Changed",type=date,JSONPath=`.status.lastChangeTime`,priority=1
type ProjectedStatus struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which object this is about.
	Spec ProjectedStatusSpec `json:"spec"`
	// Status is that object's state. It is no subresource, so one write creates
	// the whole object and a watcher never sees it blank.
	// +optional
	Status ProjectedState `json:"status,omitzero"`
}

// Conditions of a ProjectedStatus, present only while they are true.
const (
	// ConditionFinished marks a job that has ended. Its reason is the result,
	// Healthy or Failed, which it keeps while the cluster is silent.
	ConditionFinished = "Finished"
	// ConditionFieldError says why one of the Projection's fields has no value.
	ConditionFieldError = "FieldError"
)

// Marks on an upsynced object, beside LabelCluster and LabelProjection.
const (
	// LabelUpsynced is "true" on every copy that the hub made of a spoke's object.
	LabelUpsynced = "pennant.dev/upsynced"
	// LabelOriginNamespace is the original's namespace.
	LabelOriginNamespace = "pennant.dev/origin-namespace"
	// LabelOriginName is the original's name, if that fits in a label.
	LabelOriginName = "pennant.dev/origin-name"
	// AnnotationOriginName is the original's name.
	AnnotationOriginName = "pennant.dev/origin-name"
	// AnnotationTruncated is "true" if fields were left out to fit the size limit.
	AnnotationTruncated = "pennant.dev/truncated"
)

// ProjectedStatusSpec says which object a ProjectedStatus is about.
type ProjectedStatusSpec struct {
	// Cluster is the SpokeCluster's name.
	// +kubebuilder:validation:MaxLength=55
	Cluster string `json:"cluster"`

	// Object is the object on that cluster.
	Object ObjectReference `json:"object"`

	// Owner is set for a descendant: its ancestor that the Projection's resources
	// entry selects, such as a Pod's Deployment.
	// +optional
	Owner *ObjectReference `json:"owner,omitempty"`
}

// ProjectedState is the state of an object on a spoke.
type ProjectedState struct {
	Observed `json:",inline"`

	// Health is the verdict on the object; Unknown while its cluster is silent.
	Health Health `json:"health"`

	// Message explains the verdict.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	Message string `json:"message,omitempty"`

	// Revision is the source revision that last changed the object, if a
	// Placement delivered it. A descendant has its owner's.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Revision string `json:"revision,omitempty"`

	// LastChangeTime is when this state last changed on the hub.
	// +optional
	LastChangeTime metav1.Time `json:"lastChangeTime,omitzero"`

	// RemovedTime is set if only the object's result is left, for the
	// Projection's retainFinished from this time on.
	// +optional
	RemovedTime metav1.Time `json:"removedTime,omitzero"`

	// Fields are the results of the Projection's fields, cut to 16 KiB by leaving
	// out the largest. One that fails is left out, and the condition FieldError says why.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Fields *runtime.RawExtension `json:"fields,omitempty"`

	// ObjectStatus is the object's own status, cut to 16 KiB by leaving out its
	// largest fields.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	ObjectStatus *runtime.RawExtension `json:"objectStatus,omitempty"`
}

// ProjectedStatusList is a list of ProjectedStatuses.
// +kubebuilder:object:root=true
type ProjectedStatusList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ProjectedStatus `json:"items"`
}
