// Package v1alpha1 holds the pennant.dev API: the kinds on the hub, and the
// AppliedBundle on each spoke.
//
// +kubebuilder:object:generate=true
// +groupName=pennant.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "pennant.dev", Version: "v1alpha1"}

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&AppliedBundle{}, &AppliedBundleList{},
		&Approval{}, &ApprovalList{},
		&Bundle{}, &BundleList{},
		&ClusterSet{}, &ClusterSetList{},
		&DeliveryWindow{}, &DeliveryWindowList{},
		&Fleet{}, &FleetList{},
		&Notification{}, &NotificationList{},
		&Placement{}, &PlacementList{},
		&PlacementDefaults{}, &PlacementDefaultsList{},
		&PlacementSet{}, &PlacementSetList{},
		&ProjectedStatus{}, &ProjectedStatusList{},
		&Projection{}, &ProjectionList{},
		&ProjectionTally{}, &ProjectionTallyList{},
		&Release{}, &ReleaseList{},
		&ReplicatedResource{}, &ReplicatedResourceList{},
		&SpokeCluster{}, &SpokeClusterList{},
		&SpokeIdentity{}, &SpokeIdentityList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
