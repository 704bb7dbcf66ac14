package rollout

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"pennant.dev/pennant/api/v1alpha1"
)

type tooMany string

func (t tooMany) String() string { return string(t) }

// overLimit returns a Placement whose change deletes too much from each cluster whose name starts with "big".
func overLimit(clusters ...Cluster) *Placement {
	p := &Placement{UID: "uid", RemovalLimit: 10, Clusters: clusters}
	p.Pruning = Pruning{Limit: new(intstr.FromInt32(1)), Assess: func(c Cluster) Excess {
		if strings.HasPrefix(c.Name, "big") {
			return Excess{Cause: tooMany("it deletes all from " + c.Name)}
		}
		return Excess{Undecided: c.Name == "moving"}
	}}
	return p
}

// decideAndRecord decides, and stores what the status would.
func decideAndRecord(p *Placement) Decision {
	d := Decide(*p)
	p.Previous, p.Pruning.Previous = d.Rollout, d.Prune
	return d
}

func asksToPrune(d Decision) bool { return d.Approval != nil && d.Approval.Gate == v1alpha1.GatePrune }

func TestThePruneGate(t *testing.T) {
	small := running("small", outdated)
	for name, test := range map[string]struct {
		cluster Cluster
		asks    bool
		deliver []string
	}{
		"within the limit":                  {cluster: running("other", outdated), deliver: []string{"other", "small"}},
		"one cluster holds all":             {cluster: running("big", outdated), asks: true},
		"also one that is offline":          {cluster: running("big", outdated, offline), asks: true},
		"but not one that gets nothing":     {cluster: running("big", outdated, paused), deliver: []string{"small"}},
		"nor one that has the change":       {cluster: running("big"), deliver: []string{"small"}},
		"a possible move waits, not asking": {cluster: running("moving", outdated)},
	} {
		p := overLimit(test.cluster, small)
		d := Decide(*p)
		if asksToPrune(d) != test.asks || !slices.Equal(d.Deliver, test.deliver) || d.Rollout.Phase != v1alpha1.RolloutProgressing {
			t.Errorf("%s: it is %s, delivers to %v, and asks for %v", name, d.Rollout.Phase, d.Deliver, d.Approval)
		}
		if state := Summarize(*p, d).State; test.asks && (state.Reason != ReasonAwaitingApproval || !strings.Contains(state.Message, "it deletes all from big")) {
			t.Errorf("%s: the state is %+v", name, state)
		}
	}
}

func TestWhatAnApprovalToPruneCovers(t *testing.T) {
	for name, test := range map[string]struct {
		then func(*Placement)
		asks bool
	}{
		"the change":                    {then: func(*Placement) {}},
		"the rest, once some have it":   {then: func(p *Placement) { p.Clusters[0].Issued.ContentID = "v2" }},
		"or have left":                  {then: func(p *Placement) { p.Clusters = p.Clusters[1:] }},
		"or others have come":           {then: func(p *Placement) { p.Clusters = append(p.Clusters, running("new", outdated)) }},
		"a cluster that is resumed":     {then: func(p *Placement) { p.Clusters[2].Suspended = false }},
		"a statement that is amended":   {then: func(p *Placement) { p.Clusters[1].Issued.Sequence++ }},
		"but no newer commit":           {then: func(p *Placement) { commitTo(p, "v3") }, asks: true},
		"nor the same after its revert": {then: func(p *Placement) { p.Clusters[0].Issued.History.Time++ }, asks: true},
	} {
		p := overLimit(running("big1", outdated), running("big2", outdated), running("big3", outdated, paused))
		p.Approved = append(p.Approved, *decideAndRecord(p).Approval)
		decideAndRecord(p)
		test.then(p)
		if d := Decide(*p); asksToPrune(d) != test.asks || (len(d.Deliver) == 0) != test.asks {
			t.Errorf("%s: it delivers to %v, and asks for %v", name, d.Deliver, d.Approval)
		}
	}
}

