package gateway

import (
	"context"

	"pennant.dev/pennant/internal/protocol/wire"
)

// KeyHistory is the history of the hub's public keys.
type KeyHistory interface {
	// Rotations lead, in order, from the first keys to the current ones.
	Rotations() [][]byte
	OnRotation(func())
	// CatchUp reloads the keys now.
	CatchUp(context.Context) error
}

// Rotations implements wire.GatewayServer.
func (g *gateway) Rotations(ctx context.Context, request *wire.RotationsRequest) (*wire.RotationsResponse, error) {
	if _, err := g.authenticate(ctx); err != nil {
		return nil, err
	}
	all := g.Keys.Rotations()
	return &wire.RotationsResponse{Rotations: all[min(max(request.GetAfter(), 0), int64(len(all))):]}, nil
}

// reloadKeysIfNeeded reloads the hub's keys if a new envelope has an unknown signature. The leader
// may sign with a new key before this replica has read it, and the agent must learn of the key no
// later than it gets the envelope.
func (g *gateway) reloadKeysIfNeeded(ctx context.Context, changed []*wire.Bundle) {
	if g.Replicas.Leads() {
		return
	}
	for _, b := range changed {
		if _, err := g.Verifier.Open(b.GetEnvelope()); err != nil {
			if err := g.Keys.CatchUp(ctx); err != nil {
				g.log.Error(err, "cannot read the hub's keys")
			}
			return
		}
	}
}
