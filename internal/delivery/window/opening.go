package window

import (
	"fmt"
	"time"
)

// Windows can leave no opening at all, as when a Deny covers every Allow, so the search for one is bounded. It looks
// up at most this many periods for one situation, and for all those of one Placement.
const (
	maxLookupsEach = 5_000
	maxLookups     = 50_000
)

// obstacle is a window that keeps a cluster from changing at some instant.
type obstacle struct {
	// window is nil if there is none.
	*window
	// until is when it stops doing so, or zero if never.
	until time.Time
}

// outlasts reports whether o is an obstacle, and ends after the other.
func (o obstacle) outlasts(other obstacle) bool {
	return o.window != nil && (other.window == nil || !other.until.IsZero() && (o.until.IsZero() || o.until.After(other.until)))
}

// obstacleIn returns the group's obstacle that lasts longest: a Deny, or the Allow that opens first.
func (r *Rules) obstacleIn(index int, s situation, at time.Time) (longest obstacle) {
	var firstAllow obstacle
	allowed := false
	for i, w := range r.groups[index].windows {
		if s.bound[index]&(1<<i) == 0 {
			continue
		}
		r.lookups--
		next := w.next(at, s.zone)
		inForce := !next.end.IsZero() && !next.start.After(at)
		switch denial, wait := (obstacle{w, next.end}), (obstacle{w, next.start}); {
		case w.deny:
			if inForce && denial.outlasts(longest) {
				longest = denial
			}
		case inForce:
			allowed = true
		case firstAllow.window == nil || firstAllow.outlasts(wait):
			firstAllow = wait
		}
	}
	if !allowed && firstAllow.outlasts(longest) {
		return firstAllow
	}
	return longest
}

// obstacleAt returns the obstacle that lasts longest, and the namespaces that have any.
func (r *Rules) obstacleAt(s situation, at time.Time) (longest obstacle, namespaces []string) {
	for i := range r.groups {
		o := r.obstacleIn(i, s, at)
		if o.window != nil {
			namespaces = append(namespaces, r.groups[i].namespace)
		}
		if o.outlasts(longest) {
			longest = o
		}
	}
	return longest, namespaces
}

// closure returns nil if the windows are open now. Otherwise it goes from the end of each obstacle to the next.
func (r *Rules) closure(s situation) *Closure {
	first, namespaces := r.obstacleAt(s, r.now)
	if first.window == nil {
		return nil
	}
	c, last := &Closure{Namespaces: namespaces}, first
	floor := max(r.lookups-maxLookupsEach, 0)
	for o := first; o.window != nil; o, _ = r.obstacleAt(s, c.Recheck) {
		switch last, c.Recheck = o, o.until; {
		case o.until.IsZero():
			c.Message = fmt.Sprintf("DeliveryWindow %s holds changes, and never opens again: change or delete it", o.name)
			return c
		case r.lookups <= floor:
			c.Message = fmt.Sprintf("DeliveryWindow %s holds changes, and no opening was found: the windows may never leave one", first.name)
			return c
		}
	}
	c.Opens = c.Recheck
	subject := "DeliveryWindow " + first.name + " holds"
	if last.window != first.window {
		subject = "DeliveryWindows " + first.name + " and then " + last.name + " hold"
	}
	c.Message = subject + " changes until " + c.Opens.UTC().Format(time.RFC3339)
	return c
}