func TestAHeldPruneComesBeforeTheStagesAndOutlastsASkip(t *testing.T) {
	p := overLimit(running("big", outdated, func(c *Cluster) { c.Stage = 1 }), running("canary", outdated))
	p.Strategy, _ = Compile(&v1alpha1.Rollout{Stages: []v1alpha1.Stage{
		{Name: "canary", Selector: &metav1.LabelSelector{}}, {Name: "prod", Approval: v1alpha1.ApprovalManual},
	}})
	d := decideAndRecord(p)
	if !asksToPrune(d) || len(d.Deliver) > 0 || d.Rollout.Stages[0].Phase != v1alpha1.StageAwaitingApproval {
		t.Fatalf("got %+v", d)
	}
	if got := p.WouldApprove(*d.Approval); !slices.Equal(got, []string{"canary"}) {
		t.Errorf("an approval would reach %v", got)
	}
	p.Skipped = []v1alpha1.PendingApproval{{Gate: "canary", PlanDigest: d.Rollout.SkipDigest}}
	if d := Decide(*p); !asksToPrune(d) || len(d.Deliver) > 0 {
		t.Errorf("after a skip: %+v", d)
	}
}

func TestTheQuestionStandsWhileOthersArePlannedAgain(t *testing.T) {
	p := overLimit(running("big", outdated))
	first := *decideAndRecord(p).Approval
	p.Pruning.Assess = func(Cluster) Excess { return Excess{Undecided: true} }
	if d := Decide(*p); d.Approval == nil || *d.Approval != first {
		t.Errorf("it asks for %v", d.Approval)
	}
}

func TestTheEarlierLimitStaysUntilTheChangeGoesAhead(t *testing.T) {
	p := overLimit(running("big"))
	decideAndRecord(p)
	p.Pruning.Limit = nil
	commitTo(p, "v2")
	if d := decideAndRecord(p); d.Prune.Limit.IntValue() != 1 {
		t.Errorf("while it is held: %+v", d.Prune)
	}
	commitTo(p, "v1")
	if d := decideAndRecord(p); d.Prune != nil || d.Approval != nil {
		t.Errorf("after a revert: %+v", d)
	}
}

func TestTheEarlierLimitStaysForAClusterThatGetsTheChangeLater(t *testing.T) {
	for name, test := range map[string]struct {
		later Cluster
		stays bool
	}{
		"suspended":        {running("big", paused), true},
		"held":             {running("big", func(c *Cluster) { c.Held = true }), true},
		"within the limit": {running("other", paused), false},
	} {
		p := overLimit(test.later, running("small"))
		decideAndRecord(p)
		p.Pruning.Limit = nil
		commitTo(p, "v2")
		if d := decideAndRecord(p); (d.Prune != nil) != test.stays || !slices.Equal(d.Deliver, []string{"small"}) {
			t.Errorf("%s: it delivers to %v, and records %+v", name, d.Deliver, d.Prune)
		}
	}
}

func TestARollbackIsNeverHeldByThePruneGate(t *testing.T) {
	p := atV3("big")
	p.Pruning = overLimit().Pruning
	ask(p, v1alpha1.RollbackTarget{Release: 1})
	if d := Decide(*p); len(d.RollBack) != 1 || d.Approval != nil {
		t.Errorf("got %+v", d)
	}
}

func TestAHaltThatEndsWithItsStagesStillMeetsThePruneGate(t *testing.T) {
	p := overLimit(running("big", outdated))
	p.Previous = Decide(*p).Rollout
	p.Previous.Phase = v1alpha1.RolloutHalted
	if d := Decide(*p); !asksToPrune(d) || len(d.Deliver) > 0 {
		t.Errorf("it is %s, delivers to %v, and asks for %v", d.Rollout.Phase, d.Deliver, d.Approval)
	}
}
