package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Bundle is what the hub has signed for one Placement and one cluster. It names
// its content by digest: the content itself is in the bundle store.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=pennant
// +kubebuilder:selectablefield:JSONPath=`.spec.cluster`
// +kubebuilder:selectablefield:JSONPath=`.spec.placement`
// +kubebuilder:printcolumn:name="Placement",type=string,JSONPath=`.spec.placement`
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.revision`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Bundle struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is written by the hub's planner.
	Spec BundleSpec `json:"spec"`
	// Status is the agent's report.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status BundleStatus `json:"status,omitzero"`
}

// BundleName names the Bundle of a Placement and a cluster. A cluster's name
// has no dot, so no two pairs share one.
func BundleName(placement, cluster string) string { return placement + "." + cluster }

// BundleSpec is a signed statement and its address. Only the statement is
// trusted: the other fields just route it.
type BundleSpec struct {
	// Placement is the name of the Placement, in this namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Placement string `json:"placement"`

	// Cluster is the name of the SpokeCluster.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=55
	Cluster string `json:"cluster"`

	// Envelope is a DSSE envelope, as JSON text, around an in-toto statement.
	// +kubebuilder:validation:MaxLength=524288
	Envelope string `json:"envelope"`

	// HasWorkloads is true if the content can fail after it has turned healthy, so that
	// the Placement's minHealthyTime applies to it. Only the hub reads it.
	// +optional
	HasWorkloads bool `json:"hasWorkloads,omitempty"`
}

// BundleStatus is an agent's report on a Bundle.
type BundleStatus struct {
	Observed `json:",inline"`

	// Sequence is the highest sequence that the agent has accepted.
	// +optional
	Sequence int64 `json:"sequence,omitempty"`

	// Revision is the source revision of that accepted statement.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Revision string `json:"revision,omitempty"`

	// AcceptedTime is when the hub heard that the agent had accepted that statement's content.
	// +optional
	AcceptedTime *metav1.Time `json:"acceptedTime,omitempty"`

	// HealthySequence is the highest sequence at which a Bundle has been Ready.
	// +optional
	HealthySequence int64 `json:"healthySequence,omitempty"`

	// HealthySince is when it last became Ready.
	// +optional
	HealthySince *metav1.MicroTime `json:"healthySince,omitempty"`

	// LongestHealthy is the longest that it stayed Ready with the content of
	// HealthySequence, before it last stopped being Ready.
	// +optional
	LongestHealthy *metav1.Duration `json:"longestHealthy,omitempty"`

	// Objects counts its objects by health.
	// +kubebuilder:default={}
	// +optional
	Objects ObjectCounts `json:"objects"`

	// Leftovers are the objects that have left the accepted content and are not
	// pruned yet. It is absent if the agent has not said which they are.
	// +optional
	Leftovers *Leftovers `json:"leftovers,omitempty"`

	// Checks are the results of the stage's checks, if the content came with any.
	// +optional
	Checks *ChecksStatus `json:"checks,omitempty"`
}

// MaxLeftoverBytes is the limit of Leftovers.Hashes.
const MaxLeftoverBytes = 40000

// Leftovers tell the hub which objects to check for another Placement that wants them.
type Leftovers struct {
	// Hashes has four bytes for each object: the CRC-32 of "group/kind/name".
	// +kubebuilder:validation:MaxLength=53336
	// +optional
	Hashes []byte `json:"hashes,omitempty"`
}

// ObjectCounts counts objects by health. Terminating counts as progressing.
type ObjectCounts struct {
	// Total is the number of objects.
	// +kubebuilder:default=0
	// +optional
	Total int32 `json:"total"`
	// Healthy objects have reached their desired state.
	// +kubebuilder:default=0
	// +optional
	Healthy int32 `json:"healthy"`
	// Progressing objects are on their way.
	// +kubebuilder:default=0
	// +optional
	Progressing int32 `json:"progressing"`
	// Failed objects will not get there unaided.
	// +kubebuilder:default=0
	// +optional
	Failed int32 `json:"failed"`
	// Unknown objects could not be judged.
	// +kubebuilder:default=0
	// +optional
	Unknown int32 `json:"unknown"`
}

// Add counts one object.
func (c *ObjectCounts) Add(health Health) {
	c.Total++
	switch health {
	case HealthHealthy:
		c.Healthy++
	case HealthProgressing, HealthTerminating:
		c.Progressing++
	case HealthFailed:
		c.Failed++
	default:
		c.Unknown++
	}
}

// BundleList is a list of Bundles.
// +kubebuilder:object:root=true
type BundleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Bundle `json:"items"`
}
