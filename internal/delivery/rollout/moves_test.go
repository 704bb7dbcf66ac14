package rollout_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/delivery/window"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// scheduled returns a Placement whose clusters are named for what is true of them. Those called new are chosen.
func scheduled(copies int, clusters string) rollout.Placement {
	now := time.Unix(1e9, 0)
	p := rollout.Placement{Now: now, RemovalLimit: 10, Schedule: &rollout.Schedule{Copies: copies, Surplus: sets.New[string]()}}
	for _, name := range slices.Sorted(strings.FieldsSeq(clusters)) {
		is := func(word string) bool { return strings.Contains(name, word) }
		healthyFor := time.Hour
		if is("starting") {
			healthyFor = time.Second
		}
		c := rollout.Cluster{Name: name, Attached: true, Joined: true, Connected: !is("offline"), Selected: is("new"), Issued: &rollout.Issued{
			Action: bundle.Apply, ContentID: "v1", WasHealthy: !is("down"), HealthyFor: healthyFor, MinHealthyTime: time.Minute,
			Report: &rollout.Report{Ready: !is("down"), Since: now.Add(-healthyFor), Problem: rollout.Problem{Reason: v1alpha1.ReasonProgressing}},
		}}
		if c.Selected {
			c.ContentID = "v1"
		}
		if is("outdated") {
			c.Issued.ContentID = "v0"
		}
		if is("reconnected") {
			c.HeardSince = now
		}
		if is("surplus") {
			p.Schedule.Surplus.Insert(name)
		}
		p.Clusters = append(p.Clusters, c)
	}
	return p
}

func TestAnOldCopyGoesOnlyForANewOneThatIsReady(t *testing.T) {
	for _, test := range []struct {
		copies                   int
		clusters, remove, reason string
	}{
		{1, "old new", "old", v1alpha1.ReasonHealthy},
		{1, "old new-down", "", v1alpha1.ReasonProgressing},
		{1, "old new-starting", "", v1alpha1.ReasonProgressing},
		{1, "old new-outdated", "", v1alpha1.ReasonProgressing},
		{1, "old new-offline", "", rollout.ReasonMoving},
		{1, "old new-reconnected", "", rollout.ReasonMoving},
		{1, "old-offline new-down", "", v1alpha1.ReasonProgressing},
		{2, "old-a-down old-b new new-down", "old-a-down", v1alpha1.ReasonProgressing},
		{2, "old new", "", rollout.ReasonNoReplacement},
		{1, "surplus-down new-down", "surplus-down", v1alpha1.ReasonProgressing},
		{1, "surplus-offline new-down", "", v1alpha1.ReasonProgressing},
		{1, "old", "", rollout.ReasonAwaitingApproval},
	} {
		p := scheduled(test.copies, test.clusters)
		d := rollout.Decide(p)
		if got, state := strings.Join(d.Remove, " "), rollout.Summarize(p, d).State; got != test.remove || state.Reason != test.reason {
			t.Errorf("of %s, it withdraws from %q, and is %s: %s", test.clusters, got, state.Reason, state.Message)
		}
	}
}

func TestDeletingAndOrphaningWaitForNoReplacement(t *testing.T) {
	deleting, orphaning := scheduled(1, "old new-down"), scheduled(1, "old new-down")
	deleting.Deleting, orphaning.Orphan = true, true
	for _, p := range []rollout.Placement{deleting, orphaning} {
		if d := rollout.Decide(p); !slices.Contains(d.Remove, "old") {
			t.Errorf("it withdraws from %v", d.Remove)
		}
	}
}

func TestMovingOneAtATimeIsNoWayAroundTheRemovalLimit(t *testing.T) {
	p := scheduled(2, "old-a old-b new new-down")
	p.RemovalLimit = 1
	if d := rollout.Decide(p); len(d.Remove) > 0 || len(d.Held) != 1 {
		t.Errorf("it withdraws from %v, and holds %v", d.Remove, d.Held)
	}
}

// onlyNewHasReturned has content for every cluster.
type onlyNewHasReturned struct{}

func (onlyNewHasReturned) Has(_ int64, cluster string) (bool, error) { return cluster != "old", nil }
func (onlyNewHasReturned) Ran(int64, string) bool                    { return true }
func (onlyNewHasReturned) Load(int64, string) error                  { return nil }

