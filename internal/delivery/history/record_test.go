package history

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/sources"
)

// recording is a Recorder, with the hub that it observes and writes to.
type recording struct {
	*Recorder
	seen    Observation
	runs    map[string]Run
	content map[string]string
	stored  map[int64]*v1alpha1.Release
	writes  int
}

func newRecording(t *testing.T) *recording {
	source, err := sources.FromDir(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	r := &recording{Recorder: &Recorder{}, runs: map[string]Run{}, stored: map[int64]*v1alpha1.Release{}}
	r.seen = Observation{
		Now: time.Unix(1000, 0), Runs: maps.All(r.runs), NewRuns: maps.All(r.runs), HasBundle: func(string) bool { return true },
		Plan:    &Plan{Source: source, Spec: func() v1alpha1.ReleaseSpec { return v1alpha1.ReleaseSpec{Placement: "web"} }},
		Rollout: &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutProgressing},
	}
	return r
}

func (r *recording) pass(after time.Duration) {
	r.seen.Now = r.seen.Now.Add(after)
	if r.seen.Plan != nil {
		r.seen.Plan.Content = maps.All(r.content)
	}
	r.Observe(r.seen)
	for due := r.Due(r.seen.Now, false); due != nil; due = r.Due(r.seen.Now, false) {
		r.stored[due.Spec.Number] = due.DeepCopy()
		r.writes++
		r.Written()
	}
}

func TestOnlyAChangeOfContentStartsARelease(t *testing.T) {
	for name, c := range map[string]struct {
		next map[string]string
		want int
	}{
		"the same content":              {map[string]string{"a": "1", "b": "1"}, 1},
		"one cluster's content changes": {map[string]string{"a": "1", "b": "2"}, 2},
		"a cluster joins":               {map[string]string{"a": "1", "b": "1", "c": "1"}, 1},
		"a cluster leaves":              {map[string]string{"a": "1"}, 1},
		"nothing renders":               {map[string]string{"a": "", "b": ""}, 1},
		"no cluster stays":              {map[string]string{"c": "1"}, 2},
	} {
		r := newRecording(t)
		r.content = map[string]string{"a": "1", "b": "1"}
		r.pass(0)
		r.Recorder, r.content = Resume(r.stored[1].DeepCopy()), c.next
		r.pass(time.Second)
		if len(r.stored) != c.want || (r.stored[1].Status.Phase == v1alpha1.ReleaseSuperseded) != (c.want == 2) {
			t.Errorf("%s: %d Releases, the first %s; want %d", name, len(r.stored), r.stored[1].Status.Phase, c.want)
		}
	}
}

func TestTheFixOfAClusterThatDidNotRenderIsARelease(t *testing.T) {
	r := newRecording(t)
	for _, content := range []map[string]string{{"a": "1", "b": "1"}, {"a": "2", "b": ""}, {"a": "2", "b": "2"}} {
		r.content = content
		r.pass(time.Second)
		r.runs["b"] = Run{Content: "1"}
	}
	if len(r.stored) != 3 {
		t.Errorf("there are %d Releases", len(r.stored))
	}
}

func TestNamesAreAddedOnceToTheReleaseThatLacksThem(t *testing.T) {
	r := newRecording(t)
	r.content = map[string]string{"a": "1", "broken": ""}
	r.pass(0)
	r.seen.Plan.Names = func(cluster string) string { return "of " + cluster }
	for range 4 {
		r.pass(time.Hour)
	}
	if table, err := TableOf(r.stored[1]); err != nil || r.writes != 2 || len(table) != 1 || table["a"].Names != "of a" {
		t.Errorf("after %d writes, the table is %+v (%v)", r.writes, table, err)
	}
}

func TestAReleaseTakesTwoWritesHoweverManyClustersAcceptIt(t *testing.T) {
	const clusters = 500
	r := newRecording(t)
	r.content = map[string]string{"late": "1"}
	for i := range clusters {
		r.content[fmt.Sprint(i)] = "1"
	}
	r.pass(0)
	for i := range clusters {
		r.runs[fmt.Sprint(i)] = Run{Content: "1", Since: r.seen.Now.Unix()}
		r.pass(100 * time.Millisecond)
	}
	r.seen.Rollout.Phase = v1alpha1.RolloutComplete
	r.pass(0)
	r.pass(time.Hour)
	if r.writes != 2 {
		t.Errorf("it took %d writes", r.writes)
	}

	r.runs["late"] = Run{Content: "1", Since: r.seen.Now.Unix()}
	r.pass(0)
	r.pass(r.DueAt().Sub(r.seen.Now))
	table, err := TableOf(r.stored[1])
	if err != nil || r.writes != 3 || !slices.Equal(table["late"].Runs, []Run{r.runs["late"]}) || len(table["7"].Runs) != 1 {
		t.Errorf("after %d writes, a cluster that came back has %+v (%v)", r.writes, table["late"], err)
	}
}

func TestAReleaseIsNotRolledBackUntilItsClustersAre(t *testing.T) {
	r := newRecording(t)
	r.content = map[string]string{"a": "1"}
	for _, step := range []struct {
		rollout v1alpha1.RolloutPhase
		want    v1alpha1.ReleasePhase
	}{
		{v1alpha1.RolloutComplete, v1alpha1.ReleaseComplete}, {v1alpha1.RolloutProgressing, v1alpha1.ReleaseComplete},
		{v1alpha1.RolloutRollingBack, v1alpha1.ReleaseHalted}, {v1alpha1.RolloutRolledBack, v1alpha1.ReleaseRolledBack},
		{v1alpha1.RolloutProgressing, v1alpha1.ReleaseProgressing},
	} {
		r.seen.Rollout.Phase = step.rollout
		r.pass(time.Second)
		if got := r.stored[1].Status; got.Phase != step.want || (got.FinishTime == nil) != (step.want == v1alpha1.ReleaseProgressing) {
			t.Errorf("with the rollout %s, the Release is %s since %v", step.rollout, got.Phase, got.FinishTime)
		}
	}
}
