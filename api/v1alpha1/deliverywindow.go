package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DeliveryWindow says when Placements may change clusters. It binds its own namespace or,
// if it is in the namespace fleet, every namespace. It never delays a rollback or a repair.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=pennant
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="Schedule",type=string,JSONPath=`.spec.schedule`
// +kubebuilder:printcolumn:name="Duration",type=string,JSONPath=`.spec.duration`
// +kubebuilder:printcolumn:name="From",type=string,JSONPath=`.spec.from`
// +kubebuilder:printcolumn:name="Until",type=string,JSONPath=`.spec.until`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type DeliveryWindow struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says when, and for what.
	Spec DeliveryWindowSpec `json:"spec"`
}

// DeliveryWindowSpec is a period, which may recur, and what it binds.
// +kubebuilder:validation:XValidation:rule="has(self.schedule) == has(self.duration) && has(self.from) == has(self.until) && has(self.schedule) != has(self.from)",message="set either schedule and duration, or from and until"
type DeliveryWindowSpec struct {
	// Type Allow lets a cluster change only during one of its Allow windows. Deny
	// stops changes during this window, whatever others allow.
	Type WindowType `json:"type"`

	// Schedule says when it starts: a cron expression of five fields, read in each
	// cluster's spec.timeZone.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Schedule string `json:"schedule,omitempty"`

	// Duration is how long it lasts from each start.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1m')",message="must be a duration of at least a minute, such as 90m or 48h: the largest unit is h"
	// +optional
	Duration *metav1.Duration `json:"duration,omitempty"`

	// From is when a single period starts, such as 2027-12-24T00:00:00Z. It is the same
	// instant for all clusters.
	// +optional
	From *metav1.Time `json:"from,omitempty"`

	// Until is when that period ends.
	// +optional
	Until *metav1.Time `json:"until,omitempty"`

	// Clusters are those that it binds.
	Clusters ClusterSelection `json:"clusters"`

	// Placements limits it to the Placements with these labels. The default is all.
	// +optional
	Placements *metav1.LabelSelector `json:"placements,omitempty"`
}

// WindowType says whether a window allows changes or stops them.
// +kubebuilder:validation:Enum=Allow;Deny
type WindowType string

// The types of window.
const (
	WindowAllow WindowType = "Allow"
	WindowDeny  WindowType = "Deny"
)

// WindowWait is a change that DeliveryWindows hold.
type WindowWait struct {
	// Clusters is the number of connected clusters that wait.
	Clusters int32 `json:"clusters"`

	// OpensAt is when the first of them may change. It is absent if no opening is known.
	// +optional
	OpensAt *metav1.Time `json:"opensAt,omitempty"`

	// Message names the window that holds that cluster.
	// +kubebuilder:validation:MaxLength=2048
	Message string `json:"message"`

	// Namespaces are those whose windows hold any of them: fleet, the Placement's own, or both.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`

	// PlanDigest is what an Approval of the gate Window must name. It is new for each change.
	// +kubebuilder:validation:MaxLength=128
	PlanDigest string `json:"planDigest"`
}

// ApprovedRemoval lets one Approval serve for withdrawals that go out window by window.
type ApprovedRemoval struct {
	// PlanDigest identifies the change.
	// +kubebuilder:validation:MaxLength=128
	PlanDigest string `json:"planDigest"`

	// Clusters is the most that it may still withdraw from.
	Clusters int32 `json:"clusters"`
}

// DeliveryWindowList is a list of DeliveryWindows.
// +kubebuilder:object:root=true
type DeliveryWindowList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DeliveryWindow `json:"items"`
}
