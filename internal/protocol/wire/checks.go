package wire

import "pennant.dev/pennant/api/v1alpha1"

// maxCheckResults is how many checks a stage may have.
const maxCheckResults = 8

// CheckResultsOf returns the message for a status, or nil for nil.
func CheckResultsOf(status *v1alpha1.ChecksStatus) *CheckResults {
	if status == nil {
		return nil
	}
	message := &CheckResults{ContentSequence: status.ContentSequence, Sequence: status.Sequence}
	for _, r := range status.Results {
		message.Results = append(message.Results, &CheckResult{
			Name: r.Name, Phase: string(r.Phase), Measurements: r.Measurements, Failures: r.Failures, Value: r.Value, LastFailure: r.LastFailure,
		})
	}
	return message
}

// Status reverses CheckResultsOf. It gives nil for more results than a stage can have, and checks nothing else.
func (x *CheckResults) Status() *v1alpha1.ChecksStatus {
	if x == nil || len(x.GetResults()) > maxCheckResults {
		return nil
	}
	status := &v1alpha1.ChecksStatus{ContentSequence: x.GetContentSequence(), Sequence: x.GetSequence()}
	for _, r := range x.GetResults() {
		status.Results = append(status.Results, v1alpha1.CheckResult{
			Name: r.GetName(), Phase: v1alpha1.CheckPhase(r.GetPhase()), Measurements: r.GetMeasurements(), Failures: r.GetFailures(),
			Value: r.GetValue(), LastFailure: r.GetLastFailure(),
		})
	}
	return status
}
