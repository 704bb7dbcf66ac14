package hubclient

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"pennant.dev/pennant/internal/protocol/wire"
)

// The delay between attempts to reach the hub grows from minRetry to maxRetry.
const (
	minRetry = 100 * time.Millisecond
	maxRetry = 10 * time.Second
)

var firstRetry = wait.Backoff{Duration: minRetry, Factor: 2, Jitter: 0.5, Steps: math.MaxInt, Cap: maxRetry}

// reconnectSpread is the longest random delay after a replica of the hub stops, so
// that its agents do not all reach the next replica at once.
const reconnectSpread = time.Second

// Deliveries takes the bundles that the hub offers.
type Deliveries interface {
	// SetDesired takes all of them. It is called first on each connection.
	SetDesired([]*wire.Bundle)
	// ChangeDesired takes those that are new or changed, and the addresses of those that are no longer offered.
	ChangeDesired(changed, absent []*wire.Bundle)
}

// Projections takes the hub's projections, and gives reports on them.
type Projections interface {
	SetProjections([]*wire.Projection)
	Resend()
	Next(context.Context) (*wire.ProjectionReport, error)
}

// Run connects to the hub, and reconnects after any failure, until ctx ends.
func (c *Client) Run(ctx context.Context, log logr.Logger, deliveries Deliveries, projections Projections) {
	retry, enrolled, logged := firstRetry, false, ""
	for {
		started := time.Now()
		var (
			err       error
			connected bool
		)
		if !enrolled {
			err = c.Enroll(ctx)
			enrolled = err == nil
		}
		if enrolled {
			err = c.runStreams(ctx, log, deliveries, projections, func() { connected = true; c.OnConnection(true) })
			c.OnConnection(false)
			enrolled = status.Code(err) != codes.Unauthenticated
		}
		if ctx.Err() != nil {
			return
		}
		if time.Since(started) > maxRetry {
			retry, logged = firstRetry, ""
		}
		if err.Error() != logged {
			log.Error(err, "not connected to the hub; the cluster keeps what it runs")
			logged = err.Error()
		}
		delay := retry.Step()
		if connected && status.Code(err) == codes.Unavailable {
			// The hub stopped rather than refused, so start the back-off again.
			retry, delay = firstRetry, rand.N(reconnectSpread)
		}
		c.waitToReconnect(ctx, delay)
	}
}

// Reach tries until the hub admits this agent. If ctx ends first, it returns the last failure. It opens no stream,
// so it leaves alone the connection of another agent with the same keys.
func (c *Client) Reach(ctx context.Context, log logr.Logger) error {
	var last error
	for retry := firstRetry; ; c.waitToReconnect(ctx, retry.Step()) {
		err := c.Enroll(ctx)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return cmp.Or(last, err)
		case last == nil || last.Error() != err.Error():
			log.Error(err, "cannot reach the hub")
		}
		last = err
	}
}

// waitToReconnect waits for d. If the gateway is unreachable it waits for gRPC to connect
// instead, as gRPC has its own back-off.
func (c *Client) waitToReconnect(ctx context.Context, d time.Duration) {
	if c.conn.GetState() == connectivity.TransientFailure {
		c.conn.WaitForStateChange(ctx, connectivity.TransientFailure)
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// runStreams runs until the Deliver stream fails. Its error is never nil. The other streams retry by themselves, and
// start afresh with the next Deliver stream, as they must reach the same replica of the hub.
func (c *Client) runStreams(ctx context.Context, log logr.Logger, deliveries Deliveries, projections Projections, onConnected func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	deliver, err := c.Gateway.Deliver(metadata.AppendToOutgoingContext(ctx, wire.PartialStatesHeader, "true"))
	if err != nil {
		return err
	}
	group.Go(func() error { c.serveProjections(ctx, log, projections); return nil })
	go c.serveTunnel(ctx, log)
	c.outbox.resetSent()
	runStream(ctx, group, deliver, c.outbox.next, func(desired *wire.DesiredState, first bool) {
		// Messages may still come after cancel, and must not be taken without the one that was skipped.
		if ctx.Err() != nil || !c.followRotation(ctx, log, desired.GetKeyGeneration()) {
			cancel()
			return
		}
		if first {
			header, _ := deliver.Header()
			log.Info("connected to the hub", "bundles", len(desired.GetBundles()), "hubProtocol", header.Get(wire.ProtocolHeader))
			onConnected()
		}
		if desired.GetPartial() {
			c.outbox.changeDesired(desired.GetBundles(), desired.GetAbsent())
			deliveries.ChangeDesired(desired.GetBundles(), desired.GetAbsent())
			return
		}
		c.outbox.setDesired(desired.GetBundles())
		deliveries.SetDesired(desired.GetBundles())
	})
	return group.Wait()
}

// serveProjections keeps a Project stream open until ctx ends.
func (c *Client) serveProjections(ctx context.Context, log logr.Logger, projections Projections) {
	logged := ""
	_ = firstRetry.DelayWithReset(clock.RealClock{}, time.Minute).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		// If the connection is lost, the Deliver stream says so.
		if err := c.project(ctx, projections); ctx.Err() == nil && status.Code(err) != codes.Unavailable && err.Error() != logged {
			log.Error(err, "nothing is projected; delivery goes on")
			logged = err.Error()
		}
		return false, nil
	})
}

// project runs one Project stream. Its error is never nil.
func (c *Client) project(ctx context.Context, projections Projections) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	project, err := c.Gateway.Project(ctx)
	if err != nil {
		return err
	}
	// The gateway drops reports on projections that it has not yet assigned.
	assigned := make(chan struct{})
	nextReport := func(ctx context.Context) (*wire.ProjectionReport, error) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-assigned:
			return projections.Next(ctx)
		}
	}
	runStream(ctx, group, project, nextReport, func(set *wire.ProjectionSet, first bool) {
		projections.SetProjections(set.GetProjections())
		if first {
			projections.Resend()
			close(assigned)
		}
	})
	return group.Wait()
}

// runStream sends what next returns, and passes on what it receives, until either fails.
func runStream[Out, In any](
	ctx context.Context, group *errgroup.Group, stream grpc.BidiStreamingClient[Out, In],
	next func(context.Context) (*Out, error), receive func(message *In, first bool),
) {
	group.Go(func() error {
		for first := true; ; first = false {
			message, err := stream.Recv()
			if err != nil {
				return err
			}
			receive(message, first)
		}
	})
	group.Go(func() error {
		for {
			message, err := next(ctx)
			if err == nil {
				err = stream.Send(message)
			}
			if errors.Is(err, io.EOF) {
				return nil // Recv has the real cause
			}
			if err != nil {
				return err
			}
		}
	})
}
