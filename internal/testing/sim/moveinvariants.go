package sim

import (
	"slices"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/kube/condition"
)

const (
	copyLost        violation = "a withdrawal left too few copies"
	healthyCopyLost violation = "a withdrawal left too few healthy copies"
	drainIgnored    violation = "a drained cluster got a copy"
	earlyFailover   violation = "a cluster was failed over too soon"
	rashFailover    violation = "a cluster was failed over without the approval that it needed"
	placeWonBack    violation = "a cluster that was failed over won its place back"
	noFailover      violation = "a lost cluster was not failed over"
)

// Situations that the histories must bring about, beside the reasons of the Placement.
const (
	loneFailover     = "a cluster is failed over without approval"
	approvedFailover = "a failover is approved"
	returnedEarly    = "a cluster returns before its replacement is Ready"
)

func (w *moveWorld) fail(kind violation, format string, args ...any) {
	if w.violation == "" {
		w.violation = kind
		w.logf("FAILED, as "+string(kind)+": "+format, args...)
	}
}

// healthy reports whether a site's copy is healthy by its last report, and has been so for the default minHealthyTime.
func (w *moveWorld) healthy(s *site) bool {
	return s.runs() && !s.healthySince.IsZero() && (s.lasted || w.now.Sub(s.healthySince) >= 10*time.Second)
}

func (w *moveWorld) count(matches func(*site) bool) (n int) {
	for _, s := range w.sites {
		if matches(s) {
			n++
		}
	}
	return n
}

func (w *moveWorld) failedOver(s *site) bool {
	return s.runs() && slices.Contains(w.placement.Status.FailedOver, s.name)
}

func (s *site) eligible() bool { return s.selected && s.online && !s.drained && !s.suspended }

// needsApproval reports whether an offline site went silent around a start of the hub, or is not alone. In so small
// a fleet, two are many.
func (w *moveWorld) needsApproval(s *site) bool {
	return !s.since.After(w.started.Add(startupGrace)) || w.count(func(other *site) bool {
		longDead := !other.online && other.since.Before(s.since.Add(-10*time.Minute))
		alwaysThere := other.online && other.since.Before(s.since)
		return other != s && !other.drained && !other.suspended && !longDead && !alwaysThere
	}) > 0
}

func (w *moveWorld) overdue(s *site) bool {
	return !s.online && !s.suspended && w.now.Sub(s.since) >= failoverAfter && w.now.Sub(w.started) >= failoverAfter
}

func (w *moveWorld) checkDecision(planned pass.Plan, decision pass.Decision) {
	stays := func(s *site) bool { return s.runs() && !slices.Contains(decision.Remove, s.name) }
	willRun := w.count(func(s *site) bool { return stays(s) || !s.runs() && planned.Clusters[s.name] != nil })
	if willRun < min(w.copies(), w.count((*site).runs)) {
		w.fail(copyLost, "it leaves %v", decision.Remove)
	}
	if w.count(func(s *site) bool { return stays(s) && w.healthy(s) }) < min(w.copies(), w.count(w.healthy)) {
		w.fail(healthyCopyLost, "it leaves %v", decision.Remove)
	}
	others := w.count(func(s *site) bool { return s.eligible() && !w.failedOver(s) })
	for _, s := range w.sites {
		chosen := planned.Clusters[s.name] != nil
		if chosen && s.drained && !s.runs() {
			w.fail(drainIgnored, "%s", s.name)
		}
		if w.failedOver(s) && s.online {
			if w.seen[returnedEarly] = true; chosen && others >= w.copies() {
				w.fail(placeWonBack, "%s", s.name)
			}
		}
	}
}

// checkStatus checks each failover that a pass has begun.
func (w *moveWorld) checkStatus(next v1alpha1.PlacementStatus) {
	for _, s := range w.sites {
		switch {
		case w.failedOver(s) || !slices.Contains(next.FailedOver, s.name):
		case !w.overdue(s):
			w.fail(earlyFailover, "%s", s.name)
		case !w.needsApproval(s):
			w.seen[loneFailover] = true
		case !s.approved.Equal(s.since):
			w.fail(rashFailover, "%s", s.name)
		}
	}
}

// checkAtRest is for a world in which every timer has run out.
func (w *moveWorld) checkAtRest() {
	spare := w.count(func(s *site) bool { return s.eligible() && !s.runs() }) > 0
	for _, s := range w.sites {
		chosen := slices.ContainsFunc(w.placement.Status.Verdicts, func(v v1alpha1.Verdict) bool { return !v.Leaving && slices.Contains(v.Clusters, s.name) })
		if chosen && spare && w.overdue(s) && (!w.needsApproval(s) || w.placement.Status.PendingApproval == nil) {
			w.fail(noFailover, "%s", s.name)
		}
	}
	before := w.writes
	if w.reconcile(toTheEnd); w.writes != before {
		w.fail(lostWakeUp, "it made %d writes", w.writes-before)
	}
}

func (w *moveWorld) checkSettled() {
	state, _ := condition.Read(w.placement.Status.Conditions, 0)
	bundles := w.count(func(s *site) bool { return s.bundle != nil })
	current := w.count(func(s *site) bool { return w.healthy(s) && !s.drained && s.envelope.content[server] == w.version })
	if state.Phase != condition.Ready || bundles != w.copies() || current != w.copies() || len(w.placement.Status.FailedOver) > 0 {
		w.fail(notConverged, "%d Bundles, of which %d are as they should be: %s", bundles, current, state.Message)
	}
}

// moveFault breaks one rule, by changing what the real code is given, to show that an invariant catches it.
type moveFault int

const (
	noMoveFault moveFault = iota
	oldCopyGoesAtOnce
	healthNotRanked
	drainNotRead
	hubStartForgotten
	otherOutagesHidden
	failoverForgotten
	noTimer
)

func (f moveFault) changeInputs(in *pass.Inputs) {
	for _, cluster := range in.Clusters {
		cluster.Spec.Drain = cluster.Spec.Drain && f != drainNotRead
		if f == otherOutagesHidden { // Only clusters that have joined count as lost.
			cluster.Status.Conditions = cluster.Status.Conditions[:1]
		}
	}
	if f == hubStartForgotten {
		in.Started, in.Recovered = epoch, epoch
	}
	if f == failoverForgotten {
		in.Placement.Status.FailedOver = nil
	}
}

func (f moveFault) changePlanInput(input plan.Input) plan.Input {
	if f == healthNotRanked {
		input.Facts.Health = nil
	}
	return input
}
