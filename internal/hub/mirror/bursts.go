package mirror

import (
	"maps"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// A burst is burstSize or more envelopes of one Placement, each within burstGap of the last.
	burstSize = 50
	burstGap  = 200 * time.Millisecond
	// maxBurstDelay bounds how long one burst keeps reports waiting.
	maxBurstDelay = 10 * time.Second
)

// bursts tracks which Placements are having many Bundles rewritten. Their Ready reports
// are written after the burst, so that the API server spends its time on the remaining
// Bundles. This delays no rollout, which reads reports only once its writes are done.
// The zero value is ready, and safe for concurrent use.
type bursts struct {
	mu          sync.Mutex
	byPlacement map[client.ObjectKey]burst
	// postponed has the Bundles whose reports wait, by Placement. One goroutine waits for each entry.
	postponed map[client.ObjectKey][]client.ObjectKey
}

type burst struct {
	envelopes   int
	began, last time.Time
}

func (b burst) over(now time.Time) bool { return now.Sub(b.last) >= burstGap }

// note counts a new envelope of a Placement.
func (b *bursts) note(placement client.ObjectKey, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byPlacement == nil {
		b.byPlacement = map[client.ObjectKey]burst{}
	}
	current := b.byPlacement[placement]
	if current.over(now) {
		maps.DeleteFunc(b.byPlacement, func(_ client.ObjectKey, other burst) bool { return other.over(now) })
		current = burst{began: now}
	}
	b.byPlacement[placement] = burst{envelopes: current.envelopes + 1, began: current.began, last: now}
}

// postpone reports whether a Bundle's Ready report has to wait. If so, it calls resume with the Bundle once that is due.
// All calls must give the same resume.
func (b *bursts) postpone(placement, bundle client.ObjectKey, resume func(client.ObjectKey)) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.reportDelay(placement, time.Now()) == 0 {
		return false
	}
	if b.postponed == nil {
		b.postponed = map[client.ObjectKey][]client.ObjectKey{}
	}
	if b.postponed[placement] == nil {
		go b.resumeWhenDue(placement, resume)
	}
	b.postponed[placement] = append(b.postponed[placement], bundle)
	return true
}

func (b *bursts) resumeWhenDue(placement client.ObjectKey, resume func(client.ObjectKey)) {
	b.mu.Lock()
	for delay := b.reportDelay(placement, time.Now()); delay > 0; delay = b.reportDelay(placement, time.Now()) {
		b.mu.Unlock()
		time.Sleep(delay)
		b.mu.Lock()
	}
	due := b.postponed[placement]
	delete(b.postponed, placement)
	b.mu.Unlock()
	for _, bundle := range due {
		resume(bundle)
	}
}

// reportDelay returns how long a Placement's Ready reports wait at least; 0 if they are due. The caller holds the lock.
func (b *bursts) reportDelay(placement client.ObjectKey, now time.Time) time.Duration {
	current := b.byPlacement[placement]
	if current.envelopes < burstSize {
		return 0
	}
	return max(min(current.last.Add(burstGap).Sub(now), current.began.Add(maxBurstDelay).Sub(now)), 0)
}
