package sim

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/checks"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
)

const (
	readyUnchecked    violation = "a Placement was Ready without having passed its checks"
	passedUnchecked   violation = "a stage passed without having passed its checks"
	fallbackUnchecked violation = "content became a fallback without having passed its checks"
	rollbackChecked   violation = "a rollback had checks"
)

// tooOld is what a released agent reports on a statement with checks.
var tooOld = condition.State{Phase: condition.Stalled, Reason: v1alpha1.ReasonBadStatement}

// checksVersion says which check a Placement's first stage has.
type checksVersion uint8

const (
	noChecks checksVersion = iota
	strictCheck
	lenientCheck
)

func (v checksVersion) String() string {
	return [...]string{"no check", "a check that may not fail", "a check that may fail once"}[v]
}

// editChecks adds, changes or removes the check. A Placement without stages gets a canary for it.
var editChecks = editPlacement(func(f *placementFiles, x operands) {
	f.checks = (f.checks + 1 + checksVersion(x.choice%2)) % 3
	if f.strategy == allAtOnce {
		f.strategy = canaryThenHalt + strategy(x.choice/2%2)
	}
})

func (v checksVersion) addTo(spec *v1alpha1.Rollout) *v1alpha1.Rollout {
	if v == noChecks || spec == nil {
		return spec
	}
	spec = spec.DeepCopy()
	spec.Stages[0].Checks = &[]v1alpha1.Check{{
		Name: "errors", Pass: "result < 1", Interval: &metav1.Duration{Duration: 6 * time.Second}, FailureLimit: new(int32(v - strictCheck)),
	}}
	return spec
}

// agentChecks is what outlasts a crash.
type agentChecks struct {
	// results are in the AppliedBundle's status.
	results *v1alpha1.ChecksStatus
	// passed has each Checks.Since under which a measurement really passed, after the soak and within the
	// failureLimit. failures counts the failed ones of the content failuresOf. Only the invariants read these.
	passed     []int64
	failures   int32
	failuresOf int64
}

// soak is zero while the content is not healthy.
type soak struct {
	content    int64
	ends, next time.Time
}

// measure follows internal/spoke/checker. A workload has a high error rate, though it is healthy, at the version v2.
func (p *syncPass) measure() *v1alpha1.ChecksStatus {
	statement, now := &p.current.Statement, p.w.now
	p.results = checks.For(statement, p.results)
	if statement.Checks == nil || p.state != ready {
		p.soak = soak{}
		return p.results
	}
	check := statement.Checks.Items[0]
	if p.soak.content != statement.History.Since {
		p.soak = soak{statement.History.Since, now.Add(statement.Checks.Soak()), now.Add(check.Interval())}
	}
	if checks.Due(p.results, check.Name) && !now.Before(p.soak.next) {
		if p.failuresOf != statement.History.Since {
			p.failures, p.failuresOf = 0, statement.History.Since
		}
		var m checks.Measurement
		soaked := !now.Before(p.soak.ends)
		if slices.Contains(p.current.content[:], v2) && !p.w.metricsMended {
			m.Failure = "too many errors"
			p.failures++
		} else if soaked && p.failures <= check.FailureLimit {
			p.w.count(checksPassed)
			p.passed = append(p.passed, statement.Checks.Since)
		}
		if p.failures > check.FailureLimit {
			p.w.count(checksFailed)
		}
		p.w.logf("%s: measures %s: failure=%q, soaked=%t", p.spoke.id, p.id, m.Failure, soaked)
		p.w.writes++
		p.results, p.soak.next = checks.Add(p.results, check, m, soaked), now.Add(check.Interval())
	}
	if checks.Due(p.results, check.Name) {
		p.wakeAt = p.soak.next
	}
	return p.results
}

func (a *agentPlacement) recordChecks(b *bundleObject, r *report) *v1alpha1.ChecksStatus {
	recorded := checks.Record(&b.envelope.Statement, b.Status.Checks, r.checks, a.w.now)
	if a.w.fault == anyMeasurementPasses && recorded != nil {
		recorded = recorded.DeepCopy()
		recorded.Results[0].Phase = v1alpha1.CheckPassed
	}
	return recorded
}

// mendChecks lets every measurement pass, and upgrades the agents that would refuse a check.
func (w *world) mendChecks() {
	w.metricsMended = true
	if slices.ContainsFunc(w.commits, func(c *commit) bool {
		return slices.ContainsFunc(c.placements[:], func(f placementFiles) bool { return f.checks != noChecks })
	}) {
		for _, s := range w.spokes {
			upgradeAgent(w, operands{c: s.id})
		}
	}
}

// unchecked reports whether a cluster's Bundle, as the pass read it, has checks that the cluster has not really passed.
func (r *placementPass) unchecked(c clusterID) bool {
	b := r.bundles[c]
	return b != nil && b.envelope.Checks != nil && !slices.Contains(r.w.spokes[c].placements[r.id].passed, b.envelope.Checks.Since)
}

// checkSignedChecks looks at a statement that is about to be written.
func (r *placementPass) checkSignedChecks(c clusterID, signed *envelope) {
	last := r.bundles[c]
	switch {
	case signed.Checks != nil && signed.IsRollback():
		r.w.fail(rollbackChecked, "%s on %s", r.id, c)
	case last == nil:
	case signed.History.Fallback == last.Spec.Envelope && r.unchecked(c):
		r.w.fail(fallbackUnchecked, "%s on %s falls back on %s", r.id, c, last.envelope)
	case signed.Checks != nil && signed.Checks.Since == signed.Sequence && signed.History.Since != signed.Sequence:
		r.w.count(checksSignedAgain)
	}
}

// checkEvidence allows a Placement to be Ready, and its first stage to pass, only if each connected cluster that has
// git's content has really passed its checks. A stage's updated clusters must have got its check, too.
func (r *placementPass) checkEvidence(status v1alpha1.PlacementStatus, state condition.State) {
	passed := func(rollout *v1alpha1.RolloutStatus) bool {
		return rollout != nil && len(rollout.Stages) > 0 && rollout.Stages[0].Phase == v1alpha1.StagePassed
	}
	was := r.object.Status.Rollout
	passes := r.object.spec.checks != noChecks && passed(status.Rollout) && !passed(was)
	if status.Rollout == nil || !passes && state.Phase != condition.Ready {
		return
	}
	for _, s := range r.w.spokes {
		b, cluster := r.bundles[s.id], r.in.Clusters[s.id.String()]
		if b == nil || b.envelope.Action != bundle.Apply || r.in.Current(cluster.Name) == nil || !condition.Connected(cluster) || cluster.Spec.Suspend {
			continue
		}
		alone := slices.ContainsFunc(status.Rollout.Rollbacks, func(t v1alpha1.RollbackTarget) bool { return t.Cluster == cluster.Name })
		if alone || v1alpha1.ScopeOf(r.object, v1alpha1.AnnotationHold).Has(cluster.Name) {
			continue
		}
		if state.Phase == condition.Ready && r.unchecked(s.id) {
			r.w.fail(readyUnchecked, "%s on %s", r.id, s.id)
		}
		member := s.id == 0 || r.object.spec.strategy == manualApproval
		updated := b.envelope.History.Rollout == status.Rollout.ID && !b.envelope.IsRollback() && was != nil && was.Phase == v1alpha1.RolloutProgressing
		if passes && member && (r.unchecked(s.id) || updated && b.envelope.Checks == nil) {
			r.w.fail(passedUnchecked, "%s on %s", r.id, s.id)
		}
	}
}
