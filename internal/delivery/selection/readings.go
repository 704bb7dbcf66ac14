package selection

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/expr"
	"pennant.dev/pennant/internal/kube/health"
)

const maxFieldName = 63

// CheckProjection checks a Projection's size, expressions and what it upsyncs, so that
// a fault shows once on the hub and not on every spoke. It needs no cluster. The
// error is an *expr.FieldError.
func CheckProjection(projection *v1alpha1.Projection) error {
	if err := checkSize(projection); err != nil {
		return err
	}
	for i, resource := range projection.Spec.Resources {
		if err := cmp.Or(checkResource(projection.Namespace, resource), checkOverlap(resource, projection.Spec.Resources[i+1:])); err != nil {
			return within(fmt.Sprintf("spec.resources[%d]", i), err)
		}
	}
	for i, summary := range projection.Spec.Summary {
		for _, part := range [][2]string{{"value", summary.Value}, {"groupBy", summary.GroupBy}} {
			if part[1] == "" {
				continue
			}
			if _, err := expr.OverProjected.Compile(part[1]); err != nil {
				return within(fmt.Sprintf("spec.summary[%d].%s", i, part[0]), err)
			}
		}
	}
	return nil
}

// within places an error in a field, or its own field in an outer one.
func within(field string, err error) error {
	if inner, ok := errors.AsType[*expr.FieldError](err); ok {
		field, err = field+"."+inner.Field, inner.Err
	}
	return &expr.FieldError{Field: field, Err: err}
}

func checkResource(namespace string, resource v1alpha1.ProjectedResource) error {
	if err := checkAPIVersion(resource.APIVersion); err != nil {
		return err
	}
	for i, owned := range resource.Owned {
		if err := cmp.Or(checkAPIVersion(owned.APIVersion), checkReadings(owned.Readings)); err != nil {
			return within(fmt.Sprintf("owned[%d]", i), err)
		}
	}
	if resource.Mirror == v1alpha1.MirrorUpsync {
		if namespace != v1alpha1.FleetNamespace {
			return within("mirror", fmt.Errorf("only a Projection in the namespace %s may upsync: use Status", v1alpha1.FleetNamespace))
		}
		if !Upsyncable(schema.FromAPIVersionAndKind(resource.APIVersion, resource.Kind).Group) {
			return within("mirror", fmt.Errorf("kinds of %s are never upsynced, as they could grant, enforce or deliver something on the hub: use Status", resource.APIVersion))
		}
	}
	return checkReadings(resource.Readings)
}

// checkOverlap refuses an entry whose selector alone would decide whether an object has mirror: Problems.
// The hub decides that, and does not know an object's labels.
func checkOverlap(resource v1alpha1.ProjectedResource, later []v1alpha1.ProjectedResource) error {
	if resource.Selector == nil {
		return nil
	}
	overlap := func(a, b string) bool { return a == "" || b == "" || a == b }
	for _, other := range later {
		if (resource.Mirror == v1alpha1.MirrorProblems) != (other.Mirror == v1alpha1.MirrorProblems) &&
			schema.FromAPIVersionAndKind(resource.APIVersion, resource.Kind).GroupKind() == schema.FromAPIVersionAndKind(other.APIVersion, other.Kind).GroupKind() &&
			overlap(resource.Namespace, other.Namespace) && overlap(resource.Name, other.Name) {
			return within("selector", fmt.Errorf("a later entry may match the same %s, and only one of the two has mirror: Problems: tell them apart by namespace or name, or use two Projections", resource.Kind))
		}
	}
	return nil
}

// checkAPIVersion refuses "/v1". An agent would report its objects as "v1", and
// the gateway ends the stream of one that reports a kind that was not asked for.
func checkAPIVersion(apiVersion string) error {
	if strings.HasPrefix(apiVersion, "/") {
		return within("apiVersion", fmt.Errorf("%q has no group before the slash: write one such as v1 or batch/v1", apiVersion))
	}
	return nil
}

func checkReadings(readings v1alpha1.Readings) error {
	for _, name := range slices.Sorted(maps.Keys(readings.Fields)) {
		if name == "" || len(name) > maxFieldName {
			return within("fields", fmt.Errorf("the name %.80q must have 1 to %d characters", name, maxFieldName))
		}
		if _, err := expr.OverObject.Compile(readings.Fields[name]); err != nil {
			return within("fields."+name, err)
		}
	}
	if readings.Health != nil {
		if _, err := health.CompileRules(*readings.Health); err != nil {
			return within("health", err)
		}
	}
	return nil
}

// activeDomains hold kinds that act on the cluster that they are in. The hub may
// write some of them for other reasons, so its RBAC alone cannot rule them out.
var activeDomains = []string{
	"pennant.dev", "fluxcd.io", "fluxcd.controlplane.io", "argoproj.io",
	// Kubernetes's own, many of them CRDs: Gateway API, ClusterProfile, Cluster API.
	"k8s.io", "x-k8s.io", "kubernetes.io", "openshift.io",
	// Policies, and sources of credentials.
	"kyverno.io", "gatekeeper.sh", "cilium.io", "projectcalico.org", "istio.io", "cert-manager.io", "external-secrets.io", "bitnami.com",
}

// Upsyncable reports whether a group's kinds may ever be copied to the hub.
func Upsyncable(group string) bool {
	return strings.Contains(group, ".") && !slices.ContainsFunc(activeDomains, func(domain string) bool {
		return group == domain || strings.HasSuffix(group, "."+domain)
	})
}
