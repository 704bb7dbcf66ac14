package decode

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// withDirectDecoding speeds up the JSON serializers of a dynamic client. They scan an object six times to find its
// kind, validate it and decode it.
func withDirectDecoding(standard runtime.NegotiatedSerializer) runtime.NegotiatedSerializer {
	mediaTypes := slices.Clone(standard.SupportedMediaTypes())
	for i := range mediaTypes {
		if info := &mediaTypes[i]; info.MediaType == runtime.ContentTypeJSON {
			info.Serializer = direct{info.Serializer}
		}
	}
	return negotiated{standard, mediaTypes}
}

// direct decodes objects with a name. It leaves the rest, such as a Status, and all errors, to the
// standard serializer.
type direct struct{ runtime.Serializer }

func (d direct) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	target, untyped := into.(*unstructured.Unstructured)
	if into == nil {
		target, untyped = &unstructured.Unstructured{}, true
	}
	if untyped {
		var object unstructured.Unstructured
		if kjson.Unmarshal(data, &object.Object) == nil && object.GetName() != "" {
			if kind := object.GroupVersionKind(); kind.Kind != "" && kind.Version != "" {
				*target = object
				return target, &kind, nil
			}
		}
	}
	return d.Serializer.Decode(data, defaults, into)
}