func TestAnOldCopyIsRolledBackWithItsPlacement(t *testing.T) {
	for name, test := range map[string]struct {
		held, suspended  bool
		release          int64
		rollBack, reason string
	}{
		"the rollout":  {rollBack: "old", reason: rollout.ReasonRollingBack},
		"with a hold":  {held: true, rollBack: "old", reason: rollout.ReasonRollingBack},
		"to a Release": {release: 1, rollBack: "old", reason: rollout.ReasonRollingBack},
		"suspended":    {suspended: true, release: 1, reason: rollout.ReasonRollbackIncomplete},
	} {
		p := scheduled(1, "old new-outdated")
		p.Previous, p.Releases, p.Held = rollout.Decide(p).Rollout, onlyNewHasReturned{}, test.held
		p.Previous.Phase = v1alpha1.RolloutRolledBack
		if test.release != 0 {
			p.Previous.Rollbacks = []v1alpha1.RollbackTarget{{Release: test.release}}
		}
		old := &p.Clusters[1]
		old.Held, old.Suspended, old.Issued.History = test.held, test.suspended, bundle.History{Rollout: p.Previous.ID, Fallback: "earlier"}
		d := rollout.Decide(p)
		if state := rollout.Summarize(p, d).State; strings.Join(d.RollBack, " ") != test.rollBack || state.Reason != test.reason {
			t.Errorf("%s: it rolls back %v, and is %+v", name, d.RollBack, state)
		}
	}
}

func TestFailingACanaryOverDoesNotPassItsStage(t *testing.T) {
	for _, test := range []struct {
		canary string
		soak   time.Duration
		want   v1alpha1.StagePhase
		wakes  bool
	}{
		{"old-offline-down", 0, v1alpha1.StageBlocked, false},
		{"old-back-and-soaking", 2 * time.Hour, v1alpha1.StageBlocked, true},
		{"old-offline", time.Minute, v1alpha1.StagePassed, false},
	} {
		p := scheduled(2, "new-outdated "+test.canary)
		p.Strategy = &rollout.Strategy{Timeout: time.Hour, Stages: []rollout.Stage{{Name: "canary", Soak: test.soak}, {Name: "prod"}}}
		canary := &p.Clusters[1]
		p.Clusters[0].Stage, canary.Selected, canary.ContentID = 1, true, "v1"
		p.Previous = rollout.Decide(p).Rollout
		canary.Issued.History.Rollout = p.Previous.ID
		canary.Selected, canary.ContentID, p.Schedule.Lost = false, "", sets.New(canary.Name)
		d := rollout.Decide(p)
		if got := d.Rollout.Stages[0].Phase; got != test.want || (len(d.Deliver) > 0) != (got == v1alpha1.StagePassed) || d.WakeAt.IsZero() == test.wakes {
			t.Errorf("after %s, the stage is %s; it delivers to %v, and wakes at %s", test.canary, got, d.Deliver, d.WakeAt)
		}
	}
}

func TestWindowsHoldBothEndsOfAMove(t *testing.T) {
	for closed, clusters := range map[string]string{"old": "old new", "new-outdated": "old new-outdated"} {
		p := scheduled(1, clusters)
		p.Windows = &rollout.Windows{On: func(cluster string, _ bool) window.State {
			if cluster != closed {
				return window.State{}
			}
			return window.State{Bound: true, Closure: &window.Closure{Message: "it is frozen"}}
		}}
		d := rollout.Decide(p)
		if state := rollout.Summarize(p, d).State; len(d.Remove)+len(d.Deliver) > 0 || state.Reason != rollout.ReasonWaitingForWindow {
			t.Errorf("with %s closed, it withdraws from %v, delivers to %v, and is %+v", closed, d.Remove, d.Deliver, state)
		}
	}
}

func TestAnOldCopyWaitsForTheChecksOfTheNewOne(t *testing.T) {
	p := scheduled(1, "old new")
	p.Clusters[0].Issued.Unproven = &rollout.Unproven{}
	if d := rollout.Decide(p); len(d.Remove) > 0 {
		t.Errorf("it withdraws from %v", d.Remove)
	}
}
