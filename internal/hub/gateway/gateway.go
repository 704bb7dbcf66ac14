// Package gateway is the hub's side of the agents' connections. It authenticates each
// agent, sends it its own bundles, layers and Projections, and carries its tunnel.
// It passes joins to package enrolment, and reports to package mirror. It never plans
// or signs. Every replica runs a gateway.
package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/internal/base/lru"
	"pennant.dev/pennant/internal/hub/bundlecache"
	"pennant.dev/pennant/internal/hub/enrolment"
	"pennant.dev/pennant/internal/hub/leader"
	"pennant.dev/pennant/internal/hub/mirror"
	"pennant.dev/pennant/internal/hub/replicas"
	"pennant.dev/pennant/internal/kube/tolerant"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/protocol/tunnel"
	"pennant.dev/pennant/internal/protocol/wire"
)

// Layers is the bundle store, read-only.
type Layers interface {
	Get(digest string) ([]byte, error)
}

// Options configure the gateway.
type Options struct {
	// Address is the host:port to listen on.
	Address string
	TLS     *tls.Config
	Keys    KeyHistory
	// Verifier checks the envelope that names a layer, before the layer is served.
	Verifier *bundle.Verifier
	Layers   Layers
	// OfflineAfter is how long a cluster may be silent before its status is Unknown.
	OfflineAfter time.Duration
	// Tunnels is where the gateway offers the agents' tunnels.
	Tunnels  *Tunnels
	Replicas *replicas.Set
	// Bundles has configured the manager's cache.
	Bundles *bundlecache.Cache
	Metrics prometheus.Registerer
	// OnListening is called once agents can connect.
	OnListening func()
}

// maxStreams bounds the calls in flight on one agent's connection: 32 of its own, and its tunnel's.
const maxStreams = 32 + tunnel.MaxStreams

type gateway struct {
	wire.UnimplementedGatewayServer
	Options

	// Reads from cache never wait. Reads from client wait until the cache has client's own writes.
	cache  client.Reader
	client client.Client
	log    logr.Logger

	deliveries  *presence[mirror.DeliverySession]
	projections *presence[mirror.ProjectionSession]
	enroller    *enrolment.Enroller
	// unauthenticated limits the API requests that callers without an identity can cause.
	unauthenticated *rate.Limiter
	mirror          *mirror.Mirror
	verified        *lru.Cache[bundleVersion, signedLayers]
	verifying       singleflight.Group
}

// Setup adds the gateway to a manager whose cache has package index's indexes.
func Setup(ctx context.Context, mgr ctrl.Manager, options Options) error {
	live, err := tolerant.NewClient(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return err
	}
	g := &gateway{
		Options:  options,
		cache:    mgr.GetCache(),
		verified: lru.New[bundleVersion, signedLayers](maxVerifiedBytes),
		client:   mgr.GetClient(),
		log:      mgr.GetLogger().WithName("gateway"),

		unauthenticated: rate.NewLimiter(50, 200),
	}
	g.deliveries = newPresence[mirror.DeliverySession](options.OfflineAfter, func(cluster string) { g.mirror.RefreshDeliveries(ctx, cluster) })
	g.projections = newPresence[mirror.ProjectionSession](options.OfflineAfter, func(cluster string) { g.mirror.RefreshProjections(ctx, cluster) })
	refusals := enrolment.NewRefusals(func(cluster string) { g.mirror.RefreshCluster(cluster) })
	g.enroller = &enrolment.Enroller{Client: g.client, Live: live, Replicas: options.Replicas, Refusals: refusals, Log: g.log}
	g.mirror, err = mirror.New(ctx, mgr, mirror.Options{
		Live: live, Replicas: options.Replicas, Bundles: options.Bundles, Deliveries: g.deliveries, Projections: g.projections, OnClaimLost: g.onClaimLost,
		Refusals: refusals, Metrics: options.Metrics, Log: g.log,
	})
	if err != nil {
		return err
	}
	agents := prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "pennant_gateway_agents", Help: "Agents that are connected to this replica."},
		func() float64 { return float64(len(g.deliveries.all())) })
	if err := options.Metrics.Register(agents); err != nil {
		return err
	}
	options.Keys.OnRotation(g.deliveries.wakeAll)
	if err := g.watch(ctx, mgr.GetCache()); err != nil {
		return err
	}
	return mgr.Add(g)
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*gateway) NeedLeaderElection() bool { return false }

// Start serves agents until ctx ends.
func (g *gateway) Start(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-g.Replicas.Joined(): // Without a Lease, the leader would clear this replica's claims.
	}
	listener, err := net.Listen("tcp", g.Address)
	if err != nil {
		return fmt.Errorf("the gateway cannot listen: %w", err)
	}
	server := grpc.NewServer(
		grpc.Creds(endingTurns{credentials.NewTLS(g.TLS)}),
		grpc.ConnectionTimeout(15*time.Second),
		grpc.MaxRecvMsgSize(wire.MaxReportBytes),
		grpc.ReadBufferSize(0), // TLS has one already, and each agent would hold 32 KiB more
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		// Close a dead connection after OfflineAfter, when its cluster is due to be marked offline.
		grpc.KeepaliveParams(keepalive.ServerParameters{
			Time: g.OfflineAfter / 3, Timeout: g.OfflineAfter * 2 / 3, MaxConnectionIdle: time.Minute,
		}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: wire.KeepaliveInterval / 3, PermitWithoutStream: true}),
	)
	wire.RegisterGatewayServer(server, g)
	wire.RegisterTunnelServer(server, tunnelServer{gateway: g})
	g.log.Info("serving agents", "address", listener.Addr().String())
	g.OnListening()

	group, ctx := errgroup.WithContext(leader.Exempt(ctx))
	group.Go(func() error {
		return server.Serve(admittingListener{lastReadListener{listener}, make(chan struct{}, maxHandshakes), handshakeTurn})
	})
	group.Go(func() error { <-ctx.Done(); g.stop(server); return nil })
	group.Go(func() error { return g.mirror.Run(ctx) })
	group.Go(func() error { return g.endStartupGrace(ctx) })
	return group.Wait()
}

// stopTimeout is how long calls under way, and agents that do not read, may delay a stop.
const stopTimeout = 2 * time.Second

// stop disconnects the agents. Their SpokeClusters keep this replica's name and their status until
// another replica claims them, or the grace period ends.
func (g *gateway) stop(server *grpc.Server) {
	defer time.AfterFunc(stopTimeout, server.Stop).Stop()
	g.deliveries.close(errStopping)
	g.projections.close(errStopping)
	g.Tunnels.listeners.close(errStopping)
	server.GracefulStop()
}

// endStartupGrace ends the grace period that every cluster gets when the hub starts, once agents have stopped
// coming back.
func (g *gateway) endStartupGrace(ctx context.Context) error {
	for wait := g.OfflineAfter; wait > 0; wait = g.deliveries.influx.Wait(time.Now(), g.OfflineAfter) {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
	}
	g.deliveries.endStartupGrace()
	g.projections.endStartupGrace()
	return g.mirror.RefreshAll(ctx)
}
