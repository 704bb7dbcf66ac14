package bundle

import (
	"reflect"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
)

// Checks are what an agent is to measure while its content is healthy.
type Checks struct {
	// Since is the sequence, and Time the Unix milliseconds, at which these very checks were first signed.
	Since int64 `json:"since"`
	Time  int64 `json:"time"`
	// SoakMillis is how long the content must have been healthy before a measurement can pass its check.
	SoakMillis int64   `json:"soakMillis,omitempty"`
	Items      []Check `json:"items"`
}

// Check is a v1alpha1.Check with its defaults filled in.
type Check struct {
	Name           string                   `json:"name"`
	Prometheus     v1alpha1.PrometheusQuery `json:"prometheus"`
	Pass           string                   `json:"pass"`
	IntervalMillis int64                    `json:"intervalMillis"`
	FailureLimit   int32                    `json:"failureLimit"`
}

// Soak returns SoakMillis as a duration.
func (c *Checks) Soak() time.Duration { return time.Duration(c.SoakMillis) * time.Millisecond }

// Interval returns IntervalMillis as a duration.
func (c Check) Interval() time.Duration { return time.Duration(c.IntervalMillis) * time.Millisecond }

// Same reports whether both ask for the same, whenever they were signed. Either may be nil.
func (c *Checks) Same(other *Checks) bool {
	if c == nil || other == nil {
		return c == other
	}
	return c.SoakMillis == other.SoakMillis && reflect.DeepEqual(c.Items, other.Items)
}
