package gateway

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"pennant.dev/pennant/internal/hub/assignment"
	"pennant.dev/pennant/internal/hub/mirror"
	"pennant.dev/pennant/internal/protocol/wire"
)

// Project implements wire.GatewayServer.
func (g *gateway) Project(stream grpc.BidiStreamingServer[wire.ProjectionReport, wire.ProjectionSet]) error {
	session, changed := &mirror.ProjectionSession{}, newWakeup()
	ctx, cluster, detach, err := connect(stream.Context(), g, g.projections, session, changed)
	if err != nil {
		return err
	}
	defer detach()

	var sent *wire.ProjectionSet
	assigned := func() (*wire.ProjectionSet, error) {
		set, err := assignment.All(ctx, g.cache, cluster)
		if err != nil {
			return nil, g.unavailable(err)
		}
		g.mirror.Assign(ctx, cluster, session, set)
		if sent != nil && proto.Equal(sent, set) {
			return nil, nil
		}
		sent = set
		return set, nil
	}
	return exchange(ctx, stream, changed, assigned, func(report *wire.ProjectionReport) error {
		if err := g.mirror.RecordProjection(ctx, cluster, session, report); err != nil {
			return status.Errorf(codes.InvalidArgument, "the report on Projection %s: %v", report.GetName(), err)
		}
		return nil
	})
}
