package pass

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/checks"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/renderer"
)

// checkedBy returns a stage with a soak of a minute and, unless pass is empty, a check.
func checkedBy(t *testing.T, pass string) *rollout.Strategy {
	stage := v1alpha1.Stage{Name: "canary", Soak: &metav1.Duration{Duration: time.Minute}}
	if pass != "" {
		stage.Checks = &[]v1alpha1.Check{{Name: "errors", Pass: pass}}
	}
	strategy, err := rollout.Compile(&v1alpha1.Rollout{Stages: []v1alpha1.Stage{stage}})
	if err != nil {
		t.Fatal(err)
	}
	return strategy
}

func TestChecksGateAStage(t *testing.T) {
	type edit func(*Inputs)
	measured := func(at float64, m checks.Measurement) edit {
		return func(in *Inputs) {
			b := in.Bundles[edge]
			reported := checks.Add(checks.For(b.Statement, b.Status.Checks), b.Statement.Checks.Items[0], m, at >= 60)
			b.Status.Checks = checks.Record(b.Statement, b.Status.Checks, reported, after(at))
		}
	}
	good := func(at float64) edit { return measured(at, checks.Measurement{Value: "0.001"}) }
	bad := func(at float64) edit {
		return measured(at, checks.Measurement{Value: "0.25", Failure: "the result 0.25 is too high"})
	}
	editTo := func(pass string) edit { return func(in *Inputs) { in.strategy = checkedBy(t, pass) } }
	unchecked := func(in *Inputs) { in.Bundles[edge].Statement.Checks = nil }
	complete := func(in *Inputs) {
		in.Placement.Status.Rollout.Phase = v1alpha1.RolloutComplete
		in.Placement.Status.Rollout.Stages[0].Phase = v1alpha1.StagePassed
	}
	skip := func(in *Inputs) {
		in.Approvals = []v1alpha1.Approval{{Spec: v1alpha1.ApprovalSpec{Skip: true, Gate: "canary", PlanDigest: in.Placement.Status.Rollout.SkipDigest}}}
	}
	retry := func(in *Inputs) { in.Placement.Annotations = map[string]string{v1alpha1.AnnotationRetry: "now"} }
	amended := func(in *Inputs) { in.Bundles[edge].Generation++ }
	healthy, returned := []report{{0, up}}, []report{{0, up}, {20, blind}, {100, up}}
	refused := []report{{0, condition.Stalled.Because(v1alpha1.ReasonBadStatement, "unknown field")}}

	const soaking, passed, stopped, moving = v1alpha1.StageSoaking, v1alpha1.StagePassed, v1alpha1.StageStopped, v1alpha1.StageProgressing
	for name, c := range map[string]struct {
		now     float64
		reports []report
		edits   []edit
		stage   v1alpha1.StagePhase
		says    string
		// signs is what the pass signs: the same content with "checks" or "no checks", or "afresh".
		signs  string
		proven bool
	}{
		"in the soak":                     {40, healthy, []edit{good(30)}, soaking, "Checking: edge: It is healthy, and its checks are running: errors is 0.001. Stage canary soaks until 2001-09-09T01:47:40Z", "", false},
		"the clock alone passes nothing":  {300, healthy, []edit{good(30)}, soaking, "Checking", "", false},
		"a pass at its end":               {60, healthy, []edit{good(60)}, passed, "Healthy", "", true},
		"a failure within the limit":      {40, healthy, []edit{bad(30)}, soaking, "errors is 0.25 (1 failed", "", false},
		"one more, within minHealthyTime": {2, healthy, []edit{bad(1), bad(2)}, stopped, "edge: Check errors failed 2 of 2 measurements: the result 0.25", "", false},
		"just short of the timeout":       {719, healthy, []edit{good(30)}, soaking, "Checking", "", false},
		"silence":                         {720, healthy, []edit{good(30)}, stopped, "No result of its checks within 10m", "", false},
		"silence after an amendment":      {720, healthy, []edit{good(30), amended}, stopped, "No result of its checks", "", false},
		"a long run is no silence":        {5000, healthy, []edit{bad(4990), amended}, moving, "Waiting for the agent", "", false},
		"an agent that refuses":           {31, refused, nil, stopped, "too old to run checks", "", false},
		"an edit reaches a running check": {40, healthy, []edit{editTo("result < 2")}, moving, "Checking", "checks", false},
		"and one that has just passed":    {60, healthy, []edit{good(60), editTo("result < 2")}, moving, "", "checks", true},
		"a new check reaches the soak":    {60, healthy, []edit{unchecked}, moving, "", "checks", true},
		"a check is removed":              {40, healthy, []edit{editTo("")}, moving, "Checking", "no checks", false},
		"which undoes no failure":         {40, healthy, []edit{bad(1), bad(2), editTo("")}, stopped, "Halted", "", false},
		"an edit rolls nothing out":       {99, healthy, []edit{good(60), complete, editTo("result < 2")}, passed, "Healthy", "", true},
		"a late cluster is still checked": {40, healthy, []edit{bad(1), bad(2), complete}, passed, "ChecksFailed", "", false},
		"a skip passes only the stage":    {40, healthy, []edit{skip}, passed, "Checking", "", false},
		"a retry starts afresh":           {40, healthy, []edit{bad(1), bad(2), retry}, moving, "", "afresh", false},
		"a soak that started again":       {159, returned, []edit{good(100)}, soaking, "", "", true},
		"needs a measurement at its end":  {160, returned, []edit{good(100)}, moving, "", "checks", true},
		"unless it has had one":           {160, returned, []edit{good(160)}, passed, "Healthy", "", true},
	} {
		t.Run(name, func(t *testing.T) {
			in := reported(0, c.reports...)
			in.strategy = checkedBy(t, "result < 1")
			in.plan.Clusters[edge].Content.Shared = &renderer.ObjectSet{}
			statement := in.Bundles[edge].Statement
			statement.Checks = new(*in.strategy.ChecksOf(0))
			statement.Checks.Since, statement.Checks.Time = 2, signedAt.UnixMilli()
			in.Placement.Status, _ = statusOf(t, in)
			statement.History.Rollout, in.Now = in.Placement.Status.Rollout.ID, after(c.now)
			for _, edit := range c.edits {
				edit(in)
			}

			p := New(in)
			decision, err := p.Decide(func() *Others { return new(Ledger).Read(p, nil) })
			if err != nil {
				t.Fatal(err)
			}
			next := rollout.Decision{Rollout: &v1alpha1.RolloutStatus{ID: "next"}}
			if _, fallback := next.Delivered(p.view, p.on(edge), 3); fallback != c.proven || p.entry().on(edge).ready != c.proven {
				t.Errorf("new content would fall back on it: %t; a dependent may start: %t", fallback, p.entry().on(edge).ready)
			}
			status, state := p.Status(decision, nil, nil)
			if said := state.Reason + ": " + state.Message; status.Rollout.Stages[0].Phase != c.stage || !strings.Contains(said, c.says) {
				t.Errorf("the stage is %s, with %s", status.Rollout.Stages[0].Phase, said)
			}
			var signs string
			for _, draft := range decision.Drafts {
				switch {
				case draft.Checks == nil:
					signs += "no checks"
				case !draft.Checks.Same(in.strategy.ChecksOf(0)) || draft.Checks.Since != draft.Sequence:
					signs += "wrong checks"
				case draft.History.Since == draft.Sequence:
					signs += "afresh"
				default:
					signs += "checks"
				}
			}
			if signs != c.signs {
				t.Errorf("it signs %q, want %q", signs, c.signs)
			}
		})
	}
}

