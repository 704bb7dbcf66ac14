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
