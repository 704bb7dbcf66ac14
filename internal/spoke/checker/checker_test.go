package checker

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/checks"
	"pennant.dev/pennant/internal/protocol/bundle"
)

func TestWhenItMeasures(t *testing.T) {
	// A step changes what the agent has, at a second.
	type step struct {
		at              int
		healthy         bool
		content, checks int64
	}
	begin := step{0, true, 1, 1}
	for name, c := range map[string]struct {
		soak          int64
		steps         []step
		failAt, wants []int
		phase         v1alpha1.CheckPhase
	}{
		"at each interval, and at the end of the soak": {70, []step{begin}, nil, []int{30, 60, 70}, v1alpha1.CheckPassed},
		"once without a soak":                          {0, []step{begin}, nil, []int{0}, v1alpha1.CheckPassed},
		"not before the content is healthy":            {70, []step{{0, false, 1, 1}}, nil, nil, v1alpha1.CheckRunning},
		"a whole interval after a failure":             {70, []step{begin}, []int{60}, []int{30, 60, 90}, v1alpha1.CheckPassed},
		"no more after too many":                       {700, []step{begin}, []int{30, 90}, []int{30, 60, 90}, v1alpha1.CheckFailed},
		"a break starts the soak again":                {50, []step{begin, {40, false, 1, 1}, {45, true, 1, 1}}, nil, []int{30, 75, 95}, v1alpha1.CheckPassed},
		"and forgets no failure":                       {50, []step{begin, {40, false, 1, 1}, {45, true, 1, 1}}, []int{30, 75}, []int{30, 75}, v1alpha1.CheckFailed},
		"another pass changes nothing":                 {50, []step{begin, {20, true, 1, 1}, {99, true, 1, 1}}, nil, []int{30, 50}, v1alpha1.CheckPassed},
		"an edit keeps the soak and the failures":      {50, []step{begin, {40, true, 1, 2}}, []int{30, 50}, []int{30, 50}, v1alpha1.CheckFailed},
		"an edited check has to pass again":            {10, []step{begin, {40, true, 1, 2}}, nil, []int{10, 40}, v1alpha1.CheckPassed},
		"a retry starts afresh":                        {50, []step{begin, {70, true, 2, 2}}, []int{30, 60}, []int{30, 60, 100, 120}, v1alpha1.CheckPassed},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var mu sync.Mutex
				var measured []int
				start := time.Now()
				checker := &Checker{Changed: func() {}, Measure: func(_ context.Context, user string, _ bundle.Check) (m checks.Measurement) {
					mu.Lock()
					defer mu.Unlock()
					second := int(time.Since(start).Seconds())
					measured = append(measured, second)
					if slices.Contains(c.failAt, second) || user != "system:serviceaccount:team:deployer" {
						m.Failure = "too high"
					}
					return m
				}}
				// The clock of a synctest bubble is not the machine's.
				for _, s := range c.steps {
					time.Sleep(time.Duration(s.at)*time.Second - time.Since(start))
					checker.Follow(t.Context(), &bundle.Statement{
						Action: bundle.Apply, History: bundle.History{Since: s.content}, ServiceAccount: v1alpha1.ServiceAccountReference{Namespace: "team", Name: "deployer"},
						Checks: &bundle.Checks{Since: s.checks, SoakMillis: c.soak * 1000, Items: []bundle.Check{{Name: "errors", IntervalMillis: 30_000, FailureLimit: 1}}},
					}, s.healthy)
				}
				time.Sleep(time.Hour)
				result := checks.ResultOf(checker.Status(), "errors")
				mu.Lock()
				defer mu.Unlock()
				if !slices.Equal(measured, c.wants) || result.Phase != c.phase {
					t.Errorf("it measured at %v, with %+v; want %v and %s", measured, result, c.wants, c.phase)
				}
			})
		})
	}
}

func TestOnlyTheFirstValueAFailureAndAVerdictAreReportedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, reports := time.Now(), make(chan int, 200)
		second := func() int { return int(time.Since(start).Seconds()) }
		checker := &Checker{Changed: func() { reports <- second() }, Measure: func(context.Context, string, bundle.Check) (m checks.Measurement) {
			if second() == 70 {
				m.Failure = "too high"
			}
			return m
		}}
		checker.Follow(t.Context(), &bundle.Statement{
			Action: bundle.Apply, Checks: &bundle.Checks{Since: 1, SoakMillis: 150_000, Items: []bundle.Check{{Name: "errors", IntervalMillis: 1000, FailureLimit: 1}}},
		}, true)
		time.Sleep(time.Hour)
		var reported []int
		for len(reports) > 0 {
			reported = append(reported, <-reports)
		}
		if result := checks.ResultOf(checker.Status(), "errors"); !slices.Equal(reported, []int{1, 61, 70, 130, 150}) || result.Measurements != 150 {
			t.Errorf("it reported at %v, with %+v", reported, result)
		}
	})
}
