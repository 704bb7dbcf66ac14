package pass

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/renderer"
)

// RecordHealth updates the fields of a Bundle's status that say when, and for how long, it has been Ready. Call it
// before a new state is written to the conditions. contentSince returns History.Since of the Bundle's statement.
//
// A period of health is measured when it ends. That needs a write anyway, so minHealthyTime costs none.
func RecordHealth(status *v1alpha1.BundleStatus, phase condition.Phase, sequence int64, contentSince func() int64, now time.Time) {
	wasReady := meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady)
	isReady := phase == condition.Ready
	newContent := isReady && sequence != status.HealthySequence && (status.HealthySequence == 0 || contentSince() > status.HealthySequence)
	switch {
	case newContent:
		status.HealthySince, status.LongestHealthy = new(metav1.NewMicroTime(now)), nil
	case isReady && !wasReady:
		status.HealthySince = new(metav1.NewMicroTime(now))
	case wasReady && !isReady:
		status.LongestHealthy = &metav1.Duration{Duration: healthyFor(status, true, now)}
	}
	if isReady {
		status.HealthySequence = sequence
	}
}

// healthyFor returns the longest that a Bundle has been Ready without a break, at the content of its HealthySequence.
func healthyFor(status *v1alpha1.BundleStatus, ready bool, now time.Time) (longest time.Duration) {
	if status.LongestHealthy != nil {
		longest = status.LongestHealthy.Duration
	}
	if ready && status.HealthySince != nil {
		longest = max(longest, now.Sub(status.HealthySince.Time))
	}
	return longest
}

func (b *Bundle) wasHealthy() bool {
	return b.Statement.Action == bundle.Apply && b.Status.HealthySequence >= b.Statement.History.Since
}

// healthySince returns the start of the period of health that the Bundle's content is in, or zero.
func (b *Bundle) healthySince() (since time.Time) {
	if state, _ := condition.Read(b.Status.Conditions, b.Generation); state.Phase == condition.Ready && b.wasHealthy() && b.Status.HealthySince != nil {
		since = b.Status.HealthySince.Time
	}
	return since
}

// hasWorkloads reports whether applying the content may start something that turns healthy and then fails.
func hasWorkloads(content *plan.Content) bool {
	canCrash := func(object renderer.Object) bool {
		return isWorkload(object) || slices.ContainsFunc(content.Policy.HealthChecks, func(check v1alpha1.HealthCheck) bool { return check.Kind == object.Kind })
	}
	return content.Policy.Mode != v1alpha1.ModeObserve && (slices.ContainsFunc(content.Shared.Objects, canCrash) || slices.ContainsFunc(content.Own, canCrash))
}

// isWorkload is true for the kinds that keep pods running, and for custom kinds, whose operators may.
// A Job is none, as it is healthy only once it has finished.
func isWorkload(object renderer.Object) bool {
	group, _, named := strings.Cut(object.APIVersion, "/")
	if !named {
		return object.Kind == "Pod" || object.Kind == "ReplicationController"
	}
	return group == "apps" || (strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io"))
}
