package sim

import (
	"bytes"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/kube/condition"
)

// report is what an agent last said of one Placement.
type report struct {
	// about is the envelope that was on offer.
	about     *envelope
	state     condition.State
	sequence  int64
	leftovers *v1alpha1.Leftovers
	checks    *v1alpha1.ChecksStatus
	// healthy is what really ran, and was healthy, on the cluster then. Only the invariants read it, and released.
	healthy  content
	released bool
}

func (r *report) equal(other *report) bool {
	if other == nil || r.about != other.about || r.state != other.state || r.sequence != other.sequence || r.checks != other.checks {
		return false
	}
	if r.leftovers == nil || other.leftovers == nil {
		return r.leftovers == other.leftovers
	}
	return bytes.Equal(r.leftovers.Hashes, other.leftovers.Hashes)
}

// dropSession ends the connection. The agent dials again if the cluster is online.
func (s *spoke) dropSession() {
	s.connected = false
	s.session.kill()
	s.session.wake()
}

// runSession keeps the cluster's Connected condition true to life, and sends the agent all its Bundles.
func (s *spoke) runSession(t *task) {
	api := s.w.hub.api
	if condition.Connected(api.clusters[s.id.String()]) != s.online {
		api.setConnected(s.id, s.online)
	}
	if s.connected != s.online || !s.online {
		s.connected = s.online
		for p := range s.placements {
			if api.bundles[p][s.id] != nil {
				s.placements[p].mirror.wake()
			}
		}
	}
	if !s.connected {
		return
	}
	var desired [numPlacements]*envelope
	for p := range desired {
		if b := api.bundles[p][s.id]; b != nil {
			desired[p] = b.envelope
		}
	}
	t.pause()
	for p, offer := range desired {
		s.placements[p].deliver(offer)
	}
}

// mirrorReport follows internal/hub/mirror: it writes a report to the Bundle's status if it is about its envelope.
func (a *agentPlacement) mirrorReport(t *task) {
	s, api := a.spoke, a.w.hub.api
	latest := a.report
	t.pause()
	current := api.bundles[a.id][s.id]
	if current == nil {
		return
	}
	was, isCurrent := condition.Read(current.Status.Conditions, current.Generation)
	state := condition.State{Phase: condition.Unknown, Reason: v1alpha1.ReasonOffline}
	switch {
	case !s.online && was == state && isCurrent:
		return
	case !s.online:
		latest = nil
	case !s.connected || latest == nil || latest.equal(current.report):
		return
	case latest.about != current.envelope:
		a.w.count(staleReportDropped)
		return
	default:
		state = latest.state
	}

	next, since := new(*current), a.w.now
	if len(current.Status.Conditions) > 0 && readyStatus(was) == readyStatus(state) {
		since = current.Status.Conditions[0].LastTransitionTime.Time
	}
	var sequence int64
	if latest != nil {
		sequence = latest.sequence
	}
	pass.RecordHealth(&next.Status, state.Phase, sequence, func() int64 { return current.envelope.History.Since }, a.w.now)
	next.report, next.Status.Observed = latest, observed(state, current.Generation, since)
	if latest != nil {
		next.Status.Sequence, next.Status.Leftovers = latest.sequence, latest.leftovers
		next.Status.Checks = a.recordChecks(current, latest)
		next.byReleasedAgent = latest.released
		a.w.logf("%s: reports %s as %s", s.id, a.id, latest.state.Reason)
	}
	if state.Phase == condition.Ready && next.firstReady.IsZero() {
		next.firstReady = a.w.now
	}
	api.setBundle(a.id, s.id, next)
}

// readyStatus folds the two phases in which the Ready condition is False.
func readyStatus(state condition.State) condition.Phase {
	if state.Phase == condition.Stalled {
		return condition.Reconciling
	}
	return state.Phase
}
