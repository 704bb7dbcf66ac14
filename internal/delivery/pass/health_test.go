package pass

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/renderer"
)

// report is a state that the mirror writes, some seconds after the content was signed.
type report struct {
	at    float64
	state condition.State
}

var (
	up      = condition.Ready.Because(v1alpha1.ReasonHealthy, "")
	down    = condition.Reconciling.Because(v1alpha1.ReasonProgressing, "Deployment app: CrashLoopBackOff: exit 1")
	blind   = condition.Unknown.Because("Unreadable", "the API server does not answer")
	drifted = condition.Reconciling.Because(v1alpha1.ReasonDrifted, "it differs")
)

func after(seconds float64) time.Time {
	return signedAt.Add(time.Duration(seconds * float64(time.Second)))
}

// reported returns the inputs of a Placement without a rollout, whose one cluster has made these reports on a workload.
func reported(now float64, reports ...report) *Inputs {
	in := pruning(nil, condition.State{})
	b := in.Bundles[edge]
	in.strategy, in.Now = nil, after(now)
	// The content before it was healthy for an hour, which must not count.
	b.Spec.HasWorkloads, b.Status = true, v1alpha1.BundleStatus{Sequence: 2, HealthySequence: 1, LongestHealthy: &metav1.Duration{Duration: time.Hour}}
	for _, r := range reports {
		RecordHealth(&b.Status, r.state.Phase, 2, func() int64 { return b.Statement.History.Since }, after(r.at))
		r.state.Write(&b.Status.Observed, 0)
		b.Status.Conditions[0].LastTransitionTime = metav1.NewTime(after(r.at)).Rfc3339Copy()
		b.Status.Objects = v1alpha1.ObjectCounts{Total: 1}
	}
	return in
}

func TestHealthOverTime(t *testing.T) {
	const healthy, progressing, degraded = v1alpha1.ReasonHealthy, v1alpha1.ReasonProgressing, rollout.ReasonDegraded
	for name, c := range map[string]struct {
		in       *Inputs
		reason   string
		wakeAt   float64
		fallback bool
	}{
		"just short of minHealthyTime":   {reported(10.8, report{0.9, up}), progressing, 10.9, false},
		"at minHealthyTime":              {reported(10.9, report{0.9, up}), healthy, 0, true},
		"a crash":                        {reported(20, report{2, up}, report{3, down}), progressing, 34, false},
		"short runs do not add up":       {reported(27, report{0, up}, report{9, down}, report{20, up}), progressing, 30, false},
		"a crash that lasts":             {reported(34, report{2, up}, report{3, down}), degraded, 0, false},
		"down for just under 30 s":       {reported(130.8, report{0, up}, report{100.9, down}), progressing, 131, true},
		"down for over 30 s":             {reported(131, report{0, up}, report{100.9, down}), degraded, 0, true},
		"a recovery is Ready at once":    {reported(200, report{0, up}, report{100, down}, report{200, up}), healthy, 0, true},
		"never healthy is not Degraded":  {reported(999, report{0, down}), progressing, 0, false},
		"nor is drift that is left":      {reported(999, report{0, up}, report{100, drifted}), v1alpha1.ReasonDrifted, 0, true},
		"a cluster that cannot be read":  {reported(999, report{0, up}, report{2, blind}), blind.Reason, 0, false},
		"that time counts for nothing":   {reported(999, report{0, up}, report{2, blind}, report{995, up}), progressing, 1005, false},
		"and it forgets no earlier time": {reported(999, report{0, up}, report{20, blind}), blind.Reason, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			p := New(c.in)
			decision, err := p.Decide(func() *Others { return new(Ledger).Read(p, nil) })
			if err != nil {
				t.Fatal(err)
			}
			status, state := p.Status(decision, nil, nil)
			if state.Reason != c.reason || (status.Clusters.Degraded == 1) != (c.reason == degraded) {
				t.Errorf("it is %+v with %+v, want %s", state, status.Clusters, c.reason)
			}
			if wake := decision.WakeAt; wake.IsZero() != (c.wakeAt == 0) || (c.wakeAt != 0 && !wake.Equal(after(c.wakeAt))) {
				t.Errorf("it wakes after %s, want %v s", wake.Sub(signedAt), c.wakeAt)
			}
			if got := p.entry().on(edge).ready; got != (c.reason == healthy) {
				t.Errorf("a Placement that depends on it may start: %t", got)
			}
			next := rollout.Decision{Rollout: &v1alpha1.RolloutStatus{ID: "next"}}
			if _, fallback := next.Delivered(p.view, p.on(edge), 3); fallback != c.fallback {
				t.Errorf("new content would fall back on it: %t", fallback)
			}
			if len(decision.Drafts) > 0 {
				t.Errorf("it signs %+v", decision.Drafts)
			}
		})
	}
}

func TestOnlyContentThatCanCrashWaits(t *testing.T) {
	in := reported(0, report{0, up})
	in.Bundles[edge].Spec.HasWorkloads = false
	if _, state := statusOf(t, in); state.Phase != condition.Ready {
		t.Errorf("without workloads it is %+v", state)
	}

	checked := plan.Policy{HealthChecks: []v1alpha1.HealthCheck{{APIVersion: "v1", Kind: "Service"}}}
	for _, c := range []struct {
		apiVersion, kind string
		policy           plan.Policy
		want             bool
	}{
		{"v1", "ConfigMap", checked, false},
		{"batch/v1", "Job", plan.Policy{}, false},
		{"rbac.authorization.k8s.io/v1", "Role", plan.Policy{}, false},
		{"apps/v1", "Deployment", plan.Policy{Mode: v1alpha1.ModeObserve}, false},
		{"apps/v1", "Deployment", plan.Policy{}, true},
		{"v1", "Pod", plan.Policy{}, true},
		{"v1", "Service", checked, true},
		{"argoproj.io/v1alpha1", "Rollout", plan.Policy{}, true},
		{"cluster.x-k8s.io/v1beta2", "Machine", plan.Policy{}, true},
	} {
		objects := []renderer.Object{{APIVersion: c.apiVersion, Kind: c.kind}}
		shared := &plan.Content{Shared: &renderer.ObjectSet{Objects: objects}, Policy: c.policy}
		own := &plan.Content{Shared: &renderer.ObjectSet{}, Own: objects, Policy: c.policy}
		if hasWorkloads(shared) != c.want || hasWorkloads(own) != c.want {
			t.Errorf("%s with %+v: want %t", c.kind, c.policy, c.want)
		}
	}
}

// The first release measured no time of health, so its content would count as never having stayed healthy.
func TestContentOfTheFirstReleaseGetsNoMinHealthyTimeWhenItIsSignedAgain(t *testing.T) {
	for _, marked := range []bool{false, true} {
		in := reported(999, report{0, up})
		in.plan.Clusters[edge].Content.Shared = &renderer.ObjectSet{Objects: []renderer.Object{{APIVersion: "apps/v1", Kind: "Deployment"}}}
		in.Bundles[edge].Spec.HasWorkloads, in.Bundles[edge].LayersLost = marked, true
		p := New(in)
		decision, err := p.Decide(func() *Others { return new(Ledger).Read(p, nil) })
		if err != nil || len(decision.Drafts) != 1 || decision.Drafts[0].HasWorkloads != marked {
			t.Errorf("a Bundle whose hasWorkloads is %t gives %+v, %v", marked, decision.Drafts, err)
		}
	}
}
