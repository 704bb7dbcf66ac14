package memlimit

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// A heap may grow by garbageBytes between collections, within these percentages of what is live.
const (
	garbageBytes = 48 << 20
	minPercent   = 35
	maxPercent   = 70
)

// BoundGarbage sets the garbage collector's target from the size of the live heap, until ctx ends. It is for a
// process whose heap is mostly caches, which Go's default would double. A small heap gets the larger share, as that
// costs little memory and saves many collections.
func BoundGarbage(ctx context.Context) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for current, tick := 0, time.Tick(time.Second); ; {
		metrics.Read(live)
		if percent := gcPercent(live[0].Value.Uint64()); percent != current {
			debug.SetGCPercent(percent)
			current = percent
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

func gcPercent(liveBytes uint64) int {
	return int(min(max(100*garbageBytes/max(liveBytes, 1), minPercent), maxPercent))
}
