package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/bundle"
	"pennant.dev/pennant/internal/health"
	"pennant.dev/pennant/internal/text"
)

// A message names this many objects, each in this many bytes.
const (
	namedObjects    = 3
	maxFindingBytes = 600
)

// Result is where a Placement stands after a pass.
type Result struct {
	// Health is Healthy, Progressing or Failed.
	Health v1alpha1.Health
	// Reason is that of the Ready condition.
	Reason  string
	Message string
	Counts  v1alpha1.ObjectCounts
	// RetryAt is when to run another pass, even if nothing wakes the Owner. It may be zero.
	RetryAt time.Time
}

// gravity orders the reasons, the gravest first.
var gravity = []string{
	v1alpha1.ReasonConflict, v1alpha1.ReasonApplyFailed, v1alpha1.ReasonPruneFailed, v1alpha1.ReasonUnhealthy, v1alpha1.ReasonProgressing,
}

// finding is one object that keeps a Placement from being ready.
type finding struct {
	id objectID
	problem
}

func (p *pass) judge() Result {
	result := Result{RetryAt: p.retryAt}
	var findings []finding
	note := func(id objectID, found problem, a *attempts) {
		found.reason = cmp.Or(found.reason, v1alpha1.ReasonProgressing)
		findings = append(findings, finding{id, found})
		// A retry that fell due while the pass ran has yet to be made.
		if a.problem != nil && a.retryAt.After(p.started) {
			result.RetryAt = earliest(result.RetryAt, a.retryAt)
		}
	}

	p.engine.mu.Lock()
	for _, t := range p.targets {
		verdict, reason := p.verdictOn(t)
		if result.Counts.Add(verdict.Health); verdict.Health != v1alpha1.HealthHealthy {
			note(t.id, problem{reason, verdict.Message}, &t.attempts)
		}
	}
	p.engine.mu.Unlock()
	for id, a := range p.removals {
		note(id, *a.problem, a)
	}

	switch action := p.Content.statement.Action; {
	case len(findings) > 0:
		result.Health, result.Reason, result.Message = summarize(findings)
	case action == bundle.Apply:
		result.Health, result.Reason = v1alpha1.HealthHealthy, v1alpha1.ReasonHealthy
		result.Message = text.Count(result.Counts.Total, "object") + " applied and healthy"
	case action == bundle.Orphan:
		result.Health, result.Reason, result.Message = v1alpha1.HealthHealthy, v1alpha1.ReasonWithdrawn, "Withdrawn; its objects were left running"
	default:
		result.Health, result.Reason, result.Message = v1alpha1.HealthHealthy, v1alpha1.ReasonWithdrawn, "Withdrawn"
	}
	return result
}

// verdictOn judges only an object that is known to have the wanted content. The
// caller holds the lock.
func (p *pass) verdictOn(t *target) (_ health.Verdict, reason string) {
	if obstacle := t.obstacle(); obstacle != nil {
		if obstacle.reason == "" {
			return health.Verdict{Health: v1alpha1.HealthProgressing, Message: obstacle.message}, ""
		}
		return health.Verdict{Health: v1alpha1.HealthFailed, Message: obstacle.message}, obstacle.reason
	}
	live, exists := p.engine.live(t.id)
	verdict := live.verdict
	if !exists {
		verdict, exists = p.engine.pastRun(t)
	} else if live.hash != t.object.hash && !p.Content.recalled {
		exists = false
	}
	switch w := p.engine.watches[t.id.kind]; {
	case !exists:
		return health.Verdict{Health: v1alpha1.HealthProgressing, Message: "not applied yet"}, ""
	case t.object.ignoreHealth:
		return health.Verdict{Health: v1alpha1.HealthHealthy}, ""
	case !w.sound():
		message := "its kind is not being watched yet"
		if w != nil && w.err != nil {
			message = "its kind cannot be watched: " + explain(t.id, w.err)
		}
		return health.Verdict{Health: v1alpha1.HealthUnknown, Message: message}, ""
	case verdict.Health == v1alpha1.HealthFailed:
		return verdict, v1alpha1.ReasonUnhealthy
	}
	return verdict, ""
}

func summarize(findings []finding) (_ v1alpha1.Health, reason, message string) {
	slices.SortFunc(findings, func(a, b finding) int {
		return cmp.Or(
			cmp.Compare(slices.Index(gravity, a.reason), slices.Index(gravity, b.reason)),
			cmp.Compare(stepOf(a.id.kind), stepOf(b.id.kind)),
			cmp.Compare(a.id.kind.Kind, b.id.kind.Kind), cmp.Compare(a.id.namespace, b.id.namespace), cmp.Compare(a.id.name, b.id.name),
			cmp.Compare(a.message, b.message),
		)
	})
	var parts []string
	for _, f := range findings[:min(len(findings), namedObjects)] {
		parts = append(parts, text.Line(f.id.String()+": "+f.message, maxFindingBytes))
	}
	if more := len(findings) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	if reason = findings[0].reason; reason == v1alpha1.ReasonProgressing {
		return v1alpha1.HealthProgressing, reason, strings.Join(parts, "; ")
	}
	return v1alpha1.HealthFailed, reason, strings.Join(parts, "; ")
}

// earliest returns the earlier of two times, where zero means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}
