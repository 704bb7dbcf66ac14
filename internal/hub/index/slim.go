package index

import (
	"bytes"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/intern"
)

// droppedStatus stands for a ProjectedStatus's objectStatus. It is not JSON, so no request can carry it.
var droppedStatus = &runtime.RawExtension{Raw: []byte("(not cached)")}

// IsDropped reports whether an objectStatus is what Slim leaves of one. The API server has the real one.
func IsDropped(objectStatus []byte) bool { return bytes.Equal(objectStatus, droppedStatus.Raw) }

// Slim is the cache's transform. It drops managed fields, the large fields of a Release, and the objectStatus of a
// ProjectedStatus. In the kinds that grow with the fleet, it has equal values share their memory.
func Slim(object any) (any, error) {
	switch o := object.(type) {
	case *v1alpha1.Release:
		o.Spec.PlacementSpec, o.Status.Clusters = nil, nil
	case *v1alpha1.Bundle:
		shareMetadata(&o.TypeMeta, &o.ObjectMeta)
		shareConditions(o.Status.Conditions)
		o.Labels = intern.Entries(o.Labels)
		intern.Strings(&o.Spec.Placement, &o.Spec.Cluster, &o.Status.Revision)
	case *v1alpha1.ProjectedStatus:
		shareMetadata(&o.TypeMeta, &o.ObjectMeta)
		shareConditions(o.Status.Conditions)
		o.Labels = intern.Map(o.Labels)
		of := &o.Spec.Object
		intern.Strings(&o.Spec.Cluster, &of.APIVersion, &of.Kind, &of.Namespace, &of.Name, &o.Status.Message, &o.Status.Revision)
		intern.Strings(&o.Status.Health)
		if o.Status.ObjectStatus != nil {
			o.Status.ObjectStatus = droppedStatus
		}
	case *v1alpha1.SpokeCluster:
		shareMetadata(&o.TypeMeta, &o.ObjectMeta)
		shareConditions(o.Status.Conditions)
		intern.Strings(&o.Status.Replica)
		if p := o.Status.Properties; p != nil {
			p.APIs = intern.List(p.APIs)
		}
	case *v1alpha1.SpokeIdentity:
		shareMetadata(&o.TypeMeta, &o.ObjectMeta)
	case *corev1.Namespace:
		shareMetadata(&o.TypeMeta, &o.ObjectMeta)
	}
	return stripManagedFields(object)
}

var stripManagedFields = ctrlcache.TransformStripManagedFields()

func shareMetadata(kind *metav1.TypeMeta, metadata *metav1.ObjectMeta) {
	intern.Strings(&kind.APIVersion, &kind.Kind, &metadata.Namespace)
	for i := range metadata.OwnerReferences {
		owner := &metadata.OwnerReferences[i]
		intern.Strings(&owner.APIVersion, &owner.Kind, &owner.Name)
		intern.Strings(&owner.UID)
	}
}

func shareConditions(conditions []metav1.Condition) {
	for i := range conditions {
		c := &conditions[i]
		intern.Strings(&c.Type, &c.Reason, &c.Message)
		intern.Strings(&c.Status)
	}
}
