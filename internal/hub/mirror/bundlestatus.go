package mirror

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/hub/status"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/protocol/wire"
)

// bundleWriter writes the status of Bundles.
type bundleWriter struct {
	*shared
	queue  *queue[client.ObjectKey]
	bursts bursts
}

// write uses a report only if it is about the Bundle's current envelope, so that the status of old
// content is never shown for new content.
func (w *bundleWriter) write(ctx context.Context, key client.ObjectKey) error {
	current, err := index.Find[v1alpha1.Bundle](ctx, w.cache, key)
	if current == nil || err != nil {
		return err
	}
	if owned, err := w.ownsCluster(ctx, current.Spec.Cluster); !owned {
		return err
	}
	session, silent := w.Deliveries.Lookup(current.Spec.Cluster)
	var report *wire.BundleReport
	if session != nil {
		report = session.reportOn(key)
	}
	if report == nil && !silent {
		return nil
	}
	if current, err = w.Bundles.Whole(ctx, current); current == nil {
		return err
	}
	// Postpone only a Ready report, and only while the status shows that it is out of date.
	if report.GetState() == wire.BundleReport_STATE_READY && current.Status.ObservedGeneration != current.Generation &&
		w.bursts.postpone(placementOf(current), key, w.queue.add) {
		return nil
	}
	updated := current.DeepCopy()
	switch {
	case silent:
		recordState(updated, condition.Unknown.Because(v1alpha1.ReasonOffline, "Cluster %s is offline", current.Spec.Cluster), 0, nil)
	case report != nil && report.GetEnvelopeDigest() == bundle.Digest([]byte(current.Spec.Envelope)):
		recordReport(updated, report)
	}
	if equality.Semantic.DeepEqual(current.Status, updated.Status) {
		return nil
	}
	if err := w.confirmOwnership(ctx, current.Spec.Cluster); err != nil {
		return err
	}
	if err := w.Live.Status().Update(ctx, updated); err != nil {
		return client.IgnoreNotFound(err)
	}
	// The Placement controller replaces most refused Bundles at once, so emit an event that outlasts the status.
	if report.GetState() == wire.BundleReport_STATE_REFUSED {
		w.events.Eventf(updated, nil, corev1.EventTypeWarning, cleanReason(report.GetReason()), "Verify", "%s",
			text.Line("Cluster "+current.Spec.Cluster+" refused the bundle: "+report.GetMessage(), status.MaxEventBytes))
	}
	return nil
}

// clusterOfBundle reads the cluster from a name that v1alpha1.BundleName made.
func clusterOfBundle(key client.ObjectKey) string {
	return key.Name[strings.LastIndex(key.Name, ".")+1:]
}

func placementOf(b *v1alpha1.Bundle) client.ObjectKey {
	return client.ObjectKey{Namespace: b.Namespace, Name: b.Spec.Placement}
}

func recordReport(b *v1alpha1.Bundle, report *wire.BundleReport) {
	state := condition.State{Phase: condition.Unknown, Reason: cleanReason(report.GetReason()), Message: text.Line(report.GetMessage(), wire.MaxMessageBytes)}
	switch report.GetState() {
	case wire.BundleReport_STATE_UNKNOWN: // As for an offline cluster, the rest of the status is the last known.
		recordState(b, state, 0, nil)
		return
	case wire.BundleReport_STATE_READY:
		state.Phase = condition.Ready
	case wire.BundleReport_STATE_PROGRESSING, wire.BundleReport_STATE_SUSPENDED:
		state.Phase = condition.Reconciling
	case wire.BundleReport_STATE_FAILED, wire.BundleReport_STATE_REFUSED:
		state.Phase = condition.Stalled
	}
	sequence := report.GetSequence()
	contentSince := sync.OnceValue(func() int64 {
		statement, _ := bundle.Peek(b.Spec.Envelope)
		return cmp.Or(statement.History.Since, sequence)
	})
	recordState(b, state, sequence, contentSince)
	if sequence > b.Status.Sequence && b.Status.Sequence < contentSince() && contentSince() <= sequence {
		b.Status.AcceptedTime = new(metav1.Now().Rfc3339Copy())
	}
	condition.SetIf(&b.Status.Observed, v1alpha1.ConditionDrifted, report.GetDriftReason() != "",
		cleanReason(report.GetDriftReason()), text.Line(report.GetDriftMessage(), wire.MaxMessageBytes))
	recordChecks(b, report.GetChecks())
	counts := report.GetObjects()
	b.Status.Sequence = sequence
	b.Status.Revision = text.Line(report.GetRevision(), maxRevisionBytes)
	b.Status.Leftovers = nil
	if leftovers := report.GetLeftovers(); leftovers != nil && len(leftovers.GetHashes()) <= v1alpha1.MaxLeftoverBytes {
		b.Status.Leftovers = &v1alpha1.Leftovers{Hashes: leftovers.GetHashes()}
	}
	b.Status.Objects = v1alpha1.ObjectCounts{
		Total: counts.GetTotal(), Healthy: counts.GetHealthy(), Progressing: counts.GetProgressing(),
		Failed: counts.GetFailed(), Unknown: counts.GetUnknown(),
	}
}

// recordState writes a state to a Bundle's status. The agent's sequence and contentSince matter only if the state is Ready.
func recordState(b *v1alpha1.Bundle, state condition.State, sequence int64, contentSince func() int64) {
	pass.RecordHealth(&b.Status, state.Phase, sequence, contentSince, time.Now())
	state.Write(&b.Status.Observed, b.Generation)
}

const maxRevisionBytes = 512

var reasonPattern = regexp.MustCompile(`^[A-Z][A-Za-z0-9]{0,63}$`)

func cleanReason(reported string) string {
	if reasonPattern.MatchString(reported) {
		return reported
	}
	return "Unspecified"
}
