package hubclient_test

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"pennant.dev/pennant/internal/protocol/identity"
	"pennant.dev/pennant/internal/protocol/wire"
	"pennant.dev/pennant/internal/spoke/hubclient"
)

const clusterUID = "cluster-uid"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// receive returns the next value. The timeout only turns a hang into a failure.
func receive[T any](t *testing.T, what string, values <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-values:
	case <-time.After(2 * time.Minute):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// call is a request that waits for the test to answer it.
type call[Request, Response any] struct {
	request  *Request
	ctx      context.Context
	response chan *Response
	failure  chan error
}

func (c call[Request, Response]) answer(response *Response) { c.response <- response }
func (c call[Request, Response]) refuse(code codes.Code) {
	c.failure <- status.Error(code, "refused by the test")
}

func await[Request, Response any](ctx context.Context, calls chan<- call[Request, Response], request *Request) (*Response, error) {
	c := call[Request, Response]{request, ctx, make(chan *Response, 1), make(chan error, 1)}
	calls <- c
	select {
	case response := <-c.response:
		return response, nil
	case err := <-c.failure:
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// stream is the hub's end of a stream, which stays open until the test or the agent ends it.
type stream[In, Out any] struct {
	grpc.BidiStreamingServer[In, Out]
	received chan *In
	failure  chan error
}

func (s stream[In, Out]) end(code codes.Code) { s.failure <- status.Error(code, "ended by the test") }

func hold[In, Out any](streams chan<- stream[In, Out], server grpc.BidiStreamingServer[In, Out]) error {
	s := stream[In, Out]{server, make(chan *In, 64), make(chan error, 1)}
	go func() {
		for message, err := server.Recv(); err == nil; message, err = server.Recv() {
			s.received <- message
		}
	}()
	streams <- s
	select {
	case err := <-s.failure:
		return err
	case <-server.Context().Done():
		return nil
	}
}

type deliverStream = stream[wire.AgentReport, wire.DesiredState]

// hub is a gRPC server on loopback, with the gateway's TLS, whose answers a test gives one by one.
type hub struct {
	wire.UnimplementedGatewayServer
	t        *testing.T
	keyData  map[string][]byte
	token    identity.Token
	enrols   chan call[wire.EnrollRequest, wire.EnrollResponse]
	rotation chan call[wire.RotationsRequest, wire.RotationsResponse]
	delivers chan deliverStream
	projects chan stream[wire.ProjectionReport, wire.ProjectionSet]
	// layer serves FetchLayer.
	layer func(digest string, send func([]byte) error) error
}

func newHub(t *testing.T) *hub {
	h := &hub{
		t: t, keyData: must(identity.GenerateHubKeys()),
		enrols:   make(chan call[wire.EnrollRequest, wire.EnrollResponse], 64),
		rotation: make(chan call[wire.RotationsRequest, wire.RotationsResponse], 64),
		delivers: make(chan deliverStream, 64),
		projects: make(chan stream[wire.ProjectionReport, wire.ProjectionSet], 64),
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	keys := must(identity.ParseHubKeys(h.keyData))
	h.token, _ = keys.Invite("edge", listener.Addr().String(), time.Time{}, false)
	certificate := must(keys.GatewayCertificate())
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(identity.GatewayTLS(func() *tls.Certificate { return certificate }))))
	wire.RegisterGatewayServer(server, h)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return h
}

func (h *hub) Enroll(ctx context.Context, request *wire.EnrollRequest) (*wire.EnrollResponse, error) {
	return await(ctx, h.enrols, request)
}

func (h *hub) Rotations(ctx context.Context, request *wire.RotationsRequest) (*wire.RotationsResponse, error) {
	return await(ctx, h.rotation, request)
}

func (h *hub) Deliver(server wire.Gateway_DeliverServer) error { return hold(h.delivers, server) }
func (h *hub) Project(server wire.Gateway_ProjectServer) error { return hold(h.projects, server) }

func (h *hub) FetchLayer(request *wire.FetchLayerRequest, server wire.Gateway_FetchLayerServer) error {
	return h.layer(request.GetDigest(), func(data []byte) error { return server.Send(&wire.LayerChunk{Data: data}) })
}

// admit answers the agent's enrolment, and returns the stream that it opens next.
func (h *hub) admit() deliverStream {
	h.t.Helper()
	receive(h.t, "an enrolment", h.enrols).answer(&wire.EnrollResponse{})
	return h.nextStream()
}

func (h *hub) nextStream() deliverStream {
	h.t.Helper()
	return receive(h.t, "a Deliver stream", h.delivers)
}

// send sends a bundle for each Placement.
func (h *hub) send(s deliverStream, keyGeneration int64, placements ...string) {
	h.t.Helper()
	desired := &wire.DesiredState{KeyGeneration: keyGeneration}
	for _, name := range placements {
		desired.Bundles = append(desired.Bundles, &wire.Bundle{Namespace: "fleet", Placement: name})
	}
	if err := s.Send(desired); err != nil {
		h.t.Fatal(err)
	}
}

// agent is a Client, and the rest of the agent as the Client sees it.
type agent struct {
	*hubclient.Client
	desired chan []*wire.Bundle
	changes chan *wire.DesiredState
	// projectionCalls gets the name of each hubclient.Projections method as it returns a result.
	projectionCalls   chan string
	projectionReports chan *wire.ProjectionReport
}

func (h *hub) newAgent() *agent {
	keys := must(identity.ParseAgentKeys(must(identity.GenerateAgentKeys())))
	client := must(hubclient.New(h.token, keys, clusterUID))
	h.t.Cleanup(func() { _ = client.Close() })
	return &agent{client, make(chan []*wire.Bundle, 64), make(chan *wire.DesiredState, 64), make(chan string, 64), make(chan *wire.ProjectionReport, 64)}
}

func (a *agent) start(t *testing.T) {
	var running sync.WaitGroup
	running.Go(func() { a.Run(t.Context(), logr.Discard(), a, a) })
	t.Cleanup(running.Wait)
}

func (a *agent) report(placement, message string) {
	a.ReportBundle(&wire.BundleReport{Namespace: "fleet", Placement: placement, Message: message})
}

func (a *agent) SetDesired(bundles []*wire.Bundle) { a.desired <- bundles }
func (a *agent) SetProjections([]*wire.Projection) { a.projectionCalls <- "SetProjections" }
func (a *agent) Resend()                           { a.projectionCalls <- "Resend" }

func (a *agent) ChangeDesired(changed, absent []*wire.Bundle) {
	a.changes <- &wire.DesiredState{Bundles: changed, Absent: absent}
}

func (a *agent) Next(ctx context.Context) (*wire.ProjectionReport, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case report := <-a.projectionReports:
		a.projectionCalls <- "Next"
		return report, nil
	}
}
