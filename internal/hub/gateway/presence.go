package gateway

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/enrolment"
	"pennant.dev/pennant/internal/hub/mirror"
)

// presence tracks which clusters have an open stream of one kind. A cluster without one counts as
// silent only after a grace period, so that a reconnect or a restart of the hub changes no status.
type presence[S any] struct {
	grace    time.Duration
	onSilent func(cluster string)

	mu      sync.Mutex
	streams map[string]*stream[S]
	// graceTimers holds the timers of clusters in their grace period.
	graceTimers map[string]*time.Timer
	// arrived has the clusters that have connected during the grace period that every cluster gets when the hub
	// starts, which no longer covers them. It is nil once that is over.
	arrived sets.Set[string]
	influx  mirror.Influx
	// closed is the error with which new streams are ended, once the gateway is stopping.
	closed error
}

type stream[S any] struct {
	session *S
	changed wakeup
	agent   enrolment.Agent
	end     context.CancelCauseFunc
}

func newPresence[S any](grace time.Duration, onSilent func(cluster string)) *presence[S] {
	return &presence[S]{grace: grace, onSilent: onSilent, streams: map[string]*stream[S]{}, graceTimers: map[string]*time.Timer{}, arrived: sets.New[string]()}
}

// attach registers a cluster's stream, and ends its previous one. The returned context ends when
// this stream is replaced or revoked. Call detach when the stream ends.
func (p *presence[S]) attach(ctx context.Context, caller enrolment.Agent, session *S, changed wakeup) (_ context.Context, detach func()) {
	ctx, end := context.WithCancelCause(ctx)
	current := &stream[S]{session: session, changed: changed, agent: caller, end: end}
	p.mu.Lock()
	defer p.mu.Unlock()
	if older := p.streams[caller.Cluster]; older != nil {
		older.end(errSuperseded)
	}
	if p.closed != nil {
		end(p.closed)
	}
	p.streams[caller.Cluster] = current
	p.noteArrival(caller.Cluster)
	return ctx, func() {
		end(nil)
		p.detach(current, p.grace-time.Since(lastRead(ctx)))
	}
}

// noteArrival takes a cluster out of the hub's first grace period. The caller holds the lock.
func (p *presence[S]) noteArrival(cluster string) {
	if p.awaited(cluster) {
		p.arrived.Insert(cluster)
		p.influx.Arrived(time.Now())
	}
}

// awaited reports whether the hub's first grace period still covers a cluster. The caller holds the lock.
func (p *presence[S]) awaited(cluster string) bool {
	return p.arrived != nil && !p.arrived.Has(cluster)
}

func (p *presence[S]) detach(ended *stream[S], grace time.Duration) {
	cluster := ended.agent.Cluster
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.streams[cluster] != ended {
		return
	}
	delete(p.streams, cluster)
	p.startGrace(cluster, grace)
}

// expect gives a cluster a grace period for a stream that it is about to open.
func (p *presence[S]) expect(cluster string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.streams[cluster] == nil {
		p.noteArrival(cluster)
		p.startGrace(cluster, p.grace)
	}
}

func (p *presence[S]) startGrace(cluster string, grace time.Duration) {
	var timer *time.Timer
	timer = time.AfterFunc(grace, func() {
		p.mu.Lock()
		newest := p.graceTimers[cluster] == timer
		if newest {
			delete(p.graceTimers, cluster)
		}
		p.mu.Unlock()
		if newest {
			p.onSilent(cluster)
		}
	})
	p.graceTimers[cluster] = timer
}

// revoke ends the cluster's stream, with no grace, unless the identity (nil if
// there is none) still admits the agent that holds it.
func (p *presence[S]) revoke(cluster string, identity *v1alpha1.SpokeIdentity) {
	p.mu.Lock()
	open := p.streams[cluster]
	p.mu.Unlock()
	if open == nil {
		return
	}
	if err := open.agent.AdmittedBy(identity); err != nil {
		open.end(err)
		p.detach(open, 0)
	}
}

// disconnect ends the cluster's stream if it has this session. A nil session matches any.
func (p *presence[S]) disconnect(cluster string, session *S, cause error) (ended bool) {
	p.mu.Lock()
	open := p.streams[cluster]
	p.mu.Unlock()
	if open == nil || session != nil && open.session != session {
		return false
	}
	open.end(cause)
	p.detach(open, p.grace)
	return true
}

// close ends every stream, and each later one at once.
func (p *presence[S]) close(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = cause
	for _, open := range p.streams {
		open.end(cause)
	}
}

// Holds reports whether the cluster has an open stream.
func (p *presence[S]) Holds(cluster string) bool {
	session, _ := p.Lookup(cluster)
	return session != nil
}

// Lookup returns the cluster's session. With none, silent says whether the grace
// period is over.
func (p *presence[S]) Lookup(cluster string) (session *S, silent bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if open := p.streams[cluster]; open != nil {
		return open.session, false
	}
	return nil, !p.awaited(cluster) && p.graceTimers[cluster] == nil
}

func (p *presence[S]) all() map[string]*stream[S] {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.streams)
}

func (p *presence[S]) endStartupGrace() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.arrived = nil
}

func (p *presence[S]) wake(cluster string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if open := p.streams[cluster]; open != nil {
		open.changed.signal()
	}
}

func (p *presence[S]) wakeAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, open := range p.streams {
		open.changed.signal()
	}
}
