package checks

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// The API's limits.
const (
	maxValueBytes   = 32
	maxFailureBytes = 512
)

// The functions here never change a ChecksStatus. They return the same pointer if there is nothing new.

// Measurement is one answer to a check's query.
type Measurement struct {
	// Value is empty unless there was a number.
	Value string
	// Failure is empty if it passed.
	Failure string
}

// For returns the results that hold under a statement, given earlier ones, which may be nil. New content and a
// retry start afresh. Edited checks keep their failures, and have to pass again.
func For(statement *bundle.Statement, earlier *v1alpha1.ChecksStatus) *v1alpha1.ChecksStatus {
	if earlier != nil && (statement.Action != bundle.Apply || earlier.ContentSequence != statement.History.Since) {
		earlier = nil
	}
	if statement.Checks == nil || earlier != nil && earlier.Sequence == statement.Checks.Since {
		return earlier
	}
	next := &v1alpha1.ChecksStatus{ContentSequence: statement.History.Since, Sequence: statement.Checks.Since}
	for _, check := range statement.Checks.Items {
		result := ResultOf(earlier, check.Name)
		if result.Phase == v1alpha1.CheckPassed {
			result.Phase = v1alpha1.CheckRunning
		}
		next.Results = append(next.Results, withinLimit(result, check))
	}
	return next
}

// ResultOf returns a check's result, which is Running if status lacks it or is nil.
func ResultOf(status *v1alpha1.ChecksStatus, name string) v1alpha1.CheckResult {
	if status != nil {
		for _, result := range status.Results {
			if result.Name == name {
				return result
			}
		}
	}
	return v1alpha1.CheckResult{Name: name, Phase: v1alpha1.CheckRunning}
}

// withinLimit fails a result with too many failures, and cuts its text to the API's limits.
func withinLimit(result v1alpha1.CheckResult, check bundle.Check) v1alpha1.CheckResult {
	if result.Failures > check.FailureLimit {
		result.Phase = v1alpha1.CheckFailed
	}
	result.Value, result.LastFailure = text.Line(result.Value, maxValueBytes), text.Line(result.LastFailure, maxFailureBytes)
	return result
}

// Failed returns the first check that has failed, if any has. status may be nil.
func Failed(status *v1alpha1.ChecksStatus) (_ v1alpha1.CheckResult, found bool) {
	if status != nil {
		for _, result := range status.Results {
			if result.Phase == v1alpha1.CheckFailed {
				return result, true
			}
		}
	}
	return v1alpha1.CheckResult{}, false
}

// Due reports whether a check is still to be measured. One that fails ends all the others.
func Due(status *v1alpha1.ChecksStatus, name string) bool {
	_, failed := Failed(status)
	return !failed && ResultOf(status, name).Phase == v1alpha1.CheckRunning
}

// Add counts a measurement. soaked is true if it began at or after the end of the soak.
func Add(status *v1alpha1.ChecksStatus, check bundle.Check, m Measurement, soaked bool) *v1alpha1.ChecksStatus {
	next := status.DeepCopy()
	for i, result := range next.Results {
		if result.Name != check.Name {
			continue
		}
		result.Measurements++
		result.Value = m.Value
		if m.Failure != "" {
			result.Failures++
			result.LastFailure = m.Failure
		} else if soaked {
			result.Phase = v1alpha1.CheckPassed
		}
		next.Results[i] = withinLimit(result, check)
	}
	return next
}

// Record returns what a Bundle's status is to hold, given what it has and what the agent reports. Either may be nil.
//
// It takes only results of the statement's own checks, for its own content. A verdict is final and failures never
// fall, so an agent that has lost its state changes neither.
func Record(statement *bundle.Statement, stored, reported *v1alpha1.ChecksStatus, now time.Time) *v1alpha1.ChecksStatus {
	if _, failed := Failed(stored); failed && stored.ContentSequence == statement.History.Since {
		return stored
	}
	known := For(statement, stored)
	if statement.Checks == nil || reported == nil || reported.ContentSequence != known.ContentSequence || reported.Sequence != known.Sequence {
		return known
	}
	next := &v1alpha1.ChecksStatus{ContentSequence: known.ContentSequence, Sequence: known.Sequence, HeardTime: new(metav1.NewTime(now).Rfc3339Copy())}
	for _, check := range statement.Checks.Items {
		next.Results = append(next.Results, withinLimit(merge(ResultOf(known, check.Name), ResultOf(reported, check.Name)), check))
	}
	if slices.Equal(next.Results, known.Results) {
		return known
	}
	return next
}

func merge(known, reported v1alpha1.CheckResult) v1alpha1.CheckResult {
	if known.Phase != v1alpha1.CheckRunning || reported.Measurements < 1 {
		return known
	}
	if reported.Phase != v1alpha1.CheckPassed && reported.Phase != v1alpha1.CheckFailed {
		reported.Phase = v1alpha1.CheckRunning
	}
	if reported.Failures < known.Failures {
		reported.Failures, reported.LastFailure = known.Failures, known.LastFailure
	}
	return reported
}
