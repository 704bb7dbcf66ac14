package index

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
)

// InPages has an informer list in pages, and transforms each page's objects in place before the next is read. It
// matters on an API server that cannot stream a list, which would otherwise send all objects in one answer.
func InPages(source toolscache.ListerWatcher, transform toolscache.TransformFunc) toolscache.ListerWatcher {
	inner := toolscache.ToListerWatcherWithContext(source)
	return &toolscache.ListWatch{
		WatchFuncWithContext: inner.WatchWithContext,
		ListWithContextFunc: func(ctx context.Context, query metav1.ListOptions) (runtime.Object, error) {
			// The newest state is at least as new as any version that an informer asks for.
			query.ResourceVersion, query.Limit = "", pageSize
			page, err := inner.ListWithContext(ctx, query)
			if apierrors.IsResourceExpired(err) {
				// On that error client-go asks once more, for everything, and would take the first page for the whole list.
				return nil, errListExpired
			}
			if err != nil {
				return nil, err
			}
			return page, meta.EachListItem(page, func(object runtime.Object) error {
				_, err := transform(object)
				return err
			})
		},
	}
}

const pageSize = 2000

var errListExpired = errors.New("the list expired before its last page was read")
