package scale

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"google.golang.org/protobuf/proto"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/ownership"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/protocol/identity"
	"pennant.dev/pennant/internal/protocol/tunnel"
	"pennant.dev/pennant/internal/protocol/wire"
	"pennant.dev/pennant/internal/spoke/hubclient"
)

// agent is pennant-agent without a cluster. It connects, verifies, fetches, unpacks, decides what to prune and reports
// through the agent's own packages. In place of applying a bundle's objects, it takes them for healthy at once.
type agent struct {
	address  bundle.Cluster
	token    identity.Token
	keys     *identity.AgentKeys
	verifier *bundle.Verifier
	mirror   *mirror
	// states counts the desired states that have come. One comes with each connection.
	states atomic.Int64

	// hangUp ends the connection, and is nil without one. Only one goroutine at a time may connect or disconnect.
	hangUp func()

	wake     chan struct{}
	mu       sync.Mutex
	hub      *hubclient.Client
	desired  []*wire.Bundle
	offered  time.Time
	accepted map[bundle.Placement]release
	// reports are the last ones, which each connection sends again.
	reports map[bundle.Placement]*wire.BundleReport
	// pruned counts what became of leftovers.
	pruned map[ownership.Action]int
}

// release is an accepted envelope. As on a spoke, its layers are kept, so that only new ones are fetched.
type release struct {
	envelope string
	sequence int64
	revision string
	layers   map[string]*layer
	// offered is when the envelope came, which is after its Bundle was written.
	offered time.Time

	objects          int32
	defaultNamespace string
	kept             ownership.Kept
	// leftovers were in earlier content, and are not pruned yet. waiting is why that keeps it from being Ready.
	leftovers []bundle.ObjectKey
	waiting   string
}

func newAgent(token identity.Token, keys map[string][]byte) (_ *agent, err error) {
	a := &agent{
		address: bundle.Cluster{Name: token.Cluster, UID: "00000000-0000-0000-0000-000" + token.Cluster}, token: token,
		mirror: newMirror(), wake: make(chan struct{}, 1),
		accepted: map[bundle.Placement]release{}, reports: map[bundle.Placement]*wire.BundleReport{}, pruned: map[ownership.Action]int{},
	}
	if a.keys, err = identity.ParseAgentKeys(keys); err != nil {
		return nil, err
	}
	a.verifier, err = identity.NewVerifier(token.SigningKeys...)
	return a, err
}

var properties = &wire.ClusterProperties{KubernetesVersion: "v1.34.3", Nodes: 3, AgentVersion: "dev", Apis: servedAPIs()}

// connect opens a new TCP and TLS connection, in place of any that it has, and keeps one open until ctx ends.
func (a *agent) connect(ctx context.Context) error {
	a.disconnect()
	hub, err := hubclient.New(a.token, a.keys, a.address.UID)
	if err != nil {
		return err
	}
	hub.Tunnel = idleTunnel{}
	hub.ReportProperties(properties)
	a.mu.Lock()
	a.hub = hub
	for _, report := range a.reports {
		hub.ReportBundle(report)
	}
	a.mu.Unlock()

	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { a.work(ctx, hub) })
	running.Go(func() {
		defer hub.Close()
		hub.Run(ctx, logr.Discard(), a, a.mirror)
	})
	a.hangUp = func() { cancel(); running.Wait() }
	return nil
}

func (a *agent) disconnect() {
	if a.hangUp != nil {
		a.hangUp()
		a.hangUp = nil
	}
}

