package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Rollout takes each change of content through the fleet in stages.
// +structType=atomic
type Rollout struct {
	// Stages go in order. A cluster joins the first that matches, and the rest go last.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Stages []Stage `json:"stages,omitempty"`

	// Timeout is how long a connected cluster may take to become healthy.
	// +kubebuilder:default="10m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a duration above zero, such as 90s or 10m"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// MinHealthyTime is how long workloads must stay healthy before their cluster counts as
	// Ready. One that fails sooner passes no stage, and no rollback returns to it. The
	// default also holds for a Placement without a rollout.
	// +kubebuilder:default="10s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration, such as 10s or 2m"
	// +optional
	MinHealthyTime *metav1.Duration `json:"minHealthyTime,omitempty"`

	// MaxFailures is how many clusters may fail before the rollout stops: a
	// number, or a percentage of the selected clusters, rounded down.
	// +kubebuilder:default=0
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) != int || (self >= 0 && self <= 1000000)",message="must be a number, or a percentage such as 5%"
	// +kubebuilder:validation:Pattern=`^(100|[1-9]?[0-9])%$`
	// +optional
	MaxFailures *intstr.IntOrString `json:"maxFailures,omitempty"`

	// FailurePolicy says what happens then. Halt changes no further cluster.
	// Rollback also returns each updated cluster to its last healthy content.
	// +kubebuilder:default=Halt
	// +optional
	FailurePolicy FailurePolicy `json:"failurePolicy,omitempty"`
}

// FailurePolicy says what happens when too many clusters fail.
// +kubebuilder:validation:Enum=Halt;Rollback
type FailurePolicy string

// The failure policies.
const (
	FailureHalt     FailurePolicy = "Halt"
	FailureRollback FailurePolicy = "Rollback"
)

// Stage is one step of a rollout.
type Stage struct {
	// Name is also the gate that an Approval names.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self != 'removal'",message="removal is the name of the gate for withdrawals"
	Name string `json:"name"`

	// Selector matches the labels of SpokeClusters. Without one, the stage takes
	// all that no earlier stage has.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// MaxConcurrent is how many of its clusters may be changing at once: a
	// number, or a percentage of them, rounded down to at least one. The default is all.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) != int || (self >= 1 && self <= 1000000)",message="must be at least 1, or a percentage such as 25%"
	// +kubebuilder:validation:Pattern=`^(100|[1-9][0-9]?)%$`
	// +optional
	MaxConcurrent *intstr.IntOrString `json:"maxConcurrent,omitempty"`

	// Soak is how long its clusters must stay healthy before the next stage starts.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration, such as 90s or 10m"
	// +optional
	Soak *metav1.Duration `json:"soak,omitempty"`

	// Checks are run by each updated cluster's agent, as the grant's identity, throughout the soak.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Checks *[]Check `json:"checks,omitempty"` // A pointer, so that Go programs can still compare Stages with ==.

	// Approval set to Manual makes the stage wait for an Approval of each change.
	// +kubebuilder:default=Automatic
	// +optional
	Approval ApprovalPolicy `json:"approval,omitempty"`
}

// ApprovalPolicy says whether a stage starts by itself.
// +kubebuilder:validation:Enum=Automatic;Manual
type ApprovalPolicy string

// The approval policies.
const (
	ApprovalAutomatic ApprovalPolicy = "Automatic"
	ApprovalManual    ApprovalPolicy = "Manual"
)

// RolloutPhase is where a change stands.
// +kubebuilder:validation:Enum=Progressing;Complete;Halted;RollingBack;RolledBack
type RolloutPhase string

// The phases of a rollout.
const (
	RolloutProgressing RolloutPhase = "Progressing"
	RolloutComplete    RolloutPhase = "Complete"
	RolloutHalted      RolloutPhase = "Halted"
	// RolloutRollingBack lasts until every cluster that is to be rolled back has accepted its earlier content.
	RolloutRollingBack RolloutPhase = "RollingBack"
	RolloutRolledBack  RolloutPhase = "RolledBack"
)

