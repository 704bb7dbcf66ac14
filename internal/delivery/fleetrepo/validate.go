package fleetrepo

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/decode"
	"pennant.dev/pennant/internal/kube/manifest"
)

// maxObjectSize leaves room for managed fields and status within etcd's 1.5 MiB.
const maxObjectSize = 1 << 20

// actionPrefix starts the annotations that say who steers.
var actionPrefix = v1alpha1.ActionType("").Annotation()

// validObject is an object that passed every check. For a kind that planning reads, it also has the typed object.
type validObject struct {
	content   *unstructured.Unstructured
	placement *v1alpha1.Placement
	cluster   *v1alpha1.SpokeCluster
	set       *v1alpha1.ClusterSet
	window    *v1alpha1.DeliveryWindow

	placementSet *v1alpha1.PlacementSet
	defaults     *v1alpha1.PlacementDefaults
}

// fieldError is what is wrong with one field.
type fieldError struct{ field, message string }

func fieldErrorf(field, format string, args ...any) fieldError {
	return fieldError{field, fmt.Sprintf(format, args...)}
}

// validateObject checks that a Fleet in namespace may hold the object, and that the API server would accept it.
func validateObject(object manifest.Object, size int, namespace string) (*validObject, []fieldError) {
	if object.Kind == "Namespace" && object.APIVersion == "v1" && namespace == v1alpha1.FleetNamespace {
		return validateNamespace(object)
	}
	if isTenantSetUp(object, namespace) {
		namespace = object.Namespace
	}
	kind, allowed := kinds[object.Kind]
	switch {
	case !allowed:
		return nil, []fieldError{fieldErrorf("kind", "a Fleet's folder holds only Placements, PlacementSets, PlacementDefaults, DeliveryWindows, Projections, ReplicatedResources, Notifications, GitRepositories, OCIRepositories, Fleets, SpokeClusters and ClusterSets: "+
			"keep workloads in another folder, and name that in a Placement's template.path")}
	case object.APIVersion != kind.apiVersion:
		return nil, []fieldError{fieldErrorf("apiVersion", "apiVersion must be %s", kind.apiVersion)}
	case !kind.namespaced && namespace != v1alpha1.FleetNamespace:
		return nil, []fieldError{fieldErrorf("kind", "only a Fleet in the namespace %q may define clusters", v1alpha1.FleetNamespace)}
	case size > maxObjectSize:
		return nil, []fieldError{fieldErrorf("", "is larger than %d MiB: move patches and data into the template's folder", maxObjectSize>>20)}
	}
	content := &unstructured.Unstructured{Object: object.Fields}
	errs := checkReservedFields(object, kind.namespaced, namespace)
	if kind.namespaced {
		content.SetNamespace(namespace)
	}
	defaulted := content.DeepCopy()
	if errs = append(errs, kind.validate(defaulted)...); len(errs) > 0 {
		return nil, errs[:min(len(errs), maxErrors+1)]
	}
	// A schema takes some values that Go cannot decode, such as a duration of 9999999h.
	typed := kind.newObject()
	encoded, err := manifest.JSON(defaulted.Object)
	if err == nil {
		err = decode.Unmarshal(encoded, typed)
	}
	if err != nil {
		return nil, []fieldError{fieldErrorf("", "%v", err)}
	}
	if err := decode.Problem(typed); err != nil {
		field, _, _ := strings.Cut(err.Error(), " ")
		return nil, []fieldError{{field, err.Error()}}
	}
	result := &validObject{content: content}
	result.placement, _ = typed.(*v1alpha1.Placement)
	result.cluster, _ = typed.(*v1alpha1.SpokeCluster)
	result.set, _ = typed.(*v1alpha1.ClusterSet)
	result.window, _ = typed.(*v1alpha1.DeliveryWindow)
	result.defaults, _ = typed.(*v1alpha1.PlacementDefaults)
	result.placementSet, _ = typed.(*v1alpha1.PlacementSet)
	return result, nil
}

// checkReservedFields reports and removes the fields that git may not set, such as the status and the UID.
func checkReservedFields(object manifest.Object, namespaced bool, namespace string) (errs []fieldError) {
	metadata, _ := object.Fields["metadata"].(map[string]any)
	if object.Namespace != "" && !namespaced {
		errs = append(errs, fieldErrorf("metadata.namespace", "is cluster-scoped: remove metadata.namespace"))
	} else if object.Namespace != "" && object.Namespace != namespace {
		errs = append(errs, fieldErrorf("metadata.namespace", "is in the namespace %q, but this Fleet writes only to %q: remove metadata.namespace", object.Namespace, namespace))
	}
	delete(metadata, "namespace")
	if _, found := object.Fields["status"]; found {
		errs = append(errs, fieldErrorf("status", "status is written by the hub: remove it"))
	}
	for _, key := range []string{
		"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "finalizers", "generateName",
		"generation", "managedFields", "ownerReferences", "resourceVersion", "selfLink", "uid",
	} {
		if metadata[key] != nil { // generators write "creationTimestamp: null"
			errs = append(errs, fieldErrorf("metadata."+key, "metadata.%s cannot be set from git: remove it", key))
		}
		delete(metadata, key)
	}
	for _, section := range []string{"labels", "annotations"} {
		values, _ := metadata[section].(map[string]any)
		for key, value := range values {
			field := "metadata." + section + "." + key
			if _, isString := value.(string); !isString {
				errs = append(errs, fieldErrorf(field, "metadata.%s: the value of %q must be a string: quote it", section, key))
				delete(values, key)
			} else if section == "labels" && (strings.HasPrefix(key, v1alpha1.LabelFleet) || key == v1alpha1.LabelPlacementSet) {
				errs = append(errs, fieldErrorf(field, "the label %q is set by the hub: remove it", key))
			} else if section == "annotations" && strings.HasPrefix(key, actionPrefix) {
				errs = append(errs, fieldErrorf(field, "the annotation %q names a user, for whom git cannot vouch: remove it", key))
			}
		}
	}
	return errs
}
