package mirror

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// lag measures the time from a ProjectedStatus's oldest unwritten report to its write.
type lag struct {
	prometheus.Histogram

	mu    sync.Mutex
	since map[statusKey]time.Time
}

func (l *lag) reported(key statusKey, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if earlier, waiting := l.since[key]; !waiting || at.Before(earlier) {
		l.since[key] = at
	}
}

// measure runs a write. A report that arrives during it counts towards the next write.
func (l *lag) measure(key statusKey, write func() error) error {
	l.mu.Lock()
	since, waiting := l.since[key]
	l.since = without(l.since, key)
	l.mu.Unlock()
	err := write()
	switch {
	case waiting && err != nil:
		l.reported(key, since)
	case waiting:
		l.Observe(time.Since(since).Seconds())
	}
	return err
}

func newLag() *lag {
	return &lag{since: map[statusKey]time.Time{}, Histogram: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:    "pennant_projection_lag_seconds",
		Help:    "Time from a report's arrival until its ProjectedStatus is written.",
		Buckets: []float64{0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300},
	})}
}