// RolloutStatus is where a Placement's latest change stands. The hub resumes from it.
type RolloutStatus struct {
	// Phase is where the change stands.
	Phase RolloutPhase `json:"phase"`

	// ID marks the Bundles that this rollout has signed.
	// +kubebuilder:validation:MaxLength=128
	ID string `json:"id"`

	// PlanDigest identifies what each cluster is to run.
	// +kubebuilder:validation:MaxLength=128
	PlanDigest string `json:"planDigest"`

	// Attempt identifies the last retry that was acted on.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Attempt string `json:"attempt,omitempty"`

	// Cause says why it was halted or rolled back.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	Cause string `json:"cause,omitempty"`

	// Stopped is a sample of what clusters were to run when it was halted or rolled
	// back. It stays so until that changes, whichever clusters come or go.
	// +listType=map
	// +listMapKey=cluster
	// +kubebuilder:validation:MaxItems=20
	// +optional
	Stopped []StoppedContent `json:"stopped,omitempty"`

	// Settled is true while no connected cluster is changing or waiting to.
	// +optional
	Settled bool `json:"settled,omitempty"`

	// Stages has an entry for each stage, and one named "(rest)" if some cluster is in none.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=17
	// +optional
	Stages []StageStatus `json:"stages,omitempty"`

	// HandledRollback is the last value of pennant.dev/rollback that was seen.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	HandledRollback string `json:"handledRollback,omitempty"`

	// Rollbacks are those in force that name a Release or a cluster.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Rollbacks []RollbackTarget `json:"rollbacks,omitempty"`

	// SkipDigest is what an Approval must name to skip a stage. It is new for each
	// change, even one that brings back earlier content.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	SkipDigest string `json:"skipDigest,omitempty"`
}

// RollbackTarget says what a cluster, or all of them, is rolled back to.
type RollbackTarget struct {
	// Cluster is empty for all that have no entry of their own.
	// +kubebuilder:validation:MaxLength=55
	// +optional
	Cluster string `json:"cluster,omitempty"`

	// Release is the number of a Release. Without it, the target is the last healthy content.
	// +optional
	Release int64 `json:"release,omitempty"`

	// From identifies what git had for the cluster. The entry ends when that changes,
	// unless the cluster is held.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	From string `json:"from,omitempty"`
}

// StoppedContent is what one cluster was to run when a rollout stopped.
type StoppedContent struct {
	// Cluster is the SpokeCluster's name.
	// +kubebuilder:validation:MaxLength=55
	Cluster string `json:"cluster"`

	// ContentID identifies the content.
	// +kubebuilder:validation:MaxLength=64
	ContentID string `json:"contentID"`

	// Failed is true if the cluster is one of those that stopped it.
	// +optional
	Failed bool `json:"failed,omitempty"`
}

// StagePhase is where one stage stands.
// +kubebuilder:validation:Enum=Pending;AwaitingApproval;Progressing;Blocked;Soaking;Passed;Stopped;WaitingForWindow
type StagePhase string

// The phases of a stage.
const (
	StagePending          StagePhase = "Pending"
	StageAwaitingApproval StagePhase = "AwaitingApproval"
	StageProgressing      StagePhase = "Progressing"
	// StageBlocked has no cluster that can prove the change, as when all are offline.
	StageBlocked StagePhase = "Blocked"
	StageSoaking StagePhase = "Soaking"
	StagePassed  StagePhase = "Passed"
	// StageStopped is where a rollout was halted or rolled back.
	StageStopped StagePhase = "Stopped"
	// StageWaitingForWindow has no cluster that is changing, or whose DeliveryWindows let it.
	StageWaitingForWindow StagePhase = "WaitingForWindow"
)

// StageStatus is where one stage stands.
type StageStatus struct {
	// Name of the stage.
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// Phase is where it stands.
	Phase StagePhase `json:"phase"`

	// Clusters counts its clusters by state.
	// +kubebuilder:default={}
	// +optional
	Clusters ClusterCounts `json:"clusters"`

	// ContentDigest identifies what a Manual stage's clusters are to run.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	ContentDigest string `json:"contentDigest,omitempty"`

	// PlanDigest is what an Approval of it must name. It is new for each change,
	// even one that brings back earlier content.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	PlanDigest string `json:"planDigest,omitempty"`

	// Skipped is true if it has passed because someone ran pennant skip.
	// +optional
	Skipped bool `json:"skipped,omitempty"`

	// SoakEnds is when a soaking stage passes, if it stays healthy.
	// +optional
	SoakEnds *metav1.Time `json:"soakEnds,omitempty"`
}
