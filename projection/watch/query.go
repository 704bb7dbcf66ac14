package watch

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/wire"
)

// query is everything that decides a feed's content. Equal queries share a feed.
type query struct {
	gvk           schema.GroupVersionKind
	namespace     string
	name          string
	selector      string
	deliveredOnly bool
}

func newQuery(spec *wire.Projection, resource *wire.Resource, gvk schema.GroupVersionKind) query {
	q := query{gvk: gvk, namespace: resource.GetNamespace(), name: resource.GetName(), selector: resource.GetSelector()}
	if spec.GetPlacement() != "" {
		delivered := labels.Set{
			v1alpha1.LabelPlacement:          spec.GetPlacement(),
			v1alpha1.LabelPlacementNamespace: spec.GetNamespace(),
		}
		q.selector = strings.TrimSuffix(delivered.String()+","+q.selector, ",")
		q.deliveredOnly = true
	}
	return q
}

func (q query) listOptions() metav1.ListOptions {
	options := metav1.ListOptions{LabelSelector: q.selector}
	if q.name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", q.name).String()
	}
	return options
}

// metadataOnly is true of built-in kinds that have data and no status. A
// Secret's data is thus never even requested.
func (q query) metadataOnly() bool {
	return q.gvk.Group == "" && (q.gvk.Kind == "Secret" || q.gvk.Kind == "ConfigMap")
}
