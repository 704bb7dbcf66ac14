package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Check is a question that each updated cluster of a stage asks its own Prometheus.
type Check struct {
	// Name identifies it in status.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// Prometheus says what to ask, and where.
	Prometheus PrometheusQuery `json:"prometheus"`

	// Pass is a CEL condition over result, a number. No data never passes.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	Pass string `json:"pass"`

	// Interval is the time between measurements.
	// +kubebuilder:default="30s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$`
	// +optional
	Interval *metav1.Duration `json:"interval,omitempty"`

	// FailureLimit is how many measurements may fail. One more fails the cluster.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	// +optional
	FailureLimit *int32 `json:"failureLimit,omitempty"`
}

// PrometheusQuery is an instant query of a Prometheus in the cluster.
type PrometheusQuery struct {
	// Service is where Prometheus listens. The agent reaches it through the cluster's API server.
	Service ServicePort `json:"service"`

	// Query is PromQL.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Query string `json:"query"`
}

// ServicePort is a port of a Service on a spoke.
type ServicePort struct {
	// Namespace of the Service.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace"`

	// Name of the Service.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// Port is the number of one of its ports.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`
}

// CheckPhase is where one check stands on one cluster.
// +kubebuilder:validation:Enum=Running;Passed;Failed
type CheckPhase string

// The phases of a check.
const (
	CheckRunning CheckPhase = "Running"
	// CheckPassed has had a passing measurement at or after the end of the soak.
	CheckPassed CheckPhase = "Passed"
	// CheckFailed has had more failed measurements than its failureLimit.
	CheckFailed CheckPhase = "Failed"
)

// ChecksStatus is what an agent has measured of one delivery of content.
type ChecksStatus struct {
	// ContentSequence is the sequence of the statement that brought the content.
	ContentSequence int64 `json:"contentSequence"`

	// Sequence is that of the statement that brought the checks as they are now.
	Sequence int64 `json:"sequence"`

	// HeardTime is when the hub last heard of a measurement.
	// +optional
	HeardTime *metav1.Time `json:"heardTime,omitempty"`

	// Results has an entry for each check.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Results []CheckResult `json:"results,omitempty"`
}

// CheckResult sums up the measurements of one check.
type CheckResult struct {
	// Name of the check.
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// Phase is where it stands.
	Phase CheckPhase `json:"phase"`

	// Measurements is how many were taken.
	// +optional
	Measurements int32 `json:"measurements,omitempty"`

	// Failures is how many of them failed.
	// +optional
	Failures int32 `json:"failures,omitempty"`

	// Value is what the last one saw, if it saw a number. Of several series, it is
	// that of the first which failed, or else of the first.
	// +kubebuilder:validation:MaxLength=32
	// +optional
	Value string `json:"value,omitempty"`

	// LastFailure says why the last failed one failed.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	LastFailure string `json:"lastFailure,omitempty"`
}
