package watch

import (
	"cmp"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/health"
	"pennant.dev/pennant/internal/text"
	"pennant.dev/pennant/internal/wire"
)

// maxRevisionBytes is ProjectedStatus's limit. Anyone may edit the annotation.
const maxRevisionBytes = 512

// pathOf identifies an object within its kind, and sorts as the API server lists.
func pathOf(object *unstructured.Unstructured) string {
	return object.GetNamespace() + "/" + object.GetName()
}

// stateOf reduces an object to all that is kept of it, which is never changed
// afterwards. It returns nil for an object that the query does not want.
func (q query) stateOf(object *unstructured.Unstructured) *wire.ObjectState {
	revision, delivered := deliveredRevision(object)
	if q.deliveredOnly && !delivered {
		return nil
	}
	verdict := health.Judge(object)
	status, _ := object.Object["status"].(map[string]any)
	encoded, truncated := encodeStatus(status, wire.MaxStatusBytes)
	return &wire.ObjectState{
		Object: &wire.ObjectRef{
			ApiVersion: q.gvk.GroupVersion().String(),
			Kind:       q.gvk.Kind,
			Namespace:  object.GetNamespace(),
			Name:       object.GetName(),
		},
		Uid:             string(object.GetUID()),
		Health:          string(verdict.Health),
		Message:         verdict.Message,
		Revision:        text.Line(revision, maxRevisionBytes),
		Status:          encoded,
		StatusTruncated: truncated,
	}
}

// fromMetadata copies only what stateOf reads. Annotations are left behind, as
// kubectl keeps a Secret's values in one.
func (q query) fromMetadata(m *metav1.PartialObjectMetadata) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(q.gvk)
	object.SetNamespace(m.Namespace)
	object.SetName(m.Name)
	object.SetUID(m.UID)
	object.SetResourceVersion(m.ResourceVersion)
	object.SetDeletionTimestamp(m.DeletionTimestamp)
	object.SetLabels(m.Labels)
	object.SetOwnerReferences(m.OwnerReferences)
	if revision, found := m.Annotations[v1alpha1.AnnotationRevision]; found {
		object.SetAnnotations(map[string]string{v1alpha1.AnnotationRevision: revision})
	}
	return object
}

// deliveredRevision tells an object that the agent applied from one to which a
// controller copied its owner's labels and annotations, as to a ReplicaSet.
func deliveredRevision(object *unstructured.Unstructured) (revision string, delivered bool) {
	labels := object.GetLabels()
	if labels[v1alpha1.LabelPlacement] == "" || labels[v1alpha1.LabelPlacementNamespace] == "" || metav1.GetControllerOfNoCopy(object) != nil {
		return "", false
	}
	revision, delivered = object.GetAnnotations()[v1alpha1.AnnotationRevision]
	return revision, delivered
}

// encodeStatus returns status as JSON of at most limit bytes, leaving out its
// largest fields as need be. Equal input gives equal bytes.
func encodeStatus(status map[string]any, limit int) (encoded []byte, truncated bool) {
	if len(status) == 0 {
		return nil, false
	}
	if encoded = encode(status); len(encoded) <= limit {
		return encoded, false
	}

	type field struct {
		name string
		size int
	}
	fields := make([]field, 0, len(status))
	for name, value := range status {
		fields = append(fields, field{name, len(encode(name)) + len(":") + len(encode(value)) + len(",")})
	}
	slices.SortFunc(fields, func(a, b field) int { return cmp.Or(a.size-b.size, cmp.Compare(a.name, b.name)) })

	kept, size := map[string]any{}, len("{}")-len(",")
	for _, f := range fields {
		if size += f.size; size > limit {
			break
		}
		kept[f.name] = status[f.name]
	}
	return encode(kept), true
}

// encode cannot fail on a value that was decoded from JSON.
func encode(value any) []byte {
	encoded, _ := json.Marshal(value)
	return encoded
}
