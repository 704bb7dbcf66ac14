package backup

import (
	"slices"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pennant.dev/pennant/api/v1alpha1"
)

// kinds lists the kinds that a backup may hold, in the order in which they are restored. Fleets come before the objects
// that name their UID, and Releases before their Placements, whose numbering goes on from them. Sources come last, so
// that a running hub signs nothing until everything else is in place.
var kinds = slices.Concat(
	within(corev1.SchemeGroupVersion, "Namespace", "Secret", "ConfigMap", "Service", "ServiceAccount"),
	within(rbacv1.SchemeGroupVersion, "ClusterRole", "Role", "ClusterRoleBinding", "RoleBinding"),
	within(v1alpha1.GroupVersion, "Fleet", "ClusterSet", "SpokeCluster", "DeliveryWindow", "PlacementDefaults", "Release", "Placement", "PlacementSet", "Projection", "ReplicatedResource", "Notification", "SpokeIdentity"),
	within(sourcev1.GroupVersion, sourcev1.GitRepositoryKind, sourcev1.OCIRepositoryKind, sourcev1.BucketKind),
)

// laterKinds came after the first release. A hub is backed up before its upgrade, and so may lack them.
var laterKinds = []string{"DeliveryWindow", "Notification", "PlacementDefaults", "PlacementSet", "Release", sourcev1.OCIRepositoryKind}

func within(version schema.GroupVersion, names ...string) (all []schema.GroupVersionKind) {
	for _, name := range names {
		all = append(all, version.WithKind(name))
	}
	return all
}

func kindNamed(name string) schema.GroupVersionKind {
	if at := slices.IndexFunc(kinds, func(kind schema.GroupVersionKind) bool { return kind.Kind == name }); at >= 0 {
		return kinds[at]
	}
	return v1alpha1.GroupVersion.WithKind(name)
}

// rank returns the position of an object's kind in kinds, or -1 if a backup may not hold it.
func rank(o *unstructured.Unstructured) int { return slices.Index(kinds, o.GroupVersionKind()) }

func isSource(o *unstructured.Unstructured) bool {
	return o.GroupVersionKind().Group == sourcev1.GroupVersion.Group
}

// ref identifies an object among those of a backup.
type ref struct{ kind, namespace, name string }

func refTo(o *unstructured.Unstructured) ref { return ref{o.GetKind(), o.GetNamespace(), o.GetName()} }

// sourceOf returns the source of a Fleet or a Placement; its name is empty if there is none.
func sourceOf(o *unstructured.Unstructured) ref {
	return ref{field(o, "spec", "sourceRef", "kind"), o.GetNamespace(), field(o, "spec", "sourceRef", "name")}
}
