package layers

import (
	"context"
	"regexp"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
)

const refusedLayerIndex = "status.refusedLayer"

var digestPattern = regexp.MustCompile(`sha256:[0-9a-f]{64}`)

// Doubts returns a function that tells whether an agent, through any replica, has
// refused a layer as missing or corrupt. It reads the cache that wakes the planner, so
// it knows of each report that the planner acts on.
func Doubts(ctx context.Context, objects cache.Cache) (func(digest string) bool, error) {
	doubted := func(digest string) bool {
		var refusing v1alpha1.BundleList
		err := objects.List(ctx, &refusing, client.MatchingFields{refusedLayerIndex: digest}, client.Limit(1), client.UnsafeDisableDeepCopy)
		return err != nil || len(refusing.Items) > 0
	}
	return doubted, objects.IndexField(ctx, &v1alpha1.Bundle{}, refusedLayerIndex, refusedLayer)
}

func refusedLayer(object client.Object) []string {
	ready := meta.FindStatusCondition(object.(*v1alpha1.Bundle).Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || (ready.Reason != v1alpha1.ReasonLayerMissing && ready.Reason != v1alpha1.ReasonLayerCorrupt) {
		return nil
	}
	return digestPattern.FindAllString(ready.Message, 1)
}
