package decode_test

import (
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/decode"
)

func TestADynamicClientDecodesAsClientGoDoes(t *testing.T) {
	type result struct {
		Response, Watched runtime.Object
		Event             string
		Failed            [2]bool
	}
	decodeWith := func(config *rest.Config, data string) result {
		decoder, err := runtime.NewClientNegotiator(config.NegotiatedSerializer, v1alpha1.GroupVersion).Decoder(runtime.ContentTypeJSON, nil)
		check(t, err)
		response, _, responseErr := decoder.Decode([]byte(data), nil, &unstructured.Unstructured{})
		kind, watched, watchErr := newWatch(t, config.NegotiatedSerializer, strings.NewReader(event(data))).Decode()
		return result{response, watched, string(kind), [2]bool{responseErr != nil, watchErr != nil}}
	}
	for _, data := range []string{
		placement("web", `"spec":{"whole":9007199254740993,"part":0.5,"none":null,"items":[{}],"text":"}\"\u00e9"}`),
		placement("web", `"items":[]`),
		placement("web", `"spec":{"a":tru}`),
		`{"apiVersion":"v1","kind":"Status","metadata":{},"status":"Failure","code":410}`,
		`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"resourceVersion":"7"}}`,
		`{"apiVersion":"v1","metadata":{"name":"no-kind"}}`,
		`{"kind":"ConfigMap","metadata":{"name":"no-version"}}`,
	} {
		got, want := decodeWith(decode.DynamicConfig(&rest.Config{}), data), decodeWith(dynamic.ConfigFor(&rest.Config{}), data)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v, want %+v", data, got, want)
		}
	}
}
