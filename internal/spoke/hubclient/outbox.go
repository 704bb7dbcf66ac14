package hubclient

import (
	"context"
	"sync"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/protocol/wire"
)

// A message takes no more reports once it has this many, or this size.
const (
	maxBatch      = 128
	maxBatchBytes = wire.MaxReportBytes / 2
)

// outbox holds the reports to send. It keeps only the latest for each Placement, so it
// does not grow while the hub is unreachable.
type outbox struct {
	wake chan struct{}

	mu               sync.Mutex
	properties       *wire.ClusterProperties
	propertiesUnsent bool
	repairs          uint32
	reports          map[bundle.Placement]*wire.BundleReport
	// desired has the Placements that the hub offers on this stream, as the gateway accepts reports on no others.
	// unsent has those of them with a report that is yet to be sent.
	desired, unsent sets.Set[bundle.Placement]
}

func newOutbox() *outbox {
	return &outbox{wake: make(chan struct{}, 1), reports: map[bundle.Placement]*wire.BundleReport{}}
}

// ReportBundle queues a report, in place of any unsent one on that Placement.
func (c *Client) ReportBundle(report *wire.BundleReport) {
	o, key := c.outbox, bundle.Placement{Namespace: report.GetNamespace(), Name: report.GetPlacement()}
	o.update(func() {
		o.reports[key] = report
		if o.desired.Has(key) {
			o.unsent.Insert(key)
		}
	})
}

// ReportProperties queues the cluster's properties.
func (c *Client) ReportProperties(properties *wire.ClusterProperties) {
	c.outbox.update(func() { c.outbox.properties, c.outbox.propertiesUnsent = properties, true })
}

// ReportRepair counts a repaired object. A count that is in flight when the connection breaks is lost.
func (c *Client) ReportRepair() {
	c.outbox.update(func() { c.outbox.repairs++ })
}

// resetSent prepares for a new stream, on which nothing has been sent or received.
func (o *outbox) resetSent() {
	o.update(func() {
		o.propertiesUnsent, o.desired, o.unsent = o.properties != nil, sets.New[bundle.Placement](), sets.New[bundle.Placement]()
	})
}

// setDesired notes which Placements the hub has sent. The report on each one that is
// new to this stream is sent, even if it was sent on an earlier stream.
func (o *outbox) setDesired(bundles []*wire.Bundle) {
	o.update(func() {
		absent := o.desired.Clone()
		for _, b := range bundles {
			o.addDesired(addressOf(b))
			absent.Delete(addressOf(b))
		}
		for key := range absent {
			o.removeDesired(key)
		}
	})
}

// changeDesired is setDesired for a partial state.
func (o *outbox) changeDesired(changed, absent []*wire.Bundle) {
	o.update(func() {
		for _, b := range changed {
			o.addDesired(addressOf(b))
		}
		for _, b := range absent {
			o.removeDesired(addressOf(b))
		}
	})
}

func (o *outbox) addDesired(key bundle.Placement) {
	if !o.desired.Has(key) && o.reports[key] != nil {
		o.unsent.Insert(key)
	}
	o.desired.Insert(key)
}

func (o *outbox) removeDesired(key bundle.Placement) {
	o.desired.Delete(key)
	o.unsent.Delete(key)
	delete(o.reports, key) // The agent reports afresh on a Placement that comes back.
}

func addressOf(b *wire.Bundle) bundle.Placement {
	return bundle.Placement{Namespace: b.GetNamespace(), Name: b.GetPlacement()}
}

func (o *outbox) update(change func()) {
	o.mu.Lock()
	change()
	o.mu.Unlock()
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// next waits until there is something to send.
func (o *outbox) next(ctx context.Context) (*wire.AgentReport, error) {
	for {
		if message := o.take(); message.Properties != nil || len(message.Bundles) > 0 || message.Repairs > 0 {
			return message, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-o.wake:
		}
	}
}

func (o *outbox) take() *wire.AgentReport {
	o.mu.Lock()
	defer o.mu.Unlock()
	message := &wire.AgentReport{Repairs: o.repairs}
	o.repairs = 0
	if o.propertiesUnsent {
		message.Properties, o.propertiesUnsent = o.properties, false
	}
	size := proto.Size(message)
	for key := range o.unsent {
		if len(message.Bundles) >= maxBatch || size >= maxBatchBytes {
			break
		}
		size += proto.Size(o.reports[key])
		message.Bundles = append(message.Bundles, o.reports[key])
		o.unsent.Delete(key)
	}
	return message
}
