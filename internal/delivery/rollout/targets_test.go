package rollout

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
)

// releaseOne has the content "v1" for every cluster but "new", and cannot be rendered for "changed". "missed" never ran it.
type releaseOne struct{ p *Placement }

func (r releaseOne) Has(release int64, cluster string) (bool, error) {
	if release != 1 || cluster == "new" {
		return false, errors.New("no content")
	}
	return slices.ContainsFunc(r.p.Clusters, func(c Cluster) bool { return c.Name == cluster && c.Issued.ContentID == "v1" }), nil
}

func (releaseOne) Ran(_ int64, cluster string) bool { return cluster != "missed" }

func (releaseOne) Load(_ int64, cluster string) error {
	if cluster == "changed" {
		return errors.New("it renders otherwise")
	}
	return nil
}

// atV3 returns a Placement whose clusters all run git's "v3", and can fall back on "v2".
func atV3(names ...string) *Placement {
	p := &Placement{UID: "uid", RemovalLimit: 10, Now: time.Unix(1000, 0)}
	p.Releases = releaseOne{p}
	for _, name := range names {
		p.Clusters = append(p.Clusters, running(name, func(c *Cluster) { c.ContentID, c.Issued.ContentID = "v3", "v3" }))
	}
	p.Previous = Decide(*p).Rollout
	for _, c := range p.Clusters {
		c.Issued.History.Rollout, c.Issued.History.Fallback = p.Previous.ID, "v2"
	}
	return p
}

func ask(p *Placement, target v1alpha1.RollbackTarget) {
	p.Now = p.Now.Add(time.Second)
	p.RollbackRequest = RollbackRequest(p.Previous.PlanDigest, target, p.Now)
}

func commitTo(p *Placement, content string) {
	for i := range p.Clusters {
		p.Clusters[i].ContentID = content
	}
}

// settleOnce decides, has each agent accept what is signed for it, and returns the status.
func settleOnce(p *Placement) Summary {
	d := Decide(*p)
	for i := range p.Clusters {
		c := &p.Clusters[i]
		next := *c.Issued
		next.Accepted, next.WasHealthy = true, true
		switch target, _ := d.Target(c.Name); {
		case slices.Contains(d.Deliver, c.Name):
			next.ContentID = c.ContentID
			next.History, _ = d.Delivered(*p, *c, 2)
		case !slices.Contains(d.RollBack, c.Name):
		case target.Release == 1:
			next.ContentID, next.History = "v1", d.RolledBack(*p, *c, 2)
		default:
			next.ContentID, next.History = "v2", d.RolledBack(*p, *c, 2)
		}
		c.Issued = &next
	}
	summary := Summarize(*p, d)
	p.Previous = summary.Rollout
	return summary
}

func wantAfterSettling(t *testing.T, p *Placement, contents, reason string) Summary {
	t.Helper()
	settleOnce(p)
	summary := settleOnce(p)
	var got []string
	for _, c := range p.Clusters {
		got = append(got, c.Issued.ContentID)
	}
	if strings.Join(got, " ") != contents || summary.State.Reason != reason {
		t.Fatalf("the clusters run %v, and the state is %+v; want %s, and %s", got, summary.State, contents, reason)
	}
	return summary
}

func TestARollbackToAReleaseNamesTheClustersThatCannotReturn(t *testing.T) {
	p := atV3("a", "changed", "new", "paused")
	p.Clusters[3].Suspended = true
	ask(p, v1alpha1.RollbackTarget{Release: 1})
	summary := wantAfterSettling(t, p, "v1 v3 v3 v3", ReasonRollbackIncomplete)
	if summary.Rollout.Phase != v1alpha1.RolloutRollingBack || !strings.Contains(summary.State.Message, "not made on changed, new, paused") {
		t.Errorf("got %s: %s", summary.Rollout.Phase, summary.State.Message)
	}
	p.Clusters[3].Suspended = false
	wantAfterSettling(t, p, "v1 v3 v3 v1", ReasonRollbackIncomplete)
	commitTo(p, "v4")
	wantAfterSettling(t, p, "v4 v4 v4 v4", v1alpha1.ReasonHealthy)
}

func TestARequestThatCanReachNothingChangesNothing(t *testing.T) {
	for _, words := range []string{"to=2", "to=0", "to=x", "cluster=", "cluster=other", "to=1 cluster=new"} {
		p := atV3("a", "new")
		p.RollbackRequest = p.Previous.PlanDigest + " " + words
		wantAfterSettling(t, p, "v3 v3", v1alpha1.ReasonHealthy)
	}
}

