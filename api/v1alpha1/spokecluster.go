package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// SpokeCluster is a cluster of the fleet. Its labels and values are set by
// administrators, never by the spoke. Deleting it detaches the cluster: its
// workloads keep running, and creating it again reconnects it.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=spokes;spoke,categories=pennant
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 55 && !self.metadata.name.contains('.')",message="a cluster's name is a DNS label of at most 55 characters"
// +kubebuilder:printcolumn:name="Joined",type=string,JSONPath=`.status.conditions[?(@.type=="Joined")].status`
// +kubebuilder:printcolumn:name="Connected",type=string,JSONPath=`.status.conditions[?(@.type=="Connected")].status`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.properties.kubernetesVersion`
// +kubebuilder:printcolumn:name="Steering",type=string,JSONPath=`.status.steering`
// +kubebuilder:printcolumn:name="Drain",type=string,JSONPath=`.status.drain`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.properties.nodes`,priority=1
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=`.status.properties.agentVersion`,priority=1
// +kubebuilder:printcolumn:name="Replica",type=string,JSONPath=`.status.replica`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type SpokeCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what administrators say about the cluster.
	// +optional
	Spec SpokeClusterSpec `json:"spec,omitzero"`
	// Status is the connection, and what the spoke reports about itself.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status SpokeClusterStatus `json:"status,omitzero"`
}

// Suspended reports whether the spec or the annotation pennant.dev/suspend freezes it.
func (c *SpokeCluster) Suspended() bool {
	return c.Spec.Suspend || c.Annotations[AnnotationSuspend] == "true"
}

// SpokeClusterSpec is what administrators say about a cluster.
type SpokeClusterSpec struct {
	// Values are read by expressions as cluster.values.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	// +optional
	Values *runtime.RawExtension `json:"values,omitempty"`

	// TimeZone is where DeliveryWindows' schedules are read, such as Europe/Berlin. The default is UTC.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`

	// Drain moves scheduled Placements to other clusters, and keeps new ones away.
	// +optional
	Drain bool `json:"drain,omitempty"`

	// Suspend freezes the cluster: nothing new is delivered or withdrawn.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// SpokeClusterStatus is a cluster's connection and reported properties.
type SpokeClusterStatus struct {
	Observed `json:",inline"`

	// Properties are reported by the spoke, and read by expressions as
	// cluster.properties. They are absent until the agent first connects.
	// +optional
	Properties *ClusterProperties `json:"properties,omitempty"`

	// Steering says, for people, whether it is suspended or held, and by whom.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Steering string `json:"steering,omitempty"`

	// Drain is set while spec.drain is. It is "done", or names the scheduled Placements that have yet to leave.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Drain string `json:"drain,omitempty"`

	// Replica is the hub replica that holds the agent's connection, or last did.
	// It writes this cluster's statuses. If there is none, the leader does.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Replica string `json:"replica,omitempty"`

	// RefusingReplica is the hub replica that set the condition JoinRefused, and
	// will remove it.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	RefusingReplica string `json:"refusingReplica,omitempty"`

	// TruncatedProjections are the Projections, as namespace/name, that match more
	// than their maxObjects on this cluster.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=317
	// +optional
	TruncatedProjections []string `json:"truncatedProjections,omitempty"`
}

// ClusterProperties are what a spoke reports about itself.
type ClusterProperties struct {
	// KubernetesVersion is the API server's version, such as v1.34.3.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`

	// Nodes is the number of nodes.
	// +kubebuilder:validation:Minimum=0
	Nodes int32 `json:"nodes"`

	// Providers are the schemes of the nodes' provider IDs, such as aws.
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=63
	// +optional
	Providers []string `json:"providers,omitempty"`

	// APIs are what the cluster serves, for charts. Each is a group and version,
	// followed by its kinds, with spaces between them.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1024
	// +kubebuilder:validation:items:MaxLength=8192
	// +optional
	APIs []string `json:"apis,omitempty"`

	// AgentVersion is the version of pennant-agent.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	AgentVersion string `json:"agentVersion,omitempty"`
}

// SpokeClusterList is a list of SpokeClusters.
// +kubebuilder:object:root=true
type SpokeClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SpokeCluster `json:"items"`
}
