package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Placement renders a template for each selected cluster and delivers it there.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=pennant
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name is used as a label value, so it may have at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Selected",type=integer,JSONPath=`.status.clusters.selected`
// +kubebuilder:printcolumn:name="Healthy",type=integer,JSONPath=`.status.clusters.ready`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.clusters.failed`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.lastAttemptedRevision`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Placement struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what goes where.
	Spec PlacementSpec `json:"spec"`
	// Status sums up the selected clusters.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status PlacementStatus `json:"status,omitzero"`
}

// Suspended reports whether the spec or the annotation pennant.dev/suspend freezes it.
func (p *Placement) Suspended() bool {
	return p.Spec.Suspend || p.Annotations[AnnotationSuspend] == "true"
}

// PlacementSpec says what goes to which clusters.
type PlacementSpec struct {
	// SourceRef is the repository that holds the template. If omitted, it is the
	// commit of the Fleet that manages this Placement.
	// +optional
	SourceRef *SourceReference `json:"sourceRef,omitempty"`

	// Clusters selects where the template goes.
	Clusters ClusterSelection `json:"clusters"`

	// Scheduling chooses some of the selected clusters, in place of all.
	// +optional
	Scheduling *Scheduling `json:"scheduling,omitempty"`

	// Template is what to render. Its strings may hold expressions.
	Template Template `json:"template"`

	// Values are read by expressions as values. Their strings may hold
	// expressions over cluster.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	// +optional
	Values *runtime.RawExtension `json:"values,omitempty"`

	// ValuesFrom are merged in order, and values over them.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	ValuesFrom []ValuesReference `json:"valuesFrom,omitempty"`

	// Substitute replaces ${NAME}, as the postBuild of a Flux Kustomization does.
	// +optional
	Substitute *Substitution `json:"substitute,omitempty"`

	// Overrides change values and add patches for some clusters, in order.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Overrides []Override `json:"overrides,omitempty"`

	// DependsOn names Placements that must be Ready on the same cluster, at their
	// current content, before this one changes there.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	// +optional
	DependsOn []LocalReference `json:"dependsOn,omitempty"`

	// Rollout takes changes through the fleet in stages. If omitted, they go
	// everywhere at once, with no timeout.
	// +optional
	Rollout *Rollout `json:"rollout,omitempty"`

	// HealthChecks replace the built-in health rules for some kinds.
	// +listType=map
	// +listMapKey=apiVersion
	// +listMapKey=kind
	// +kubebuilder:validation:MaxItems=32
	// +optional
	HealthChecks []HealthCheck `json:"healthChecks,omitempty"`

	// Mode says what the agent may write. Enforce also repairs drift.
	// ApplyOnChange reports drift and leaves it. Observe writes nothing, and
	// reports what would change.
	// +kubebuilder:default=Enforce
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// AdoptionPolicy says what happens to an object that already exists and that
	// no Placement owns. Adopt takes it over in place; Refuse reports a Conflict.
	// +kubebuilder:default=Adopt
	// +optional
	AdoptionPolicy AdoptionPolicy `json:"adoptionPolicy,omitempty"`

	// EmptyPolicy says what a template that renders nothing means. Hold keeps
	// what the clusters run; Prune removes it.
	// +kubebuilder:default=Hold
	// +optional
	EmptyPolicy EmptyPolicy `json:"emptyPolicy,omitempty"`

	// DeletionPolicy says what happens on a cluster that the Placement leaves.
	// Delete removes its objects; Orphan leaves them running, unmanaged.
	// +kubebuilder:default=Delete
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// PruneLimit is the most objects that one change may delete from a cluster without
	// an Approval: a number, or a percentage of those that it runs. The default is no limit.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) != int || (self >= 0 && self <= 1000000)",message="must be a number, or a percentage such as 50%"
	// +kubebuilder:validation:Pattern=`^(100|[1-9]?[0-9])%$`
	// +optional
	PruneLimit *intstr.IntOrString `json:"pruneLimit,omitempty"`

	// RemovalLimit is the most clusters that one change may withdraw from
	// without an Approval. The default is 10.
	// +kubebuilder:validation:Minimum=0
	// +optional
	RemovalLimit *int32 `json:"removalLimit,omitempty"`

	// HistoryLimit is how many Releases are kept. The default is 50.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=200
	// +optional
	HistoryLimit *int32 `json:"historyLimit,omitempty"`

	// Suspend freezes the Placement: nothing new is delivered or withdrawn.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// Scheduling chooses some of the selected clusters. The choice sticks for as
// long as a cluster stays selected and is not drained.
// +structType=atomic
type Scheduling struct {
	// Count is how many clusters to choose.
	// +kubebuilder:validation:Minimum=1
	Count int32 `json:"count"`

	// SpreadBy is a cluster label. New choices go to its least used value.
	// +kubebuilder:validation:MaxLength=317
	// +optional
	SpreadBy string `json:"spreadBy,omitempty"`

	// FailoverAfter is how long a chosen cluster may be offline before another takes its
	// place. If omitted, an offline cluster is never replaced.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a duration above zero, such as 10m"
	// +optional
	FailoverAfter *metav1.Duration `json:"failoverAfter,omitempty"`
}

// Mode says what an agent may write.
// +kubebuilder:validation:Enum=Enforce;ApplyOnChange;Observe
type Mode string

// The modes.
const (
	ModeEnforce       Mode = "Enforce"
	ModeApplyOnChange Mode = "ApplyOnChange"
	ModeObserve       Mode = "Observe"
)

// AdoptionPolicy says what happens to an object that already exists.
// +kubebuilder:validation:Enum=Adopt;Refuse
type AdoptionPolicy string

// The adoption policies.
const (
	AdoptionAdopt  AdoptionPolicy = "Adopt"
	AdoptionRefuse AdoptionPolicy = "Refuse"
)

// DefaultRemovalLimit is the removalLimit of a Placement that sets none.
const DefaultRemovalLimit = 10

// EmptyPolicy says what a template that renders nothing means.
// +kubebuilder:validation:Enum=Hold;Prune
type EmptyPolicy string

// The empty policies.
const (
	EmptyHold  EmptyPolicy = "Hold"
	EmptyPrune EmptyPolicy = "Prune"
)

// DeletionPolicy says what happens on a cluster that a Placement leaves.
// +kubebuilder:validation:Enum=Delete;Orphan
type DeletionPolicy string

// The deletion policies.
const (
	DeletionDelete DeletionPolicy = "Delete"
	DeletionOrphan DeletionPolicy = "Orphan"
)

// Override changes a Placement for the clusters that match its selector.
type Override struct {
	// Selector matches the labels of SpokeClusters.
	Selector metav1.LabelSelector `json:"selector"`

	// Values are merged over the Placement's: maps merge, lists replace.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Values *runtime.RawExtension `json:"values,omitempty"`

	// Patches are applied after the template's own.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Patches []Patch `json:"patches,omitempty"`
}

// PlacementStatus sums up a Placement's clusters.
type PlacementStatus struct {
	Observed `json:",inline"`

	// LastAttemptedRevision is the source revision that was last planned.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	LastAttemptedRevision string `json:"lastAttemptedRevision,omitempty"`

	// LastReadyRevision is the last source revision at which it was Ready.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	LastReadyRevision string `json:"lastReadyRevision,omitempty"`

	// LastFleetRevision is the commit of the managing Fleet from which this spec
	// and the clusters' labels were last planned.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	LastFleetRevision string `json:"lastFleetRevision,omitempty"`

	// Clusters counts the selected clusters by state.
	// +kubebuilder:default={}
	// +optional
	Clusters ClusterCounts `json:"clusters"`

	// Problems is a sample of the clusters that are not ready, failures first.
	// +listType=map
	// +listMapKey=cluster
	// +kubebuilder:validation:MaxItems=10
	// +optional
	Problems []ClusterProblem `json:"problems,omitempty"`

	// Verdicts name every cluster that is not ready, those that need attention most
	// first. A cluster with a Bundle that is in none of them is ready.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	// +optional
	Verdicts []Verdict `json:"verdicts,omitempty"`

	// FailedOver are the clusters that have lost their place by being offline, and have yet to
	// be withdrawn from. Connecting again does not give it back.
	// +listType=atomic
	// +optional
	FailedOver []string `json:"failedOver,omitempty"`

	// Release is the number of its newest Release.
	// +optional
	Release int64 `json:"release,omitempty"`

	// Window is set while DeliveryWindows hold a change from a connected cluster.
	// +optional
	Window *WindowWait `json:"window,omitempty"`

	// ApprovedRemoval is set while approved withdrawals wait for their DeliveryWindows.
	// +optional
	ApprovedRemoval *ApprovedRemoval `json:"approvedRemoval,omitempty"`

	// Steering has the suspensions and holds that are in force, with who asked for each.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Steering []Action `json:"steering,omitempty"`

	// Rollout is where the latest change stands.
	// +optional
	Rollout *RolloutStatus `json:"rollout,omitempty"`

	// PendingApproval is set while a change waits for an Approval.
	// +optional
	PendingApproval *PendingApproval `json:"pendingApproval,omitempty"`

	// Prune is the state of the gate that pruneLimit sets.
	// +optional
	Prune *PruneStatus `json:"prune,omitempty"`

	// Defaults are the fields that PlacementDefaults have filled in.
	// +optional
	Defaults *AppliedDefaults `json:"defaults,omitempty"`
}

// ClusterCounts counts a Placement's clusters by state.
type ClusterCounts struct {
	// Selected is the number of clusters that the Placement selects.
	// +kubebuilder:default=0
	// +optional
	Selected int32 `json:"selected"`
	// Updated clusters have accepted the current content.
	// +kubebuilder:default=0
	// +optional
	Updated int32 `json:"updated"`
	// Ready clusters are healthy at the current content.
	// +kubebuilder:default=0
	// +optional
	Ready int32 `json:"ready"`
	// Failed clusters could not render, verify or apply it, or it is unhealthy there.
	// +kubebuilder:default=0
	// +optional
	Failed int32 `json:"failed"`
	// Degraded clusters were healthy at their content, and have not been for over 30 seconds.
	// +optional
	Degraded int32 `json:"degraded,omitempty"`
	// Drifted clusters report objects that differ from git and stay so, or that others keep changing.
	// +optional
	Drifted int32 `json:"drifted,omitempty"`
	// Unknown clusters are offline, have not joined, or cannot be read by their agent.
	// +kubebuilder:default=0
	// +optional
	Unknown int32 `json:"unknown"`
}

// Verdict is the hub's judgement of some clusters that are in the same state.
type Verdict struct {
	// Reason is a condition reason, such as WaitingForStage.
	// +kubebuilder:validation:MaxLength=128
	Reason string `json:"reason"`

	// Message explains it. It is empty if each cluster's Bundle does, in its Ready condition.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	Message string `json:"message,omitempty"`

	// Leaving is true if they are no longer selected, or the Placement is being deleted.
	// +optional
	Leaving bool `json:"leaving,omitempty"`

	// OpensAt is when their DeliveryWindows next open, if they wait for that and it is known.
	// +optional
	OpensAt *metav1.Time `json:"opensAt,omitempty"`

	// Clusters are their names, sorted.
	// +listType=atomic
	Clusters []string `json:"clusters"`
}

// PendingApproval is what an Approval must name to let a held change through.
type PendingApproval struct {
	// Gate is what holds the change.
	// +kubebuilder:validation:MaxLength=128
	Gate string `json:"gate"`

	// PlanDigest identifies the held change.
	// +kubebuilder:validation:MaxLength=128
	PlanDigest string `json:"planDigest"`
}

// PlacementList is a list of Placements.
// +kubebuilder:object:root=true
type PlacementList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Placement `json:"items"`
}