func TestOneClusterIsRolledBackUntilItsOwnContentChanges(t *testing.T) {
	for name, strategy := range map[string]*v1alpha1.Rollout{"at once": nil, "in stages": {}} {
		t.Run(name, func(t *testing.T) {
			p := atV3("a", "b")
			p.Strategy, _ = Compile(strategy)
			wantAfterSettling(t, p, "v3 v3", v1alpha1.ReasonHealthy)
			ask(p, v1alpha1.RollbackTarget{Cluster: "a"})
			wantAfterSettling(t, p, "v2 v3", ReasonRolledBack)
			p.Clusters[1].ContentID = "v4"
			wantAfterSettling(t, p, "v2 v4", ReasonRolledBack)
			commitTo(p, "v5")
			wantAfterSettling(t, p, "v5 v5", v1alpha1.ReasonHealthy)
		})
	}
}

func heldWithOneSuspended() *Placement {
	p := atV3("a", "b")
	p.Held, p.Clusters[0].Held, p.Clusters[1].Held, p.Clusters[1].Suspended = true, true, true, true
	return p
}

func TestAHeldClusterFallsBackWhenItIsResumedAfterALaterCommit(t *testing.T) {
	p := heldWithOneSuspended()
	ask(p, v1alpha1.RollbackTarget{})
	wantAfterSettling(t, p, "v2 v3", ReasonRollbackIncomplete)
	commitTo(p, "v4")
	wantAfterSettling(t, p, "v2 v3", ReasonRollbackIncomplete)
	p.Clusters[1].Suspended = false
	wantAfterSettling(t, p, "v2 v2", ReasonHeld)
}

func TestATargetThatIsSignedButNotAcceptedIsNoRollback(t *testing.T) {
	p := atV3("a")
	commitTo(p, "v1")
	p.Clusters[0].Issued.ContentID = "v1"
	offline(&p.Clusters[0])
	p.Previous = Decide(*p).Rollout
	ask(p, v1alpha1.RollbackTarget{Release: 1})
	if got := Summarize(*p, Decide(*p)); got.State.Reason != ReasonRollbackIncomplete {
		t.Errorf("got %+v", got.State)
	}
}

func TestAHoldLastsThroughCommitsUntilARetry(t *testing.T) {
	p := heldWithOneSuspended()
	ask(p, v1alpha1.RollbackTarget{Release: 1})
	wantAfterSettling(t, p, "v1 v3", ReasonRollbackIncomplete)
	commitTo(p, "v4")
	wantAfterSettling(t, p, "v1 v3", ReasonRollbackIncomplete)
	p.Clusters[1].Suspended = false
	if summary := wantAfterSettling(t, p, "v1 v1", ReasonHeld); summary.Rollout.Phase == v1alpha1.RolloutComplete {
		t.Error("a change that no cluster has is Complete")
	}

	deselected(&p.Clusters[1])
	if d := Decide(*p); len(d.Remove) > 0 {
		t.Errorf("it withdraws from %v", d.Remove)
	}
	p.Clusters[1].Selected, p.Clusters[1].ContentID = true, "v4"
	p.Held, p.Clusters[0].Held, p.Clusters[1].Held, p.Attempt = false, false, false, "again"
	wantAfterSettling(t, p, "v4 v4", v1alpha1.ReasonHealthy)
}

func TestASkipPassesOneStageForOneChange(t *testing.T) {
	p := atV3("canary", "prod")
	p.Strategy, _ = Compile(&v1alpha1.Rollout{Stages: []v1alpha1.Stage{{Name: "canary"}}})
	p.Clusters[1].Stage, p.Clusters[0].Connected = 1, false
	commitTo(p, "v4")
	wantAfterSettling(t, p, "v3 v3", ReasonWaitingForStage)
	p.Skipped = []v1alpha1.PendingApproval{{Gate: "canary", PlanDigest: p.Previous.SkipDigest}}
	if summary := wantAfterSettling(t, p, "v3 v4", v1alpha1.ReasonHealthy); !summary.Rollout.Stages[0].Skipped {
		t.Errorf("the stages are %+v", summary.Rollout.Stages)
	}
	commitTo(p, "v5")
	wantAfterSettling(t, p, "v3 v4", ReasonWaitingForStage)
	commitTo(p, "v4")
	if settleOnce(p).Rollout.Stages[0].Skipped {
		t.Error("the skip served again for content that came back")
	}
}

func TestVerdictsNameEveryClusterThatIsNotReady(t *testing.T) {
	p := Placement{RemovalLimit: 10, Clusters: []Cluster{running("gone", deselected, paused), running("ready")}}
	for _, name := range strings.Fields("s1 s2 s3 s4 s5 s6 s7 s8 s9 t1 t2 t3") {
		p.Clusters = append(p.Clusters, running(name, func(c *Cluster) {
			c.Issued.Report = &Report{Problem: Problem{v1alpha1.ReasonUnhealthy, "Job of " + name}, Failed: true}
		}))
	}
	got := Summarize(p, Decide(p)).Verdicts
	if len(got) != 2 || got[0].Reason != v1alpha1.ReasonUnhealthy || got[0].Message != "" || len(got[0].Clusters) != 12 ||
		got[1].Reason != v1alpha1.ReasonSuspended || !slices.Equal(got[1].Clusters, []string{"gone"}) {
		t.Errorf("got %+v", got)
	}
}
