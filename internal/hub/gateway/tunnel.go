package gateway

import (
	"context"
	"crypto/rand"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"pennant.dev/pennant/internal/protocol/tunnel"
	"pennant.dev/pennant/internal/protocol/wire"
)

const (
	// answerTimeout is how long an agent has to take a call.
	answerTimeout = 5 * time.Second
	// streamWindow is what the hub buffers for a client that has stopped reading.
	// gRPC refills the connection's window on receipt, so no other stream waits.
	streamWindow     = 1 << 20
	connectionWindow = 4 * streamWindow
)

// Tunnels opens connections to the clusters whose agents are connected to this gateway.
type Tunnels struct{ listeners *presence[tunnelSession] }

// NewTunnels returns Tunnels for Options.
func NewTunnels() *Tunnels {
	return &Tunnels{listeners: newPresence[tunnelSession](0, func(string) {})}
}

type tunnelSession struct {
	access tunnel.Access
	calls  chan *wire.TunnelCall
	// ended is closed when the agent has gone, or was replaced or revoked.
	ended chan struct{}
	// waiting maps the id of each call that is not yet answered to a chan net.Conn.
	waiting  sync.Map
	lastRead func() time.Time
	// unansweredAt is when the last call that got no answer was made.
	unansweredAt atomic.Pointer[time.Time]
}

// Access returns the tunnel access that a cluster's agent allows, if it is connected.
func (t *Tunnels) Access(cluster string) (_ tunnel.Access, connected bool) {
	if session, _ := t.listeners.Lookup(cluster); session != nil {
		return session.access, true
	}
	return "", false
}

// Dial gives the call an id, and returns a connection for one HTTP exchange with the cluster.
func (t *Tunnels) Dial(ctx context.Context, cluster string, call *wire.TunnelCall) (net.Conn, error) {
	session, _ := t.listeners.Lookup(cluster)
	if session == nil {
		return nil, tunnel.ErrOffline
	}
	// Fail at once if the agent has sent nothing since it missed a call. kubectl retries several times,
	// and would wait out each timeout.
	if unansweredAt := session.unansweredAt.Load(); unansweredAt != nil && session.lastRead().Before(*unansweredAt) {
		return nil, tunnel.ErrUnanswered
	}
	call.Id = rand.Text()
	answer := make(chan net.Conn)
	session.waiting.Store(call.GetId(), answer)
	defer session.waiting.Delete(call.GetId())
	started, timeout := time.Now(), time.After(answerTimeout)
	for calls := session.calls; ; calls = nil {
		select {
		case calls <- call:
		case conn := <-answer:
			return conn, nil
		case <-session.ended:
			return nil, tunnel.ErrOffline
		case <-timeout:
			session.unansweredAt.Store(&started)
			return nil, tunnel.ErrUnanswered
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

type tunnelServer struct {
	wire.UnimplementedTunnelServer
	gateway *gateway
}

func (s tunnelServer) Listen(request *wire.ListenRequest, stream grpc.ServerStreamingServer[wire.TunnelCall]) error {
	session := &tunnelSession{
		calls: make(chan *wire.TunnelCall), ended: make(chan struct{}),
		lastRead: func() time.Time { return lastRead(stream.Context()) },
	}
	defer close(session.ended)
	if err := session.access.Set(request.GetAccess()); err != nil {
		return status.Errorf(codes.InvalidArgument, "access: %v", err)
	}
	ctx, _, detach, err := connect(stream.Context(), s.gateway, s.gateway.Tunnels.listeners, session, nil)
	if err != nil {
		return err
	}
	defer detach()
	sent := make(chan struct{}, 1)
	for calls := session.calls; ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case call := <-calls:
			calls = nil
			// Not waited for: only the handler's return unblocks a Send to an agent that has stopped reading.
			go func() {
				_ = stream.Send(call) // a failure ends ctx
				sent <- struct{}{}
			}()
		case <-sent:
			calls = session.calls
		}
	}
}

var errNoSuchCall = status.Error(codes.NotFound, "no such call waits for this cluster")

func (s tunnelServer) Carry(stream grpc.BidiStreamingServer[wire.TunnelChunk, wire.TunnelChunk]) error {
	ctx := stream.Context()
	caller, err := s.gateway.authenticate(ctx)
	if err != nil {
		return err
	}
	session, _ := s.gateway.Tunnels.listeners.Lookup(caller.Cluster)
	ids := metadata.ValueFromIncomingContext(ctx, tunnel.CallHeader)
	if session == nil || len(ids) != 1 {
		return errNoSuchCall
	}
	answer, waits := session.waiting.LoadAndDelete(ids[0])
	if !waits {
		return errNoSuchCall
	}
	hubEnd, callerEnd := net.Pipe()
	defer hubEnd.Close()
	select {
	case answer.(chan net.Conn) <- callerEnd:
	case <-time.After(answerTimeout): // the caller gave up just now
		return errNoSuchCall
	}

	done := make(chan struct{}, 2)
	go func() { tunnel.Send(stream, hubEnd); done <- struct{}{} }()
	go func() { tunnel.Receive(stream, hubEnd); done <- struct{}{} }()
	select {
	case <-done:
	case <-session.ended:
	case <-ctx.Done():
	}
	return nil
}
