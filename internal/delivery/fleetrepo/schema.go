package fleetrepo

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/manifests"
)

// kinds are those that a Fleet's folder may hold.
var kinds = map[string]kind{
	"Placement":     newKind[v1alpha1.Placement](v1alpha1.GroupVersion.String(), "placements", true, manifests.HubCRDs),
	"Projection":    newKind[v1alpha1.Projection](v1alpha1.GroupVersion.String(), "projections", true, manifests.HubCRDs),
	"Fleet":         newKind[v1alpha1.Fleet](v1alpha1.GroupVersion.String(), "fleets", true, manifests.HubCRDs),
	"SpokeCluster":  newKind[v1alpha1.SpokeCluster](v1alpha1.GroupVersion.String(), "spokeclusters", false, manifests.HubCRDs),
	"ClusterSet":    newKind[v1alpha1.ClusterSet](v1alpha1.GroupVersion.String(), "clustersets", false, manifests.HubCRDs),
	"GitRepository": newKind[sourcev1.GitRepository]("source.toolkit.fluxcd.io/v1", "gitrepositories", true, manifests.FluxCRDs),
	"OCIRepository": newKind[sourcev1.OCIRepository]("source.toolkit.fluxcd.io/v1", "ocirepositories", true, manifests.FluxCRDs),

	"DeliveryWindow":     newKind[v1alpha1.DeliveryWindow](v1alpha1.GroupVersion.String(), "deliverywindows", true, manifests.HubCRDs),
	"PlacementDefaults":  newKind[v1alpha1.PlacementDefaults](v1alpha1.GroupVersion.String(), "placementdefaults", true, manifests.HubCRDs),
	"Notification":       newKind[v1alpha1.Notification](v1alpha1.GroupVersion.String(), "notifications", true, manifests.HubCRDs),
	"PlacementSet":       newKind[v1alpha1.PlacementSet](v1alpha1.GroupVersion.String(), "placementsets", true, manifests.HubCRDs),
	"ReplicatedResource": newKind[v1alpha1.ReplicatedResource](v1alpha1.GroupVersion.String(), "replicatedresources", true, manifests.HubCRDs),
}

type kind struct {
	apiVersion string
	namespaced bool
	newObject  func() typedObject
	validators func() (*validators, error) // compiled on first use
}

type typedObject interface {
	runtime.Object
	metav1.Object
}

type validators struct {
	structural *schema.Structural
	openAPI    validation.SchemaValidator
	rules      *cel.Validator
}

func newKind[T any, P interface {
	*T
	typedObject
}](apiVersion, plural string, namespaced bool, crds func() fs.FS) kind {
	return kind{apiVersion, namespaced, func() typedObject { return P(new(T)) }, sync.OnceValues(func() (*validators, error) {
		group, version, _ := strings.Cut(apiVersion, "/")
		return compileCRD(crds(), group+"_"+plural+".yaml", version)
	})}
}

func compileCRD(crds fs.FS, file, version string) (*validators, error) {
	data, err := fs.ReadFile(crds, file)
	if err != nil {
		return nil, err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(data, &crd); err != nil {
		return nil, err
	}
	index := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == version })
	if index < 0 {
		return nil, fmt.Errorf("%s has no version %s", file, version)
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[index].Schema.OpenAPIV3Schema, &props, nil); err != nil {
		return nil, err
	}
	compiled := &validators{}
	if compiled.structural, err = schema.NewStructural(&props); err != nil {
		return nil, err
	}
	if compiled.openAPI, _, err = validation.NewSchemaValidator(&props); err != nil {
		return nil, err
	}
	compiled.rules = cel.NewValidator(compiled.structural, true, celconfig.PerCallLimit)
	return compiled, nil
}

// validate defaults an object in place and checks it, in the order of the API server's create.
func (k kind) validate(object *unstructured.Unstructured) (invalid []fieldError) {
	v, err := k.validators()
	if err != nil {
		return []fieldError{fieldErrorf("", "the built-in CRD is unusable: %v", err)}
	}
	metadata, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object.Object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return []fieldError{fieldErrorf("metadata", "metadata is malformed: %v", err)}
	}
	delete(object.Object, "status")
	unknown = append(unknown, pruning.PruneWithOptions(object.Object, v.structural, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	for _, path := range unknown {
		invalid = append(invalid, fieldErrorf(path, "unknown field %q: check its spelling and indentation", path))
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, v.structural)
	defaulting.Default(object.Object, v.structural)
	delete(object.Object, "status")

	errs := metavalidation.ValidateObjectMeta(metadata, k.namespaced, metavalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	schemaErrs := validation.ValidateCustomResource(nil, object.Object, v.openAPI)
	errs = slices.Concat(errs, schemaErrs, listtype.ValidateListSetsAndMaps(nil, v.structural, object.Object))
	if len(schemaErrs) == 0 && v.rules != nil { // rules assume that the types are right
		ruleErrs, _ := v.rules.Validate(context.Background(), nil, v.structural, object.Object, nil, celconfig.RuntimeCELCostBudget)
		errs = append(errs, ruleErrs...)
	}
	for _, err := range errs {
		invalid = append(invalid, describe(err, metadata.Labels))
	}
	return invalid
}

// describe returns a validation error without the value, which may be long, or a URL with a password.
func describe(err *field.Error, labels map[string]string) fieldError {
	path := strings.TrimPrefix(err.Field, "<nil>")
	if bad, isString := err.BadValue.(string); isString && path == "metadata.labels" {
		for key, value := range labels {
			if candidate := "metadata.labels." + key; (key == bad || value == bad) && (path == err.Field || candidate < path) {
				path = candidate
			}
		}
	}
	message := err.Type.String()
	if err.Detail != "" {
		message = inWords(strings.TrimPrefix(err.Detail, err.Field+" in body "))
	}
	if path == "" {
		return fieldError{path, message}
	}
	return fieldErrorf(path, "%s: %.500s", strings.Trim(fmt.Sprintf("%q", path), `"`), message)
}
