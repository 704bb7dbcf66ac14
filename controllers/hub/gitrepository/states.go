package gitrepository

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/sources/git"
)

// state is what is kept in memory for one GitRepository between fetches.
type state struct {
	uid        types.UID
	repository git.Repository
	hint       atomic.Pointer[git.Hint]
	// retry is the last wait after a failure. Only the source's worker uses it.
	retry time.Duration
}

func (s *state) takeHint() git.Hint {
	if hint := s.hint.Swap(nil); hint != nil {
		return *hint
	}
	return git.Hint{}
}

type states struct {
	mu    sync.Mutex
	byKey map[types.NamespacedName]*state
}

func newStates() *states { return &states{byKey: map[types.NamespacedName]*state{}} }

func (s *states) find(key types.NamespacedName) *state {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byKey[key]
}

func (s *states) ensure(key types.NamespacedName, uid types.UID) *state {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey[key] == nil {
		s.byKey[key] = &state{uid: uid}
	}
	return s.byKey[key]
}

func (s *states) forget(key types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.byKey[key]; old != nil {
		old.repository.Close()
		delete(s.byKey, key)
	}
}
