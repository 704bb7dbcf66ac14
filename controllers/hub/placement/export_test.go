package placement

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/internal/delivery/commits"
)

// RosterWithoutEvents gives the clusters as passes see them while all events are late.
type RosterWithoutEvents struct{ keeper rosterKeeper }

func (r *RosterWithoutEvents) Read(ctx context.Context, reader client.Reader, pins commits.Alignment) (commits.Clusters, error) {
	latest, _, err := r.keeper.read(ctx, reader, pins)
	return latest.clusters, err
}
