package index

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"pennant.dev/pennant/api/v1alpha1"
)

func TestAListThatExpiresIsNeverCutToItsFirstPage(t *testing.T) {
	expired := true
	source := &toolscache.ListWatch{ListWithContextFunc: func(_ context.Context, query metav1.ListOptions) (runtime.Object, error) {
		page := &v1alpha1.BundleList{Items: make([]v1alpha1.Bundle, 1)}
		if query.Continue == "" {
			page.Continue = "second"
		} else if expired {
			return nil, apierrors.NewResourceExpired("the continue token is too old")
		}
		return page, nil
	}}
	// An informer lists through this pager.
	lister := pager.New(toolscache.ToListerWatcherWithContext(InPages(source, Slim)).ListWithContext)
	if list, _, err := lister.List(t.Context(), metav1.ListOptions{}); err == nil {
		t.Errorf("it succeeded with %d of 2 objects", meta.LenList(list))
	}
	expired = false
	if list, _, err := lister.List(t.Context(), metav1.ListOptions{}); err != nil || meta.LenList(list) != 2 {
		t.Errorf("the next attempt gave %v: %v", list, err)
	}
}
