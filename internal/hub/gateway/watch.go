package gateway

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/assignment"
	"pennant.dev/pennant/internal/hub/index"
)

// watch routes changes on the hub to the streams that they concern.
func (g *gateway) watch(ctx context.Context, informers cache.Cache) error {
	return errors.Join(
		index.OnChange(ctx, informers, &v1alpha1.Bundle{}, func(before, after *v1alpha1.Bundle) {
			switch {
			case before == nil || after == nil:
				g.wake(index.Either(before, after).Spec.Cluster)
			case before.Spec.Cluster != after.Spec.Cluster:
				g.wake(before.Spec.Cluster)
				g.wake(after.Spec.Cluster)
			case before.Spec != after.Spec || before.UID != after.UID:
				g.deliveries.wake(after.Spec.Cluster) // A Projection depends only on whether the Bundle exists.
			}
		}),
		index.OnChange(ctx, informers, &v1alpha1.SpokeCluster{}, func(before, after *v1alpha1.SpokeCluster) {
			if before != nil && (after == nil || before.Status.Replica != after.Status.Replica) {
				g.releaseIfElsewhere(ctx, before.Name)
			}
		}),
		assignment.OnClusterChange(ctx, informers, g.wake, g.projections.wakeAll),
		index.OnChange(ctx, informers, &v1alpha1.SpokeIdentity{}, func(before, after *v1alpha1.SpokeIdentity) {
			name := index.Either(before, after).Name
			// Read the cache, which may be newer than the event and admit an agent that has joined since.
			if pinned, err := index.Find[v1alpha1.SpokeIdentity](ctx, g.cache, client.ObjectKey{Name: name}); err == nil {
				g.deliveries.revoke(name, pinned)
				g.projections.revoke(name, pinned)
				g.Tunnels.listeners.revoke(name, pinned)
				if pinned != nil {
					g.enroller.Refusals.DropBeforeJoin(name, pinned.Spec.PublicKey)
				}
			}
		}),
		index.OnChange(ctx, informers, &v1alpha1.Projection{}, func(before, after *v1alpha1.Projection) {
			if before == nil || after == nil || before.UID != after.UID || before.Generation != after.Generation {
				g.projections.wakeAll()
			}
		}),
	)
}

func (g *gateway) wake(cluster string) {
	g.deliveries.wake(cluster)
	g.projections.wake(cluster)
}
