package assignment

import (
	"context"
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/index"
)

// OnClusterChange calls back when a Projection may select or be granted other clusters: one
// for a change that affects one cluster, and all otherwise. It does not watch Projections or Bundles.
func OnClusterChange(ctx context.Context, informers cache.Cache, one func(cluster string), all func()) error {
	return errors.Join(
		index.OnChange(ctx, informers, &v1alpha1.SpokeCluster{}, func(before, after *v1alpha1.SpokeCluster) {
			if before == nil || after == nil || ClusterChanged(before, after) {
				one(index.Either(before, after).Name)
			}
		}),
		index.OnChange(ctx, informers, &v1alpha1.ClusterSet{}, func(before, after *v1alpha1.ClusterSet) {
			if before == nil || after == nil || edited(before, after) {
				all()
			}
		}),
		// Edits by hand start to count when their object's Fleet is deleted.
		index.OnChange(ctx, informers, &v1alpha1.Fleet{}, func(before, after *v1alpha1.Fleet) {
			if index.Either(before, after).Namespace == v1alpha1.FleetNamespace && (before == nil || after == nil || before.UID != after.UID) {
				all()
			}
		}),
	)
}

// ClusterChanged reports whether an update changes anything that selections, grants or summaries read of a cluster.
func ClusterChanged(before, after *v1alpha1.SpokeCluster) bool {
	return edited(before, after) || !maps.Equal(before.Labels, after.Labels) || !equality.Semantic.DeepEqual(before.Status.Properties, after.Status.Properties)
}

// edited includes the annotations, as package gitowned reads them.
func edited(before, after client.Object) bool {
	return before.GetUID() != after.GetUID() || before.GetGeneration() != after.GetGeneration() || !maps.Equal(before.GetAnnotations(), after.GetAnnotations())
}
