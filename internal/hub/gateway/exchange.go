package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"pennant.dev/pennant/internal/protocol/wire"
)

// The rate limit of one stream. An agent that exceeds it is slowed down; no report is dropped.
const (
	reportBytesPerSecond = 1 << 20
	reportBurstBytes     = 8 * wire.MaxReportBytes
	// minReportCost makes the quota a limit on small messages too: 1,024 a second.
	minReportCost = 1 << 10
)

// wakeup tells a stream that what it should send may have changed.
type wakeup chan struct{}

func newWakeup() wakeup { return make(wakeup, 1) }

func (w wakeup) signal() {
	select {
	case w <- struct{}{}:
	default:
	}
}

type message[T any] interface {
	*T
	proto.Message
}

// exchange runs a stream until ctx ends or either direction fails. At once and after each change, it sends what
// next returns, unless that is nil. It calls receive for each report, in order.
func exchange[In, Out any, I message[In]](
	ctx context.Context, stream grpc.BidiStreamingServer[In, Out], changed wakeup,
	next func() (*Out, error), receive func(I) error,
) error {
	// Neither goroutine is waited for: only the handler's return unblocks a Recv, or a Send to an agent that has
	// stopped reading. One that sends lives for one message, so that an idle stream does not keep its stack.
	received, sent := make(chan error, 1), make(chan error, 1)
	go func() { received <- receiveReports(ctx, stream, receive) }()
	changed.signal()
	for whenIdle := changed; ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case err := <-received:
			return ignoreEOF(err)
		case <-whenIdle:
			whenIdle = nil
			go func() {
				message, err := next()
				if message != nil {
					err = stream.Send(message)
				}
				sent <- err
			}()
		case err := <-sent:
			if err != nil {
				return cmp.Or(context.Cause(ctx), ignoreEOF(err))
			}
			whenIdle = changed
		}
	}
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func receiveReports[In, Out any, I message[In]](ctx context.Context, stream grpc.BidiStreamingServer[In, Out], receive func(I) error) error {
	quota := rate.NewLimiter(reportBytesPerSecond, reportBurstBytes)
	for {
		report, err := stream.Recv()
		if err != nil {
			return err
		}
		if quota.WaitN(ctx, max(proto.Size(I(report)), minReportCost)) != nil {
			return context.Cause(ctx)
		}
		if err := receive(report); err != nil {
			return err
		}
	}
}
