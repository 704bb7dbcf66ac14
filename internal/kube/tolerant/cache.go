// Package tolerant makes controller-runtime's caches and clients read objects as package decode does. Use it for
// any kind that a CRD defines. controller-runtime always puts its own serializer in a rest.Config, so that of package
// decode cannot simply be passed in.
package tolerant

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"pennant.dev/pennant/internal/kube/decode"
)

// NewCache is cache.New. The options must have Scheme, Mapper and HTTPClient, as those from a manager do. They may
// name one namespace, and no selector.
func NewCache(config *rest.Config, options cache.Options) (cache.Cache, error) {
	if len(options.DefaultNamespaces) > 1 || len(options.ByObject) > 0 || options.DefaultLabelSelector != nil || options.DefaultFieldSelector != nil {
		return nil, errors.New("a tolerant cache takes at most one namespace, and no selector")
	}
	newInformer := options.NewInformer
	if newInformer == nil {
		newInformer = toolscache.NewSharedIndexInformer
	}
	options.NewInformer = func(source toolscache.ListerWatcher, object runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		// The API server decodes metadata and the core group into the same Go types, so those need no care.
		if kinds, _, err := options.Scheme.ObjectKinds(object); err == nil && kinds[0].Group != "" && kinds[0].Group != metav1.GroupName {
			source = ListWatch(config, options, kinds[0])
		}
		return newInformer(source, object, resync, indexers)
	}
	return cache.New(config, options)
}

// ListWatch returns the source from which a cache with these options reads a kind.
func ListWatch(config *rest.Config, options cache.Options, kind schema.GroupVersionKind) *toolscache.ListWatch {
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion, config.ContentType = "/apis", new(kind.GroupVersion()), runtime.ContentTypeJSON
	config.NegotiatedSerializer = decode.Serializer(serializer.NewCodecFactory(options.Scheme).WithoutConversion(), options.Scheme)
	connect := sync.OnceValues(func() (*rest.RESTClient, error) { return rest.RESTClientForConfigAndClient(config, options.HTTPClient) })
	newRequest := func(query metav1.ListOptions) (*rest.Request, error) {
		server, err := connect()
		if err != nil {
			return nil, err
		}
		mapping, err := options.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return nil, err
		}
		request := server.Get().Resource(mapping.Resource.Resource).SpecificallyVersionedParams(&query, metav1.ParameterCodec, metav1.SchemeGroupVersion)
		for namespace := range options.DefaultNamespaces {
			request.NamespaceIfScoped(namespace, mapping.Scope.Name() == meta.RESTScopeNameNamespace)
		}
		return request, nil
	}
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, query metav1.ListOptions) (runtime.Object, error) {
			request, err := newRequest(query)
			if err != nil {
				return nil, err
			}
			list, err := options.Scheme.New(kind.GroupVersion().WithKind(kind.Kind + "List"))
			if err != nil {
				return nil, err
			}
			return list, request.Do(ctx).Into(list)
		},
		WatchFuncWithContext: func(ctx context.Context, query metav1.ListOptions) (watch.Interface, error) {
			query.Watch = true
			request, err := newRequest(query)
			if err != nil {
				return nil, err
			}
			return request.Watch(ctx)
		},
	}
}
