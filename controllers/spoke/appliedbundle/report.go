package appliedbundle

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/protocol/wire"
	"pennant.dev/pennant/internal/spoke/apply"
)

const (
	maxMessageBytes  = 2000
	maxRevisionBytes = 512
)

// report is a wire.BundleReport that can be compared.
type report struct {
	// offer is what the report is about. If it is nil, the hub gets no report.
	offer           *offer
	state           wire.BundleReport_State
	reason, message string
	sequence        int64
	revision        string
	counts          v1alpha1.ObjectCounts
	drift           apply.Drift
	// leftovers holds the hashes of v1alpha1.Leftovers, if listed is true.
	leftovers string
	listed    bool
	// checks is never changed, so comparing the pointer is enough.
	checks *v1alpha1.ChecksStatus
}

var stateForHealth = map[v1alpha1.Health]wire.BundleReport_State{
	v1alpha1.HealthHealthy:     wire.BundleReport_STATE_READY,
	v1alpha1.HealthProgressing: wire.BundleReport_STATE_PROGRESSING,
	v1alpha1.HealthFailed:      wire.BundleReport_STATE_FAILED,
}

// publish reports on a pass. While the offer is not accepted, result is about the
// accepted bundle: it gives the counts, and the offer gives the state.
func (p *placement) publish(ctx context.Context, result apply.Result, err error) {
	if ctx.Err() != nil {
		return // The agent is stopping, which is no failure of the Placement.
	}
	if p.accepted != nil {
		p.checker.Follow(ctx, &p.accepted.statement, err == nil && !p.stored.suspended && result.Health == v1alpha1.HealthHealthy)
	}
	var r report
	switch o, refusal := p.offer, p.offer.refusal(); {
	case refusal != nil:
		r = p.newReport(wire.BundleReport_STATE_REFUSED, refusal.Reason, refusal.Message)
	case err != nil:
		r = p.newReport(wire.BundleReport_STATE_FAILED, v1alpha1.ReasonApplyFailed, err.Error())
	case p.stored.suspended:
		r = p.newReport(wire.BundleReport_STATE_SUSPENDED, v1alpha1.ReasonSuspended,
			fmt.Sprintf("Paused on the cluster by spec.suspend of AppliedBundle %s", nameOf(p.address)))
	case o.is(offerDownloading) && o.err == nil:
		return // advanceOffer has asked for a report if the download is slow.
	case o.is(offerDownloading):
		r = p.newReport(wire.BundleReport_STATE_PROGRESSING, v1alpha1.ReasonProgressing, "Waiting for the hub: "+o.err.Error())
	case o.is(offerLoaded) && o.err != nil:
		r = p.newReport(wire.BundleReport_STATE_FAILED, v1alpha1.ReasonApplyFailed, o.err.Error())
	default:
		r = p.newReport(stateForHealth[result.Health], result.Reason, result.Message)
	}
	if p.cache.err != nil {
		r.message += "; repair would not survive a restart without the hub: " + p.cache.err.Error()
	}
	r.counts, r.drift = result.Counts, result.Drift
	p.reporter.publish(r, p.stored.version)
}

// publishIfSlow reports progress, unless another report is published within progressDelay.
func (p *placement) publishIfSlow(message string) {
	if p.offer.refusal() == nil && !p.stored.suspended {
		p.reporter.publishDelayed(p.newReport(wire.BundleReport_STATE_PROGRESSING, v1alpha1.ReasonProgressing, message), p.stored.version)
	}
}

// newReport returns a report with the accepted sequence, which the hub's next statement must exceed, and the
// leftovers, for which the hub decides whether another Placement wants them.
func (p *placement) newReport(state wire.BundleReport_State, reason, message string) report {
	r := report{offer: p.offer, state: state, reason: reason, message: message, checks: p.checker.Status()}
	if p.accepted != nil {
		r.sequence, r.revision = p.accepted.statement.Sequence, p.accepted.statement.Revision
	} else if p.offer != nil {
		r.sequence = p.offer.floor
	}
	// List the leftovers only if they are those of the offered content: the hub keeps only listed objects for
	// other Placements, so a list for other content could get one deleted.
	if leftovers := p.applier.Leftovers(); leftovers != nil && p.offerHasAcceptedContent() {
		r.leftovers, r.listed = string(leftovers.Hashes), true
	}
	return r
}

func (p *placement) offerHasAcceptedContent() bool {
	if p.accepted == nil || p.offer == nil || p.offer.state == offerRejected {
		return false
	}
	offered, accepted := p.offer.statement, p.accepted.statement
	return offered.Action == accepted.Action && offered.ContentID == accepted.ContentID
}

func (r report) toWire(address bundle.Placement) *wire.BundleReport {
	var leftovers *wire.Leftovers
	if r.listed {
		leftovers = &wire.Leftovers{Hashes: []byte(r.leftovers)}
	}
	return &wire.BundleReport{
		Namespace: address.Namespace, Placement: address.Name, EnvelopeDigest: r.offer.digest,
		State: r.state, Reason: r.reason, Message: r.message, Sequence: r.sequence, Revision: r.revision,
		DriftReason: r.drift.Reason, DriftMessage: r.drift.Message, Leftovers: leftovers, Checks: wire.CheckResultsOf(r.checks),
		Objects: &wire.ObjectCounts{
			Total: r.counts.Total, Healthy: r.counts.Healthy, Progressing: r.counts.Progressing, Failed: r.counts.Failed, Unknown: r.counts.Unknown,
		},
	}
}

// toStatus keeps the transition times of current, and conditions that others have set.
func (r report) toStatus(current v1alpha1.BundleStatus, generation int64) v1alpha1.BundleStatus {
	status := *current.DeepCopy()
	status.ObservedGeneration, status.Objects, status.Checks = generation, r.counts, r.checks
	status.Sequence, status.Revision = r.sequence, text.Line(r.revision, maxRevisionBytes)
	for _, condition := range []struct {
		name  string
		holds bool
	}{
		{v1alpha1.ConditionReady, r.state == wire.BundleReport_STATE_READY},
		{v1alpha1.ConditionReconciling, r.state == wire.BundleReport_STATE_PROGRESSING},
		{v1alpha1.ConditionStalled, r.state == wire.BundleReport_STATE_FAILED || r.state == wire.BundleReport_STATE_REFUSED},
	} {
		next := metav1.Condition{Type: condition.name, Status: metav1.ConditionFalse, Reason: r.reason, Message: r.message, ObservedGeneration: generation}
		if condition.holds {
			next.Status = metav1.ConditionTrue
		}
		if condition.holds || condition.name == v1alpha1.ConditionReady {
			meta.SetStatusCondition(&status.Conditions, next)
		} else {
			meta.RemoveStatusCondition(&status.Conditions, condition.name)
		}
	}
	if r.drift.Reason == "" {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionDrifted)
	} else {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: v1alpha1.ConditionDrifted, Status: metav1.ConditionTrue, Reason: r.drift.Reason, Message: r.drift.Message, ObservedGeneration: generation,
		})
	}
	return status
}