func TestChecksMayComeFromDefaults(t *testing.T) {
	given := func(pass string) *Inputs {
		defaults := &v1alpha1.PlacementDefaults{ObjectMeta: metav1.ObjectMeta{Name: "common"}}
		defaults.Spec.Rollout = &v1alpha1.Rollout{Stages: []v1alpha1.Stage{{Name: "canary", Checks: &[]v1alpha1.Check{{Name: "errors", Pass: pass}}}}}
		in := reported(99, report{0, up})
		in.plan.Clusters[edge].ContentID, in.plan.Clusters[edge].Content.Shared = "v3", &renderer.ObjectSet{}
		in.Defaults = map[string]*v1alpha1.PlacementDefaults{defaults.Name: defaults}
		in.applyDefaults()
		in.compileRollout()
		return in
	}
	p := New(given("result < 1"))
	decision, err := p.Decide(func() *Others { return new(Ledger).Read(p, nil) })
	if err != nil || len(decision.Drafts) != 1 || decision.Drafts[0].Checks == nil {
		t.Errorf("it signs %+v (%v)", decision.Drafts, err)
	}
	const want = "PlacementDefaults common: spec.rollout.stages[0].checks[0].pass"
	if got := given("value < 1").Obstacle; got == nil || got.Reason != ReasonInvalidDefaults || !strings.HasPrefix(got.Message, want) {
		t.Errorf("a condition that is not valid gives %+v", got)
	}
}
