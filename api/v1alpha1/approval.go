package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The gates that are no stages. Those that came after the first release have a
// capital, which no stage's name can have.
const (
	// GateRemoval holds a withdrawal from more clusters than a Placement's
	// removalLimit, or a selection that shrinks to no cluster.
	GateRemoval = "removal"
	// GatePrune holds a change that deletes more objects than a Placement's pruneLimit.
	GatePrune = "Prune"
	// GateFailover holds the replacement of offline clusters when many are lost at once.
	GateFailover = "Failover"
	// GateWindow is what pennant skip --window opens.
	GateWindow = "Window"
)

// Approval opens one gate for one plan of one Placement. It cannot come from
// git, so the right to approve is apart from the right to push.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=pennant
// +kubebuilder:printcolumn:name="Placement",type=string,JSONPath=`.spec.placementRef.name`
// +kubebuilder:printcolumn:name="Gate",type=string,JSONPath=`.spec.gate`
// +kubebuilder:printcolumn:name="User",type=string,JSONPath=`.spec.user`
// +kubebuilder:printcolumn:name="Plan",type=string,JSONPath=`.spec.planDigest`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Approval struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what is approved.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="an Approval cannot be changed: create another"
	Spec ApprovalSpec `json:"spec"`
}

// ApprovalSpec says what is approved. The Placement's status.pendingApproval
// gives the gate and the digest.
// +kubebuilder:validation:XValidation:rule="!has(self.placementNamespace) || self.gate == 'Window'",message="placementNamespace is only for the gate Window"
type ApprovalSpec struct {
	// PlacementRef is the Placement whose change is held.
	PlacementRef LocalReference `json:"placementRef"`

	// PlacementNamespace is that of a tenant's Placement. It is for an Approval of the gate
	// Window in the namespace fleet, as only that overrides the windows of fleet.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	PlacementNamespace string `json:"placementNamespace,omitempty"`

	// Gate is what holds the change.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Gate string `json:"gate"`

	// PlanDigest identifies the held change.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	PlanDigest string `json:"planDigest"`

	// Skip passes the stage that Gate names, without waiting for its clusters.
	// PlanDigest is then the Placement's status.rollout.skipDigest.
	// +optional
	Skip bool `json:"skip,omitempty"`

	// User is who approves. An admission policy refuses any name but the creator's.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	User string `json:"user,omitempty"`

	// Reason is recorded in the Release.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Reason string `json:"reason,omitempty"`
}

// ApprovalList is a list of Approvals.
// +kubebuilder:object:root=true
type ApprovalList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Approval `json:"items"`
}
