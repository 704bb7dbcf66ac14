package checks

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/protocol/bundle"
)

func TestBadChecksAreRefusedWithTheirField(t *testing.T) {
	for want, check := range map[string]v1alpha1.Check{
		"is not valid CEL over result":    {Pass: "value < 1"},
		"Every number is a double":        {Pass: "result == '0'"},
		"takes no expressions":            {Pass: "true", Prometheus: v1alpha1.PrometheusQuery{Query: `up{app="${{ values.app }}"}`}},
		"is not true or false":            {Pass: "result + 1.0"},
		"checks[1].interval: 10ms is too": {Pass: "true", Interval: &metav1.Duration{Duration: 10 * time.Millisecond}},
	} {
		if _, err := Compile([]v1alpha1.Check{{Pass: "result < 1"}, check}, 0); err == nil || !strings.HasPrefix(err.Error(), "checks[1].") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAConditionNeedsNoDecimalPoints(t *testing.T) {
	for _, c := range []struct {
		pass      string
		good, bad float64
	}{
		{"result == 0", 0, 0.5},
		{"result != -1", 1, -1},
		{"result in [0, 1]", 1, 0.5},
		{"result * 100 < 1", 0.001, 0.02},
		{"result > 99/100", 1, 0.5},
		{"math.abs(result - 1) <= 0.1", 0.95, 2},
	} {
		formula, err := CompilePass(c.pass)
		if err != nil {
			t.Error(err)
			continue
		}
		for _, result := range []float64{c.good, c.bad} {
			if got, err := formula.Eval(map[string]any{"result": result}); err != nil || got != (result == c.good) {
				t.Errorf("%s gives %v for %v (%v)", c.pass, got, result, err)
			}
		}
	}
}

func TestWhatTheHubTakesOfAReport(t *testing.T) {
	type result = v1alpha1.CheckResult
	const running, passed, failed = v1alpha1.CheckRunning, v1alpha1.CheckPassed, v1alpha1.CheckFailed
	statement := &bundle.Statement{Action: bundle.Apply, History: bundle.History{Since: 5}, Checks: &bundle.Checks{Since: 6, Items: []bundle.Check{{Name: "errors", FailureLimit: 1}}}}
	of := func(content, sequence int64, phase v1alpha1.CheckPhase, failures int32) *v1alpha1.ChecksStatus {
		return &v1alpha1.ChecksStatus{ContentSequence: content, Sequence: sequence, Results: []result{{Name: "errors", Phase: phase, Measurements: 3, Failures: failures}}}
	}
	other, long := of(5, 6, passed, 0), of(5, 6, running, 1)
	other.Results[0].Name = "other"
	long.Results[0].Value, long.Results[0].LastFailure = strings.Repeat("9", 99), strings.Repeat("\x1b[31m\n", 999)
	for name, c := range map[string]struct {
		stored, reported *v1alpha1.ChecksStatus
		phase            v1alpha1.CheckPhase
		failures         int32
	}{
		"a pass":                            {nil, of(5, 6, passed, 1), passed, 1},
		"no result":                         {nil, nil, running, 0},
		"a pass of other content":           {of(4, 4, passed, 0), of(4, 6, passed, 0), running, 0},
		"a pass from before an edit":        {of(5, 5, passed, 1), of(5, 5, passed, 1), running, 1},
		"a pass of another check":           {nil, other, running, 0},
		"a pass with too many failures":     {nil, of(5, 6, passed, 2), failed, 2},
		"an unknown phase":                  {nil, of(5, 6, "Fine", -4), running, 0},
		"failures that the agent has lost":  {of(5, 6, running, 1), of(5, 6, running, 0), running, 1},
		"a failure is final, edited or not": {of(5, 5, failed, 2), of(5, 6, passed, 0), failed, 2},
		"and so is a pass":                  {of(5, 6, passed, 0), of(5, 6, failed, 2), passed, 0},
		"a retry starts afresh":             {of(4, 4, failed, 2), nil, running, 0},
		"long text":                         {nil, long, running, 1},
	} {
		status := Record(statement, c.stored, c.reported, time.Unix(1, 0))
		got := status.Results[0]
		if len(status.Results) != 1 || got.Name != "errors" || got.Phase != c.phase || got.Failures != c.failures {
			t.Errorf("%s: got %+v", name, status)
		}
		if len(got.Value) > maxValueBytes || len(got.LastFailure) > maxFailureBytes || strings.ContainsAny(got.LastFailure, "\x1b\n") {
			t.Errorf("%s: its text is not cut and cleaned: %+v", name, got)
		}
		if Record(statement, status, c.reported, time.Unix(2, 0)) != status {
			t.Errorf("%s: the same report again is a write", name)
		}
	}
	if got := Record(&bundle.Statement{Action: bundle.Apply, History: bundle.History{Since: 5}}, nil, of(5, 6, passed, 0), time.Time{}); got != nil {
		t.Errorf("a statement without checks has the results %+v", got)
	}
}
