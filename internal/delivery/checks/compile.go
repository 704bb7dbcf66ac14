// Package checks has the rules of a stage's checks that the hub and the agent share: what is signed, and how
// measurements add up to a result. It makes no request and reads no clock.
package checks

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/expr"
	"pennant.dev/pennant/internal/protocol/bundle"
)

const (
	// MinInterval bounds the load on Prometheus.
	MinInterval = time.Second
	// ReportEvery is how often an agent reports good measurements during a soak, as each report is a write on the hub.
	ReportEvery         = time.Minute
	defaultInterval     = 30 * time.Second
	defaultFailureLimit = 1
)

// Compile returns a stage's checks as a statement carries them, or nil if it has none. An error starts with its field.
func Compile(written []v1alpha1.Check, soak time.Duration) (*bundle.Checks, error) {
	if len(written) == 0 {
		return nil, nil
	}
	compiled := &bundle.Checks{SoakMillis: soak.Milliseconds()}
	for i, check := range written {
		if _, err := CompilePass(check.Pass); err != nil {
			return nil, fmt.Errorf("checks[%d].pass: %w", i, err)
		}
		// Prometheus would take it for a label's value, and find no errors in a series that does not exist.
		if strings.Contains(check.Prometheus.Query, "${{") {
			return nil, fmt.Errorf("checks[%d].prometheus.query: a query takes no expressions: write the value in place of ${{ }}", i)
		}
		interval := defaultInterval
		if check.Interval != nil {
			interval = check.Interval.Duration
		}
		if interval < MinInterval {
			return nil, fmt.Errorf("checks[%d].interval: %s is too short: the least is %s", i, interval, MinInterval)
		}
		compiled.Items = append(compiled.Items, bundle.Check{
			Name: check.Name, Prometheus: check.Prometheus, Pass: check.Pass,
			IntervalMillis: interval.Milliseconds(), FailureLimit: ptr.Deref(check.FailureLimit, defaultFailureLimit),
		})
	}
	return compiled, nil
}

// CompilePass compiles a check's condition.
func CompilePass(source string) (*expr.Formula, error) {
	formula, err := expr.OverResult.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("%w. Every number is a double: write a condition, such as result < 0.01", err)
	}
	if !formula.MayBeBool() {
		return nil, fmt.Errorf("%.200q is not true or false: write a condition, such as result < 0.01", source)
	}
	return formula, nil
}
