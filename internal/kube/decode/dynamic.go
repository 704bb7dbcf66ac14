package decode

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// DynamicConfig is dynamic.ConfigFor, for a client whose lists and watches no object can fail.
func DynamicConfig(config *rest.Config) *rest.Config {
	config = dynamic.ConfigFor(config)
	config.NegotiatedSerializer = Serializer(withDirectDecoding(config.NegotiatedSerializer), unstructuredscheme.NewUnstructuredCreator())
	return config
}

// NewDynamic is dynamic.NewForConfig with a DynamicConfig.
func NewDynamic(config *rest.Config) (*dynamic.DynamicClient, error) {
	config = DynamicConfig(config)
	config.GroupVersion = nil
	server, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return dynamic.New(server), nil
}
