package replicatedresource

import "time"

const (
	firstPause = 250 * time.Millisecond
	maxPause   = 30 * time.Second
	// forgiveAfter is the quiet spell after which pauses start small again.
	forgiveAfter = 2 * time.Minute
)

// backoff spaces out attempts, and remembers why.
type backoff struct {
	pause time.Duration
	until time.Time
	cause *problem
}

// waiting returns the cause if it is too soon for another attempt.
func (b *backoff) waiting(now time.Time) *problem {
	if now.Before(b.until) {
		return b.cause
	}
	return nil
}

// note records the result of an attempt, and returns it. Nil is a success.
func (b *backoff) note(now time.Time, cause *problem) *problem {
	if cause == nil || now.Sub(b.until) > forgiveAfter {
		*b = backoff{}
	}
	if cause != nil {
		b.pause = min(max(2*b.pause, firstPause), maxPause)
		b.until, b.cause = now.Add(b.pause), cause
	}
	return cause
}
