package rollout_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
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

func TestAnOldCopyIsRolledBackWithItsRollout(t *testing.T) {
	p := scheduled(1, "old new-down")
	p.Previous = rollout.Decide(p).Rollout
	p.Previous.Phase = v1alpha1.RolloutRolledBack
	p.Clusters[1].Issued.History = bundle.History{Rollout: p.Previous.ID, Fallback: "earlier"}
	d := rollout.Decide(p)
	if state := rollout.Summarize(p, d).State; !slices.Equal(d.RollBack, []string{"old"}) || state.Reason != rollout.ReasonRollingBack {
		t.Errorf("it rolls back %v, and is %+v", d.RollBack, state)
	}
}
