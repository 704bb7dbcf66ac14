package gateway

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/hub/mirror"
	"pennant.dev/pennant/internal/protocol/wire"
)

// Deliver is an agent's main stream. It sends all of the cluster's envelopes, then each change, and
// passes the agent's reports to the mirror.
func (g *gateway) Deliver(stream grpc.BidiStreamingServer[wire.AgentReport, wire.DesiredState]) error {
	if err := stream.SetHeader(metadata.Pairs(wire.ProtocolHeader, wire.Spoken.String())); err != nil {
		return err
	}
	session, changed := &mirror.DeliverySession{}, newWakeup()
	ctx, cluster, detach, err := connect(stream.Context(), g, g.deliveries, session, changed)
	if err != nil {
		return err
	}
	defer g.releaseIfElsewhere(context.WithoutCancel(ctx), cluster)
	defer detach()
	g.log.V(1).Info("agent connected", "cluster", cluster)
	g.projections.expect(cluster)
	g.enroller.Refusals.DropProtocol(cluster)
	g.mirror.Claim(cluster)

	sender := &stateSender{gateway: g, cluster: cluster, session: session}
	sender.partial = len(metadata.ValueFromIncomingContext(ctx, wire.PartialStatesHeader)) > 0
	return exchange(ctx, stream, changed, func() (*wire.DesiredState, error) { return sender.next(ctx) }, func(report *wire.AgentReport) error {
		g.mirror.RecordDelivery(cluster, session, report)
		return nil
	})
}

// restPerBundle spaces a stream's messages. Each is worked out from all of the cluster's Bundles, so a commit to all its
// Placements would otherwise cost their square.
const restPerBundle = 200 * time.Microsecond

// stateSender works out the messages of one Deliver stream.
type stateSender struct {
	*gateway
	cluster string
	session *mirror.DeliverySession
	// partial is true if the agent understands partial states.
	partial bool

	started       bool
	keyGeneration int64
	restEnds      time.Time
}

// next returns the message to send, or nil if there is none until the next change. A message always brings the agent
// to one moment of the cache, so that it never learns of a change before one that was written earlier.
func (s *stateSender) next(ctx context.Context) (*wire.DesiredState, error) {
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-time.After(time.Until(s.restEnds)):
	}
	s.Bundles.Hold(s.cluster)
	bundles, err := s.bundlesOf(ctx, s.cluster)
	if err != nil {
		return nil, s.unavailable(err)
	}
	s.restEnds = time.Now().Add(time.Duration(len(bundles)) * restPerBundle)
	for i := range bundles {
		if bundles[i], err = s.Bundles.Whole(ctx, bundles[i]); err != nil {
			return nil, s.unavailable(err)
		} else if bundles[i] == nil {
			return nil, nil
		}
	}
	state := s.mirror.Offer(s.session, bundles, s.started)
	s.reloadKeysIfNeeded(ctx, state.GetBundles())
	keyGeneration := int64(len(s.Keys.Rotations())) // read last, so that it covers every signature
	if s.started && len(state.GetBundles())+len(state.GetAbsent()) == 0 && keyGeneration == s.keyGeneration {
		return nil, nil
	}
	state.KeyGeneration = keyGeneration
	// Naming the absent Bundles can make a partial state larger than a full one.
	if s.started && (!s.partial || proto.Size(state) > wire.MaxDesiredBytes) {
		state = s.mirror.Offer(s.session, bundles, false)
		state.KeyGeneration = keyGeneration
	}
	s.started, s.keyGeneration = true, keyGeneration
	return state, nil
}

// bundlesOf lists a cluster's Bundles, which may be stubs. A cluster without a SpokeCluster gets none.
func (g *gateway) bundlesOf(ctx context.Context, cluster string) ([]*v1alpha1.Bundle, error) {
	if spoke, err := index.Find[v1alpha1.SpokeCluster](ctx, g.cache, client.ObjectKey{Name: cluster}); spoke == nil || err != nil {
		return nil, err
	}
	bundles, err := g.Bundles.OfCluster(cluster)
	// A copy under another name must not offer a second envelope for one Placement.
	return slices.DeleteFunc(bundles, func(b *v1alpha1.Bundle) bool { return b.Name != v1alpha1.BundleName(b.Spec.Placement, cluster) }), err
}

// releaseIfElsewhere stops keeping the whole Bundles of a cluster that is neither connected to this replica nor names it.
func (g *gateway) releaseIfElsewhere(ctx context.Context, name string) {
	cluster, _ := index.Find[v1alpha1.SpokeCluster](ctx, g.cache, client.ObjectKey{Name: name})
	if !g.deliveries.Holds(name) && (cluster == nil || cluster.Status.Replica != g.Replicas.Name()) {
		g.Bundles.Release(name)
	}
}
