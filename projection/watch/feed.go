package watch

import (
	"context"

	"google.golang.org/protobuf/proto"

	"pennant.dev/pennant/internal/wire"
)

// spareObjects is how many objects a feed holds beyond its subscribers' limit,
// so that most deletions find a successor without a new list.
const spareObjects = 100

// feed is what is known of one query. The Watcher's lock guards it.
type feed struct {
	query query
	// refill asks the follower for a new list, as the window has run short.
	refill signal
	// stop ends the follower. It is nil until there is one.
	stop context.CancelFunc

	subscribers map[subscriber]struct{}
	window      window
	listed      bool
	// problem is why the window cannot be trusted. It is kept all the same: a
	// failure to read is no evidence that an object has gone.
	problem problem
}

// subscriber is one kind of one projection.
type subscriber struct {
	projection *projection
	kind       int
}

func newFeed(q query) *feed {
	return &feed{query: q, refill: newSignal(), subscribers: map[subscriber]struct{}{}}
}

func (f *feed) subscribe(s subscriber) {
	f.subscribers[s] = struct{}{}
	for _, e := range f.window.entries {
		s.projection.touch(objectKey{s.kind, e.path})
	}
	f.refillIfShort()
}

func (f *feed) limit() int {
	var limit int
	for s := range f.subscribers {
		limit = max(limit, s.projection.limit)
	}
	return limit
}

func (f *feed) capacity() int { return f.limit() + spareObjects }

func (f *feed) refillIfShort() {
	if !f.window.answers(f.limit()) {
		f.refill.raise()
	}
}

// set records one object's state, which is nil if the object has gone.
func (f *feed) set(path string, state *wire.ObjectState) {
	if proto.Equal(f.window.get(path), state) {
		return
	}
	f.announce(f.window.set(path, state, f.capacity())...)
	f.announce(entry{path: path})
	f.refillIfShort()
}

// replace records the result of a list.
func (f *feed) replace(listed window) {
	previous := f.window
	f.window, f.listed = listed, true
	f.announce(previous.entries...)
	f.announce(listed.entries...)
	f.refill.lower()
	f.refillIfShort()
}

// setProblem reports whether the problem is news.
func (f *feed) setProblem(p problem) bool {
	if f.problem == p {
		return false
	}
	f.problem = p
	f.announce(f.window.entries...)
	return true
}

func (f *feed) announce(changed ...entry) {
	for s := range f.subscribers {
		for _, e := range changed {
			s.projection.touch(objectKey{s.kind, e.path})
		}
	}
}
