// Package index reads and watches the hub's cache, and defines its indexes. The objects that it
// returns are the cache's own: copy one before changing it.
package index

import (
	"cmp"
	"context"
	"errors"
	"slices"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/delivery/selection"
)

const (
	byCluster    = "cluster"
	byDependency = "dependency"
	byPlacement  = "placement"
	byProjection = "projection"
	byClusterUID = "clusterUID"
	byPublicKey  = "publicKey"
)

// Register adds the indexes. Call it before the cache starts.
func Register(ctx context.Context, cache client.FieldIndexer) error {
	return errors.Join(
		add(ctx, cache, &v1alpha1.Bundle{}, byCluster, func(b *v1alpha1.Bundle) string { return b.Spec.Cluster }),
		add(ctx, cache, &v1alpha1.Bundle{}, byPlacement, func(b *v1alpha1.Bundle) string { return b.Spec.Placement }),
		cache.IndexField(ctx, &v1alpha1.Bundle{}, byDependency, func(b client.Object) []string { return rollout.DependenciesOf(b.(*v1alpha1.Bundle)) }),
		add(ctx, cache, &v1alpha1.Release{}, byPlacement, func(r *v1alpha1.Release) string { return r.Spec.Placement }),
		add(ctx, cache, &v1alpha1.ProjectedStatus{}, byCluster, func(s *v1alpha1.ProjectedStatus) string { return s.Spec.Cluster }),
		add(ctx, cache, &v1alpha1.ProjectedStatus{}, byProjection, func(s *v1alpha1.ProjectedStatus) string { return s.Labels[v1alpha1.LabelProjection] }),
		add(ctx, cache, &v1alpha1.SpokeIdentity{}, byClusterUID, func(i *v1alpha1.SpokeIdentity) string { return i.Spec.ClusterUID }),
		add(ctx, cache, &v1alpha1.SpokeIdentity{}, byPublicKey, func(i *v1alpha1.SpokeIdentity) string { return i.Spec.PublicKey }),
	)
}

func add[T client.Object](ctx context.Context, cache client.FieldIndexer, kind T, name string, value func(T) string) error {
	return cache.IndexField(ctx, kind, name, func(object client.Object) []string { return []string{value(object.(T))} })
}

// BundlesOfCluster lists a cluster's Bundles in every namespace.
func BundlesOfCluster(ctx context.Context, cache client.Reader, cluster string) ([]v1alpha1.Bundle, error) {
	var list v1alpha1.BundleList
	err := cache.List(ctx, &list, client.MatchingFields{byCluster: cluster}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// BundlesIn is BundlesOfCluster for the indexer of the cache's informer. It copies nothing.
func BundlesIn(indexer toolscache.Indexer, cluster string) ([]*v1alpha1.Bundle, error) {
	// These are controller-runtime's names for a field's index, and for its key across namespaces.
	found, err := indexer.ByIndex("field:"+byCluster, "__all_namespaces/"+cluster)
	bundles := make([]*v1alpha1.Bundle, len(found))
	for i, b := range found {
		bundles[i] = b.(*v1alpha1.Bundle)
	}
	return bundles, err
}

// IdentitiesWith lists the SpokeIdentities that have the cluster UID, and then those that have the key.
func IdentitiesWith(ctx context.Context, cache client.Reader, clusterUID, publicKey string) ([]v1alpha1.SpokeIdentity, error) {
	var sameUID, sameKey v1alpha1.SpokeIdentityList
	err := errors.Join(
		cache.List(ctx, &sameUID, client.MatchingFields{byClusterUID: clusterUID}, client.UnsafeDisableDeepCopy),
		cache.List(ctx, &sameKey, client.MatchingFields{byPublicKey: publicKey}, client.UnsafeDisableDeepCopy),
	)
	return slices.Concat(sameUID.Items, sameKey.Items), err
}

// BundlesOfPlacement lists a Placement's Bundles, also once it is gone.
func BundlesOfPlacement(ctx context.Context, cache client.Reader, placement client.ObjectKey) ([]v1alpha1.Bundle, error) {
	var list v1alpha1.BundleList
	err := cache.List(ctx, &list, client.InNamespace(placement.Namespace), client.MatchingFields{byPlacement: placement.Name}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// BundlesDependingOn lists the withdrawals of the Placements that depended on one.
func BundlesDependingOn(ctx context.Context, cache client.Reader, placement client.ObjectKey) ([]v1alpha1.Bundle, error) {
	var list v1alpha1.BundleList
	err := cache.List(ctx, &list, client.InNamespace(placement.Namespace), client.MatchingFields{byDependency: placement.Name}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// ReleasesOfPlacement lists a Placement's Releases, oldest first. They may be as Slim leaves them.
func ReleasesOfPlacement(ctx context.Context, cache client.Reader, placement client.ObjectKey) ([]v1alpha1.Release, error) {
	var list v1alpha1.ReleaseList
	err := cache.List(ctx, &list, client.InNamespace(placement.Namespace), client.MatchingFields{byPlacement: placement.Name}, client.UnsafeDisableDeepCopy)
	slices.SortFunc(list.Items, func(a, b v1alpha1.Release) int { return cmp.Compare(a.Spec.Number, b.Spec.Number) })
	return list.Items, err
}

// StatusesOfCluster lists a cluster's ProjectedStatuses in every namespace.
func StatusesOfCluster(ctx context.Context, cache client.Reader, cluster string) ([]v1alpha1.ProjectedStatus, error) {
	var list v1alpha1.ProjectedStatusList
	err := cache.List(ctx, &list, client.MatchingFields{byCluster: cluster}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// StatusesOfProjection lists a Projection's ProjectedStatuses.
func StatusesOfProjection(ctx context.Context, cache client.Reader, projection client.ObjectKey) ([]v1alpha1.ProjectedStatus, error) {
	var list v1alpha1.ProjectedStatusList
	err := cache.List(ctx, &list, client.InNamespace(projection.Namespace), client.MatchingFields{byProjection: projection.Name}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// ClusterSets returns all the sets.
func ClusterSets(ctx context.Context, cache client.Reader) (selection.Sets, error) {
	var list v1alpha1.ClusterSetList
	err := cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	return selection.SetsOf(list.Items), err
}