func (a *agent) work(ctx context.Context, hub *hubclient.Client) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.wake:
		case <-retry:
		}
		a.mu.Lock()
		desired, offered := a.desired, a.offered
		a.mu.Unlock()
		retry = nil
		changed := map[bundle.Placement]bool{}
		for _, b := range desired {
			placement := bundle.Placement{Namespace: b.GetNamespace(), Name: b.GetPlacement()}
			if a.holds(placement).envelope == b.GetEnvelope() {
				continue
			}
			err := a.accept(ctx, hub, placement, b.GetEnvelope(), offered)
			if err == nil {
				changed[placement] = true
				continue
			}
			if retry = time.After(time.Second); ctx.Err() == nil {
				hub.ReportBundle(&wire.BundleReport{
					Namespace: b.GetNamespace(), Placement: b.GetPlacement(), EnvelopeDigest: bundle.Digest([]byte(b.GetEnvelope())),
					State: wire.BundleReport_STATE_FAILED, Reason: v1alpha1.ReasonApplyFailed, Message: err.Error(),
				})
			}
		}
		a.mu.Lock()
		for placement := range a.accepted {
			if pruned := a.prune(placement, retry != nil); pruned || changed[placement] {
				a.send(placement, a.accepted[placement].report(placement))
			}
		}
		a.mu.Unlock()
	}
}

// SetDesired implements hubclient.Deliveries.
func (a *agent) SetDesired(bundles []*wire.Bundle) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.desired, a.offered = bundles, time.Now()
	a.states.Add(1)
	signal(a.wake)
}

func (a *agent) holds(placement bundle.Placement) release {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.accepted[placement]
}

func (a *agent) accept(ctx context.Context, hub bundle.LayerSource, placement bundle.Placement, envelope string, offered time.Time) error {
	last := a.holds(placement)
	statement, err := a.verifier.Open(envelope)
	if err != nil {
		return err
	}
	if err := statement.CheckAddress(a.address, placement); err != nil {
		return err
	}
	if err := statement.CheckNewer(last.sequence); err != nil {
		return err
	}
	next := release{
		envelope: envelope, sequence: statement.Sequence, revision: statement.Revision, offered: offered,
		objects: int32(statement.Objects), defaultNamespace: statement.DefaultNamespace, kept: ownership.KeptBy(statement),
	}
	if next.layers, err = unpack(ctx, statement, hub, last.layers, a.keys); err != nil {
		return err
	}
	next.leftovers = last.droppedBy(next)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.accepted[placement] = next
	return nil
}

func (r release) report(placement bundle.Placement) *wire.BundleReport {
	report := &wire.BundleReport{
		Namespace: placement.Namespace, Placement: placement.Name, EnvelopeDigest: bundle.Digest([]byte(r.envelope)),
		State: wire.BundleReport_STATE_READY, Reason: v1alpha1.ReasonHealthy, Message: fmt.Sprintf("%d objects are healthy", r.objects),
		Sequence: r.sequence, Revision: r.revision, Objects: &wire.ObjectCounts{Total: r.objects, Healthy: r.objects},
		Leftovers: &wire.Leftovers{Hashes: ownership.EncodeLeftovers(r.leftovers).Hashes},
	}
	if r.waiting != "" {
		report.State, report.Reason, report.Message = wire.BundleReport_STATE_PROGRESSING, v1alpha1.ReasonProgressing, r.waiting
	}
	return report
}

// send needs the lock.
func (a *agent) send(placement bundle.Placement, report *wire.BundleReport) {
	if !proto.Equal(report, a.reports[placement]) {
		a.reports[placement] = report
		a.hub.ReportBundle(report)
	}
}

// fail reports that what a Placement delivered has stopped working.
func (a *agent) fail(name, message string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	placement := bundle.Placement{Namespace: v1alpha1.FleetNamespace, Name: name}
	report := a.accepted[placement].report(placement)
	report.State, report.Reason, report.Message = wire.BundleReport_STATE_FAILED, v1alpha1.ReasonUnhealthy, message
	report.Objects.Healthy, report.Objects.Failed = report.Objects.Total-1, 1
	a.send(placement, report)
}

// heal takes back each failure.
func (a *agent) heal() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for placement, held := range a.accepted {
		if a.reports[placement].GetState() == wire.BundleReport_STATE_FAILED {
			a.send(placement, held.report(placement))
		}
	}
}

// idleTunnel holds the stream open that every agent holds. Nothing calls through it.
type idleTunnel struct{}

func (idleTunnel) Access() tunnel.Access { return tunnel.Read }

func (idleTunnel) Answer(_ context.Context, _ *wire.TunnelCall, conn net.Conn) { conn.Close() }

// signal fills a channel of capacity one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
