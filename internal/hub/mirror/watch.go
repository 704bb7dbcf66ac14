package mirror

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/assignment"
	"pennant.dev/pennant/internal/hub/index"
)

// watch queues the objects that each change on the hub affects.
func (m *Mirror) watch(ctx context.Context, informers cache.Cache) error {
	return errors.Join(
		m.tallies.watch(ctx, informers),
		index.OnChange(ctx, informers, &v1alpha1.Bundle{}, func(before, after *v1alpha1.Bundle) {
			if after == nil {
				m.queueStatusesOfCluster(ctx, before.Spec.Cluster)
				return
			}
			if before == nil || before.Spec != after.Spec {
				m.bundles.bursts.note(placementOf(after), time.Now())
			}
			m.bundles.queue.addLast(client.ObjectKeyFromObject(after))
		}),
		index.OnChange(ctx, informers, &v1alpha1.SpokeCluster{}, func(before, after *v1alpha1.SpokeCluster) {
			name := index.Either(before, after).Name
			m.clusters.noteMove(before, after)
			m.clusters.queue.add(name)
			m.problems.queueTruncated(before, after)
			if before != nil && (after == nil || before.Status.Replica != after.Status.Replica) && m.Owns(after) {
				m.RefreshDeliveries(ctx, name)
				m.RefreshProjections(ctx, name)
			}
		}),
		index.OnChange(ctx, informers, &v1alpha1.SpokeIdentity{}, func(before, after *v1alpha1.SpokeIdentity) {
			name := index.Either(before, after).Name
			m.clusters.queue.add(name)
		}),
		index.OnChange(ctx, informers, &v1alpha1.Projection{}, func(before, after *v1alpha1.Projection) {
			// A change of another Projection may stall this one, by taking its room.
			if before != nil && after != nil && before.UID == after.UID && before.Generation == after.Generation && stalled(before) == stalled(after) {
				// The list of problems is capped, and another replica may have made room in it.
				if !slices.Equal(before.Status.Problems, after.Status.Problems) {
					m.problems.queue.addLast(client.ObjectKeyFromObject(after))
				}
				return
			}
			m.queueStatuses(index.StatusesOfProjection(ctx, m.cache, client.ObjectKeyFromObject(index.Either(before, after))))
			m.copies.queue.addLast(m.copies.store.OfProjection(index.Either(before, after).Name)...)
		}),
		assignment.OnClusterChange(ctx, informers, func(cluster string) { m.queueStatusesOfCluster(ctx, cluster) }, func() { m.queueAllStatuses(ctx) }),
		index.OnChange(ctx, informers, &v1alpha1.ProjectedStatus{}, func(before, after *v1alpha1.ProjectedStatus) {
			key := statusKeyOf(index.Either(before, after))
			m.statuses.queue.addLast(key)
			if retained(after) && !retained(before) {
				m.statuses.overflow.add(projectionOnCluster{key.projection(), key.Cluster})
			}
		}),
	)
}

// RefreshCluster queues a SpokeCluster.
func (m *Mirror) RefreshCluster(cluster string) { m.clusters.queue.add(cluster) }

// RefreshDeliveries queues a SpokeCluster, and at low priority its Bundles.
func (m *Mirror) RefreshDeliveries(ctx context.Context, cluster string) {
	m.clusters.queue.add(cluster)
	bundles, err := index.BundlesOfCluster(ctx, m.cache, cluster)
	m.logCacheError(err)
	for i := range bundles {
		m.bundles.queue.addLast(client.ObjectKeyFromObject(&bundles[i]))
	}
}

// RefreshProjections queues everything that is written from a cluster's Project stream.
func (m *Mirror) RefreshProjections(ctx context.Context, cluster string) {
	m.queueStatusesOfCluster(ctx, cluster)
	m.clusters.queueIfTruncationChanged(ctx, cluster)
	m.problems.queueAllFor(ctx, cluster)
}

func (m *Mirror) queueStatusesOfCluster(ctx context.Context, cluster string) {
	m.queueStatuses(index.StatusesOfCluster(ctx, m.cache, cluster))
	m.copies.queue.addLast(m.copies.store.OfCluster(cluster)...)
	m.tallies.queueFor(cluster)
}

func (m *Mirror) queueAllStatuses(ctx context.Context) {
	var all v1alpha1.ProjectedStatusList
	err := m.cache.List(ctx, &all, client.UnsafeDisableDeepCopy)
	m.queueStatuses(all.Items, err)
	m.copies.queue.addLast(m.copies.store.All()...)
	m.tallies.resync()
}

func (m *Mirror) queueStatuses(statuses []v1alpha1.ProjectedStatus, err error) {
	m.logCacheError(err)
	for i := range statuses {
		m.statuses.queue.addLast(statusKeyOf(&statuses[i]))
	}
}

// RefreshAll queues everything that a Mirror writes.
func (m *Mirror) RefreshAll(ctx context.Context) error {
	var clusters v1alpha1.SpokeClusterList
	var bundles v1alpha1.BundleList
	if err := errors.Join(m.cache.List(ctx, &clusters, client.UnsafeDisableDeepCopy), m.cache.List(ctx, &bundles, client.UnsafeDisableDeepCopy)); err != nil {
		return err
	}
	names := sets.New[string]()
	for i := range clusters.Items {
		names.Insert(clusters.Items[i].Name)
	}
	for i := range bundles.Items { // a detached cluster has only these
		names.Insert(bundles.Items[i].Spec.Cluster)
	}
	for name := range names {
		m.RefreshDeliveries(ctx, name)
	}
	m.queueAllStatuses(ctx)
	m.problems.queueAll(ctx)
	return nil
}

func stalled(projection *v1alpha1.Projection) bool {
	return meta.IsStatusConditionTrue(projection.Status.Conditions, v1alpha1.ConditionStalled)
}
