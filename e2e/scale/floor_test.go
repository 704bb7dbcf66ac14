package scale

import (
	"context"
	"encoding/json"
	"fmt"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
)

const (
	floorWorkers = 16
	floorPath    = "/apis/example.com/v1/namespaces/default/blobs"
)

// floor writes as cheaply as the hub's API server allows: as an administrator, by merge patch, to custom resources
// that have no schema and no watcher, without decoding the answers.
type floor struct {
	*fleet
	server rest.Interface
	sample v1alpha1.Bundle
}

type blob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              v1alpha1.BundleSpec   `json:"spec"`
	Status            v1alpha1.BundleStatus `json:"status"`
}

// newFloor makes an object for each cluster, with the labels, spec and status of a Bundle.
func newFloor(f *fleet) *floor {
	clients, err := kubernetes.NewForConfig(f.config)
	check(f.t, err)
	made := &floor{fleet: f, server: clients.RESTClient()}
	check(f.t, json.Unmarshal(f.bundleOf(appName(0)), &made.sample))
	if f.stored("example.com/blobs", etcdRange{CountOnly: true}).Count == len(f.agents) {
		return made
	}
	check(f.t, client.IgnoreAlreadyExists(f.api.Create(f.t.Context(), &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "blobs.example.com"},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "example.com", Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Blob", Plural: "blobs"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{Name: "v1", Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{
				OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
			}}},
		},
	})))
	f.await("the floor's CRD", func(ctx context.Context) error { return made.server.Get().AbsPath(floorPath).Do(ctx).Error() })
	made.forEach(func(name string) *rest.Request {
		body, _ := json.Marshal(blob{
			TypeMeta: metav1.TypeMeta{APIVersion: "example.com/v1", Kind: "Blob"}, ObjectMeta: metav1.ObjectMeta{Name: name, Labels: made.sample.Labels},
			Spec: made.sample.Spec, Status: made.sample.Status,
		})
		return made.server.Post().AbsPath(floorPath).SetHeader("Content-Type", "application/json").Body(body)
	})
	return made
}

// write gives each object a new envelope.
func (f *floor) write() {
	patch := fmt.Appendf(nil, `{"spec":{"envelope":%q}}`, f.fresh()+f.sample.Spec.Envelope)
	f.forEach(func(name string) *rest.Request {
		return f.server.Patch(types.MergePatchType).AbsPath(floorPath, name).Body(patch)
	})
}

func (f *floor) forEach(request func(name string) *rest.Request) {
	var group errgroup.Group
	group.SetLimit(floorWorkers)
	for i := range f.agents {
		group.Go(func() error {
			return client.IgnoreAlreadyExists(request(fmt.Sprint("blob-", i)).Do(f.t.Context()).Error())
		})
	}
	check(f.t, group.Wait())
}
