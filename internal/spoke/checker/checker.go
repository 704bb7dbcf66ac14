package checker

import (
	"context"
	"sync"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/checks"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// Checker runs the checks of one Placement until each has passed, or one has failed. It is safe for concurrent use.
type Checker struct {
	// Measure is Client.Measure.
	Measure func(ctx context.Context, user string, check bundle.Check) checks.Measurement
	// Changed is called when the results are to be reported. It must not block.
	Changed func()

	mu     sync.Mutex
	status *v1alpha1.ChecksStatus
	// healthySince is when the soak of the content with the sequence soaking began. It is zero while that is not healthy.
	healthySince time.Time
	soaking      int64
	// running is what the goroutines that stop ends were started for.
	running run
	stop    context.CancelFunc
	// reported is when Changed was last called.
	reported time.Time
}

// run identifies the checks that are measured, and as whom.
type run struct {
	sequence int64
	user     string
}

// Restore takes the results that were stored before a restart, unless there are newer ones.
func (c *Checker) Restore(stored *v1alpha1.ChecksStatus) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.status == nil {
		c.status = stored
	}
}

// Status returns the results, or nil. They are never changed, so the same pointer means the same results.
func (c *Checker) Status() *v1alpha1.ChecksStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status
}

// Follow takes the accepted statement, and whether its content is healthy. It measures only while that is so, until
// ctx ends, and starts the soak again after each break. It never blocks.
func (c *Checker) Follow(ctx context.Context, statement *bundle.Statement, healthy bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status = checks.For(statement, c.status)
	if !healthy {
		c.healthySince = time.Time{}
	} else if c.healthySince.IsZero() || c.soaking != statement.History.Since {
		c.healthySince, c.soaking = time.Now(), statement.History.Since
	}
	if !healthy || statement.Checks == nil {
		c.cancel()
		return
	}
	wanted := run{statement.Checks.Since, statement.ServiceAccount.User()}
	if c.running == wanted {
		return
	}
	c.cancel()
	ctx, c.stop = context.WithCancel(ctx)
	c.running = wanted
	for _, check := range statement.Checks.Items {
		if checks.Due(c.status, check.Name) {
			go c.repeat(ctx, wanted.user, check, c.healthySince.Add(statement.Checks.Soak()))
		}
	}
}

// Stop ends the measurements, and keeps the results.
func (c *Checker) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.healthySince = time.Time{}
	c.cancel()
}

// cancel ends the goroutines. The caller holds the lock.
func (c *Checker) cancel() {
	if c.stop != nil {
		c.stop()
	}
	c.running, c.stop = run{}, nil
}

// repeat measures after each interval, and when the soak ends. It does not start at once, as the metrics are still
// those of the earlier content then. A failure is always followed by a whole interval, so that one blip counts once.
func (c *Checker) repeat(ctx context.Context, user string, check bundle.Check, soakEnds time.Time) {
	for failed := false; ; {
		wait := max(check.Interval(), checks.MinInterval)
		if !failed {
			wait = min(wait, time.Until(soakEnds))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		soaked := !time.Now().Before(soakEnds)
		m := c.Measure(ctx, user, check)
		if !c.add(ctx, check, m, soaked) {
			return
		}
		failed = m.Failure != ""
	}
}

// add counts a measurement, unless its run was stopped meanwhile. It reports whether another is due.
func (c *Checker) add(ctx context.Context, check bundle.Check, m checks.Measurement, soaked bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() != nil {
		return false
	}
	c.status = checks.Add(c.status, check, m, soaked)
	if _, failed := checks.Failed(c.status); failed {
		c.stop()
	}
	routine := m.Failure == "" && !soaked && checks.ResultOf(c.status, check.Name).Measurements > 1
	if !routine || time.Since(c.reported) >= checks.ReportEvery {
		c.reported = time.Now()
		c.Changed()
	}
	return checks.Due(c.status, check.Name)
}
