package rollout

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/window"
	"pennant.dev/pennant/internal/kube/condition"
)

var windowOpens = time.Unix(1e6, 0)

// closedFor returns windows of fleet that bind every cluster, and are closed for these.
func closedFor(clusters ...string) *Windows {
	return &Windows{On: func(cluster string, _ bool) window.State {
		if !slices.Contains(clusters, cluster) {
			return window.State{Bound: true}
		}
		return window.State{Bound: true, Closure: &window.Closure{Message: "night holds it", Opens: windowOpens, Recheck: windowOpens, Namespaces: []string{"fleet"}}}
	}}
}

func TestWhatAClosedWindowHolds(t *testing.T) {
	for name, c := range map[string]struct {
		placement Placement
		cluster   Cluster
		want      string
	}{
		"new content":                    {cluster: running("a", outdated), want: "waits"},
		"a first delivery":               {cluster: running("a", func(c *Cluster) { c.Issued = nil }), want: "waits"},
		"a withdrawal":                   {cluster: running("a", deselected), want: "outside waits"},
		"a deletion":                     {placement: Placement{Deleting: true}, cluster: running("a"), want: "outside waits"},
		"an open one, content offline":   {cluster: running("b", outdated, offline)},
		"an open one, a removal offline": {cluster: running("b", deselected, offline), want: "outside"},
		"not where it is open":           {cluster: running("b", outdated), want: "deliver"},
		"no orphaning":                   {placement: Placement{Orphan: true}, cluster: running("a", deselected), want: "remove"},
		"no re-signing":                  {cluster: running("a", func(c *Cluster) { c.Issued.NeedsResign = true }), want: "resign"},
		"no re-signing of a withdrawal":  {cluster: running("a", deselected, withdrawing, func(c *Cluster) { c.Issued.NeedsResign = true }), want: "remove"},
		"no retry of the same content":   {placement: Placement{Attempt: "2"}, cluster: running("a"), want: "deliver"},
		"no amendment":                   {cluster: running("a", outdated, func(c *Cluster) { c.NeedsAmending = true }), want: "amend waits"},
		"no release":                     {cluster: running("a", deselected, func(c *Cluster) { c.Revoked = true }), want: "release"},
	} {
		p := c.placement
		p.Windows, p.RemovalLimit, p.Clusters = closedFor("a"), 10, []Cluster{c.cluster, running("z", func(c *Cluster) { c.Joined, c.Issued = false, nil })}
		d := Decide(p)
		var got []string
		for what, clusters := range map[string][]string{"deliver": d.Deliver, "remove": d.Remove, "resign": d.Resign, "amend": d.Amend, "release": d.Release, "outside": d.OutsideWindow} {
			if len(clusters) > 0 {
				got = append(got, what)
			}
		}
		if d.Window != nil {
			got = append(got, "waits")
			s := Summarize(p, d)
			i := slices.IndexFunc(s.Verdicts, func(v v1alpha1.Verdict) bool { return v.Reason == ReasonWaitingForWindow })
			if s.State.Reason != ReasonWaitingForWindow || i < 0 || !s.Verdicts[i].OpensAt.Time.Equal(windowOpens) || !d.WakeAt.Equal(windowOpens) {
				t.Errorf("%s: it wakes at %s, with %+v", name, d.WakeAt, s)
			}
		}
		if slices.Sort(got); strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAClosedWindowHoldsNoRequestedRollback(t *testing.T) {
	for target, want := range map[v1alpha1.RollbackTarget]string{{}: "v2", {Release: 1}: "v1", {Cluster: "a"}: "v2"} {
		p := atV3("a")
		p.Windows = closedFor("a")
		ask(p, target)
		wantAfterSettling(t, p, want, ReasonRolledBack)
	}
}

func TestARollbackToContentThatAClusterNeverRanWaitsForItsWindow(t *testing.T) {
	for name, goOn := range map[string]func(*Placement){
		"it opens":      func(p *Placement) { p.Windows = closedFor() },
		"it is skipped": func(p *Placement) { p.Windows.SkippedByFleet = []string{Decide(*p).Window.PlanDigest} },
	} {
		for target, other := range map[v1alpha1.RollbackTarget]string{{Release: 1}: "v1", {Release: 1, Cluster: "missed"}: "v3"} {
			t.Run(name, func(t *testing.T) {
				p := atV3("a", "missed")
				p.Windows = closedFor("a", "missed")
				p.Windows.SkippedByFleet = []string{WindowDigest(p.UID, false, p.Previous)} // That was for "v3".
				ask(p, target)
				s := wantAfterSettling(t, p, other+" v3", ReasonRollbackIncomplete)
				if d := Decide(*p); !strings.Contains(s.State.Message, "night holds it") || !d.WakeAt.Equal(windowOpens) || d.Window.Clusters != 1 {
					t.Errorf("it wakes at %s, with %+v", d.WakeAt, s.State)
				}
				goOn(p)
				wantAfterSettling(t, p, other+" v1", ReasonRolledBack)
			})
		}
	}
}

func TestAnOfflineClusterIsNotSignedAReleaseThatItNeverRan(t *testing.T) {
	p := atV3("a", "missed")
	p.Windows, p.Clusters[0].Connected, p.Clusters[1].Connected = closedFor(), false, false
	ask(p, v1alpha1.RollbackTarget{Release: 1})
	wantAfterSettling(t, p, "v1 v3", ReasonRollbackIncomplete)
}

func TestThePruneGateComesBeforeAClosedWindow(t *testing.T) {
	for _, strategy := range []*Strategy{nil, {Stages: []Stage{{Name: "all"}}}} {
		p := overLimit(running("big", outdated))
		p.Strategy, p.Windows = strategy, closedFor("big")
		d := decideAndRecord(p)
		s := Summarize(*p, d)
		if !asksToPrune(d) || d.Window != nil || s.Verdicts[0].Reason != ReasonAwaitingApproval ||
			strategy != nil && s.Rollout.Stages[0].Phase != v1alpha1.StageAwaitingApproval {
			t.Fatalf("before the approval: %+v", s)
		}
		p.Approved = []v1alpha1.PendingApproval{*d.Approval}
		if d = decideAndRecord(p); d.Approval != nil || d.Window == nil || len(d.Deliver) > 0 {
			t.Fatalf("after it: %+v", d)
		}
		p.Windows = closedFor()
		if d = Decide(*p); len(d.Deliver) != 1 {
			t.Errorf("in the window: %+v", d)
		}
	}
}

func TestAFailoverThatWaitsForAWindowStallsThePlacement(t *testing.T) {
	for lost, want := range map[string]condition.Phase{"old": condition.Stalled, "another": condition.Reconciling} {
		p := Placement{RemovalLimit: 10, Windows: closedFor("new"), Schedule: &Schedule{Copies: 1, Lost: sets.New(lost)}}
		p.Clusters = []Cluster{running("new", func(c *Cluster) { c.Issued = nil }), running("old", deselected, offline)}
		d := Decide(p)
		if state := Summarize(p, d).State; len(d.Deliver)+len(d.Remove) > 0 || state.Phase != want || state.Reason != ReasonWaitingForWindow {
			t.Errorf("with %s lost, it is %+v, after %+v", lost, state, d)
		}
	}
}

// canaryThenWindow has delivered "v4" to the canary a. b and c are in two later stages.
func canaryThenWindow(t *testing.T, windows *Windows) *Placement {
	p := atV3("a", "b", "c")
	p.Strategy = &Strategy{Timeout: time.Minute, Rollback: true, Stages: []Stage{{Name: "canary"}, {Name: "prod"}, {Name: restStage}}}
	p.Clusters[1].Stage, p.Clusters[2].Stage, p.Windows = 1, 2, windows
	commitTo(p, "v4")
	settleOnce(p)
	if !p.Clusters[0].Current() {
		t.Fatal("the canary has not got the change")
	}
	return p
}

func turnUnhealthy(c *Cluster) {
	c.Issued.Report = &Report{Accepted: true, Failed: true, Unhealthy: true, Problem: Problem{Reason: v1alpha1.ReasonUnhealthy}}
}

func TestAClusterThatFailsIsRolledBackAfterItsWindowHasClosed(t *testing.T) {
	p := canaryThenWindow(t, closedFor())
	p.Windows, p.Clusters[0].Issued.WasHealthy = closedFor("a", "b", "c"), false
	turnUnhealthy(&p.Clusters[0])
	if d := Decide(*p); !slices.Equal(d.RollBack, []string{"a"}) {
		t.Errorf("%+v", d)
	}
}

func TestWaitingForAWindowFailsNothing(t *testing.T) {
	p := canaryThenWindow(t, closedFor("b"))
	if s := wantAfterSettling(t, p, "v4 v3 v3", ReasonWaitingForWindow); s.Rollout.Stages[1].Phase != v1alpha1.StageWaitingForWindow {
		t.Errorf("%+v", s.Rollout.Stages)
	}
	p.Now = p.Now.Add(72 * time.Hour)
	turnUnhealthy(&p.Clusters[0])
	if s := settleOnce(p); s.Rollout.Phase != v1alpha1.RolloutProgressing {
		t.Fatalf("an outage of the proven canary left it %s", s.Rollout.Phase)
	}
	p.Windows, p.Clusters[0].Issued.Report = closedFor(), &Report{Accepted: true, Ready: true}
	settleOnce(p)
	wantAfterSettling(t, p, "v4 v4 v4", v1alpha1.ReasonHealthy)
}

func TestAClusterThatWaitsStillShowsTheFailureOfWhatItRuns(t *testing.T) {
	p := Placement{Windows: closedFor("a"), Clusters: []Cluster{running("a", outdated, turnUnhealthy)}}
	d := Decide(p)
	if s := Summarize(p, d); s.Counts.Failed != 1 || s.Verdicts[0].Reason != v1alpha1.ReasonUnhealthy || d.Window == nil {
		t.Errorf("%+v", s)
	}
}

func TestAClusterThatWaitsShowsWhatKeptItsLastChangeFromPassing(t *testing.T) {
	p := Placement{Windows: closedFor("a", "b"), Clusters: []Cluster{running("a", outdated), running("b", outdated)}}
	p.Clusters[0].Issued.Unproven = &Unproven{Problem: Problem{ReasonChecksFailed, "errors is 0.5"}, Failed: true}
	p.Clusters[1].Issued.Report = &Report{Accepted: true, Unhealthy: true, Problem: Problem{v1alpha1.ReasonProgressing, "CrashLoopBackOff"}}
	want := []v1alpha1.ClusterProblem{
		{Cluster: "a", Reason: ReasonChecksFailed, Message: "errors is 0.5"},
		{Cluster: "b", Reason: ReasonWaitingForWindow, Message: "night holds it. CrashLoopBackOff"},
	}
	if got := Summarize(p, Decide(p)).Problems; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestAClusterThatWaitsTakesNoSlot(t *testing.T) {
	p := atV3("a", "b", "c")
	p.Strategy, p.Windows = &Strategy{Stages: []Stage{{Name: "all", MaxConcurrent: new(intstr.FromInt(1))}}}, closedFor("a")
	commitTo(p, "v4")
	if d := Decide(*p); !slices.Equal(d.Deliver, []string{"b"}) || d.Rollout.Stages[0].Phase != v1alpha1.StageProgressing {
		t.Errorf("%+v", d)
	}
}

func TestASkipOfTheWindowServesOneChange(t *testing.T) {
	p := atV3("a")
	p.Windows = closedFor("a")
	commitTo(p, "v4")
	digest := Decide(*p).Window.PlanDigest
	p.Windows.Skipped = []string{digest}
	wantAfterSettling(t, p, "v3", ReasonWaitingForWindow) // That is a tenant's.
	p.Windows.SkippedByFleet = []string{digest}
	wantAfterSettling(t, p, "v4", v1alpha1.ReasonHealthy)

	deleted := *p
	deleted.Deleting = true
	d := Decide(deleted)
	if len(d.Remove) > 0 {
		t.Fatal("it served for the deletion too")
	}
	p.Windows.SkippedByFleet = append(p.Windows.SkippedByFleet, d.Window.PlanDigest)
	if len(Decide(deleted).Remove) != 1 {
		t.Error("a skip of the deletion did not let it through")
	}

	p.Windows.SkippedByFleet = []string{digest}
	commitTo(p, "v5")
	wantAfterSettling(t, p, "v4", ReasonWaitingForWindow)
	p.Clusters[0].Issued.ContentID = "v5"
	commitTo(p, "v4")
	wantAfterSettling(t, p, "v5", ReasonWaitingForWindow)
}

func TestARollbackReachesWhatEarlierWindowsLetThroughAfterAClusterJoins(t *testing.T) {
	p := atV3("a", "b")
	p.Windows = closedFor("b", "c")
	commitTo(p, "v4")
	wantAfterSettling(t, p, "v4 v3", ReasonWaitingForWindow)
	p.Clusters = append(p.Clusters, running("c", func(c *Cluster) { c.ContentID = "v4" }))
	settleOnce(p)
	ask(p, v1alpha1.RollbackTarget{})
	wantAfterSettling(t, p, "v2 v3 v1", ReasonRolledBack)
}

func TestOneApprovalOfARemovalServesForEveryWindow(t *testing.T) {
	p := Placement{Deleting: true, Windows: closedFor("b", "c"), Clusters: []Cluster{running("a"), running("b"), running("c")}}
	d := Decide(p)
	if len(d.Held) != 3 || d.ApprovedRemoval != nil {
		t.Fatalf("before the approval: %+v", d)
	}
	p.Approved = []v1alpha1.PendingApproval{*d.Approval}
	if d = Decide(p); !slices.Equal(d.Remove, []string{"a"}) {
		t.Fatalf("in the first window: %+v", d)
	}
	p.Clusters, p.Windows, p.ApprovedRemoval = p.Clusters[1:], closedFor("c"), d.ApprovedRemoval
	if d = Decide(p); !slices.Equal(d.Remove, []string{"b"}) || d.Approval != nil {
		t.Fatalf("in the second: %+v", d)
	}
	p.ApprovedRemoval = d.ApprovedRemoval
	more, other := p, p
	more.Clusters, other.UID = append(p.Clusters, running("d")), "another"
	if len(Decide(more).Held) != 3 || len(Decide(other).Held) != 2 {
		t.Error("it served for more clusters, or another change")
	}
}

func TestManyOpeningsLeaveRoomForOtherVerdicts(t *testing.T) {
	p := Placement{Windows: &Windows{On: func(cluster string, _ bool) window.State {
		return window.State{Bound: true, Closure: &window.Closure{Message: cluster, Opens: windowOpens.Add(-time.Duration(len(cluster)) * time.Hour)}}
	}}}
	for i := range 200 {
		p.Clusters = append(p.Clusters, running(strings.Repeat("c", i+1), outdated))
	}
	p.Clusters = append(p.Clusters, running("z", offline))
	d := Decide(p)
	verdicts := Summarize(p, d).Verdicts
	last, shared := verdicts[len(verdicts)-1], verdicts[0]
	if got := fmt.Sprint(len(verdicts), len(shared.Clusters), shared.OpensAt == nil, d.Window.Clusters); got != "42 160 true 200" || !strings.Contains(last.Message, "not connected") {
		t.Errorf("got %s, and last %+v", got, last)
	}
	if !reflect.DeepEqual(d.Window.OpensAt, verdicts[len(verdicts)-2].OpensAt) {
		t.Errorf("the first opening is %s", d.Window.OpensAt)
	}
}
