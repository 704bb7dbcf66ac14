package snapshots

import (
	"pennant.dev/pennant/internal/condition"
	"pennant.dev/pennant/internal/fluxsource"
	"pennant.dev/pennant/sources"
)

// Current returns the snapshot to plan from, or else the state of whoever needs it.
func (r *Registry) Current(key Key) (*sources.Snapshot, *condition.State) {
	if problem := r.Problem(key); problem != nil {
		return nil, problem
	}
	if snapshot, fetched := r.Latest(key); fetched {
		return snapshot, nil
	}
	return nil, new(condition.Unknown.Because("WaitingForSource", "%s %s does not exist, or has not been fetched yet", key.Kind, key.Name))
}

// Problem returns what keeps the hub from a source's newest content, if the
// source's own status cannot say it because Flux writes that.
func (r *Registry) Problem(key Key) *condition.State {
	r.mu.Lock()
	defer r.mu.Unlock()
	if problem, found := r.problems[key]; found {
		return &problem
	}
	if r.withoutFlux && key != GitKey(key.Object()) {
		return new(condition.Stalled.Because(fluxsource.ReasonNotInstalled,
			"%s %s needs Flux's source-controller, which this hub does not have: install it, or refer to a GitRepository", key.Kind, key.Name))
	}
	return nil
}

// Report sets a source's Problem. Publish and Forget clear it.
func (r *Registry) Report(key Key, problem condition.State) {
	r.update(key, func() bool {
		changed := r.problems[key] != problem
		r.problems[key] = problem
		return changed
	})
}

// WithoutFlux says that there can be no source but GitRepositories. Call it
// before the controllers start.
func (r *Registry) WithoutFlux() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.withoutFlux = true
}

// solve drops a source's problem, and reports whether it had one. The lock must be held.
func (r *Registry) solve(key Key) bool {
	_, had := r.problems[key]
	delete(r.problems, key)
	return had
}
