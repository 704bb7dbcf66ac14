// Package pace limits how often a controller reconciles an object under a stream of events.
//
// During a change, a pass (one Reconcile) decides on every cluster, and each cluster's report queues
// another pass, so the work would grow with the square of the fleet. A Pacer lets the first few
// passes run at once. It then waits between passes (a rest), for longer the more objects they read.
// No event is lost: the pass after a rest sees them all.
package pace

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// burst is how many passes may follow each other without a rest.
	burst = 4
	// A rest is about ten times the cost of a pass: its write, and each object that it reads.
	restPerPass   = 25 * time.Millisecond
	restPerObject = 100 * time.Microsecond
	maxRest       = 5 * time.Second
)

// Pacer paces the passes of one controller. The zero value is ready, and safe for concurrent use.
type Pacer struct {
	mu        sync.Mutex
	histories map[reconcile.Request]*history
}

type history struct {
	// objects is how many its last pass read.
	objects int
	// spent is how much of the burst was used up when its last pass began.
	spent           float64
	began, restEnds time.Time
}

// Begin notes the start of a pass. Call read with the number of objects that it has read.
func (p *Pacer) Begin(request reconcile.Request) (read func(objects int)) {
	return p.begin(request, time.Now())
}

func (p *Pacer) begin(request reconcile.Request, now time.Time) (read func(objects int)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	busy := 1 // those that are busy at once share one allowance
	for other, a := range p.histories {
		if now.Sub(a.began) > burst*maxRest {
			delete(p.histories, other)
		} else if other != request && a.restEnds.After(now) {
			busy++
		}
	}
	if p.histories == nil {
		p.histories = map[reconcile.Request]*history{}
	}
	a := p.histories[request]
	if a == nil {
		a = &history{began: now}
		p.histories[request] = a
	}
	rest := float64(min(time.Duration(busy)*(restPerPass+time.Duration(a.objects)*restPerObject), maxRest))
	a.spent = min(max(a.spent-float64(now.Sub(a.began))/rest, 0)+1, burst)
	a.began, a.restEnds = now, now.Add(time.Duration(max(a.spent+1-burst, 0)*rest))
	return func(objects int) {
		p.mu.Lock()
		defer p.mu.Unlock()
		a.objects = objects
	}
}

func (p *Pacer) restLeft(request reconcile.Request, now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a := p.histories[request]; a != nil {
		return max(a.restEnds.Sub(now), 0)
	}
	return 0
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Add queues a pass for when its rest has ended.
func (p *Pacer) Add(q queue, request reconcile.Request) {
	q.AddAfter(request, p.restLeft(request, time.Now()))
}

// Enqueue is handler.EnqueueRequestsFromMapFunc for passes that may wait for their rest to end.
func (p *Pacer) Enqueue(concerned handler.MapFunc) handler.EventHandler {
	return p.EnqueueAfter(0, concerned)
}

// EnqueueAfter is Enqueue with a least delay.
func (p *Pacer) EnqueueAfter(least time.Duration, concerned handler.MapFunc) handler.EventHandler {
	add := func(ctx context.Context, q queue, objects ...client.Object) {
		for _, object := range objects {
			for _, request := range concerned(ctx, object) {
				q.AddAfter(request, max(least, p.restLeft(request, time.Now())))
			}
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { add(ctx, q, e.Object) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) { add(ctx, q, e.ObjectOld, e.ObjectNew) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { add(ctx, q, e.Object) },
	}
}
