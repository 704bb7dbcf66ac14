package notify_test

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/notify"
	"pennant.dev/pennant/internal/kube/condition"
)

// world is a Notification, and a Placement that has been Ready on the clusters a, b and c since yesterday.
type world struct {
	notify.Inputs
	p    *v1alpha1.Placement
	sent []v1alpha1.NotificationMessage
}

func newWorld(kind v1alpha1.NotificationType, events string) *world {
	w := &world{p: &v1alpha1.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "1"}}}
	w.Now = time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)
	w.p.CreationTimestamp, w.p.Status.Release, w.p.Status.LastReadyRevision = metav1.NewTime(w.Now.AddDate(0, 0, -1)), 1, "a"
	w.Notification = &v1alpha1.Notification{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Generation: 1}, Spec: v1alpha1.NotificationSpec{Type: kind}}
	for event := range strings.FieldsSeq(events) {
		w.Notification.Spec.Events = append(w.Notification.Spec.Events, v1alpha1.NotificationEvent(event))
	}
	w.Placements = []*v1alpha1.Placement{w.p}
	w.Disconnected = func(cluster string) bool {
		return w.p.Status.Clusters.Selected == 0 || slices.ContainsFunc(w.p.Status.Problems, func(p v1alpha1.ClusterProblem) bool { return p.Cluster == cluster })
	}
	w.do("ready")
	return w
}

// set writes a status. problems are a cluster and a reason each, such as "a=Degraded".
func (w *world) set(phase condition.Phase, reason string, rollout v1alpha1.RolloutPhase, problems string) {
	s := &w.p.Status
	if was, _ := condition.Read(s.Conditions, 0); was.Phase != phase {
		s.Conditions = nil
	}
	fresh := s.Conditions == nil
	phase.Because(reason, "because").Write(&s.Observed, 0)
	if fresh {
		s.Conditions[0].LastTransitionTime = metav1.NewTime(w.Now)
	}
	if s.Rollout == nil {
		s.Rollout = &v1alpha1.RolloutStatus{}
	}
	if rollout != "" {
		s.Rollout.Phase = rollout
	}
	s.Problems, s.PendingApproval = nil, nil
	for problem := range strings.FieldsFuncSeq(problems, func(r rune) bool { return r == ',' }) {
		cluster, reason, _ := strings.Cut(problem, "=")
		reason, message, _ := strings.Cut(reason, "/")
		s.Problems = append(s.Problems, v1alpha1.ClusterProblem{Cluster: cluster, Reason: reason, Message: message})
	}
	s.Clusters = v1alpha1.ClusterCounts{Selected: 3, Updated: 3, Ready: int32(3 - len(s.Problems))}
}

func (w *world) do(step string) {
	s := &w.p.Status
	switch action, argument, _ := strings.Cut(step, ":"); action {
	case "ready":
		w.set(condition.Ready, "Healthy", v1alpha1.RolloutComplete, argument)
	case "push":
		s.Release++
		s.Rollout = &v1alpha1.RolloutStatus{ID: fmt.Sprint(s.Release)}
		w.set(condition.Reconciling, "Progressing", v1alpha1.RolloutProgressing, argument)
		s.Clusters.Updated = 0
	case "commit": // that nothing is delivered for
		s.Release++
	case "clusters":
		_, reason, _ := strings.Cut(strings.Split(argument, ",")[0], "=")
		w.set(condition.Reconciling, strings.Split(reason, "/")[0], "", argument)
	case "stall":
		w.set(condition.Stalled, argument, "", "")
	case "unrendered":
		w.set(condition.Stalled, "RenderFailed", "", "a=RenderFailed,b=RenderFailed")
	case "staged":
		w.p.Spec.Rollout = &v1alpha1.Rollout{FailurePolicy: v1alpha1.FailurePolicy(argument)}
	case "halt":
		w.set(condition.Stalled, "Halted", v1alpha1.RolloutHalted, "a=TimedOut")
		s.Rollout.Stopped = []v1alpha1.StoppedContent{{Cluster: "a", ContentID: s.Rollout.ID, Failed: true}}
	case "undoing":
		w.set(condition.Reconciling, "RollingBack", v1alpha1.RolloutRollingBack, "a=RollingBack")
		s.Rollout.Stopped = []v1alpha1.StoppedContent{{Cluster: "a", ContentID: s.Rollout.ID, Failed: argument == "auto"}}
	case "undone":
		w.set(condition.Stalled, "RolledBack", v1alpha1.RolloutRolledBack, "a=RolledBack")
	case "hold":
		s.Steering = []v1alpha1.Action{{Type: v1alpha1.ActionRollback, Hold: true}}
		w.set(condition.Stalled, "Held", v1alpha1.RolloutRolledBack, "a=Held")
	case "holdOne":
		s.Steering = []v1alpha1.Action{{Type: v1alpha1.ActionRollback, Hold: true, Cluster: "c"}}
		w.do("ready:c=Held")
	case "lag": // One cluster lacks the newest Release.
		s.Clusters.Updated = 2
	case "undelivered":
		s.Clusters.Updated = 0
	case "suspend":
		s.Steering = []v1alpha1.Action{{Type: v1alpha1.ActionSuspend}}
	case "resume": // with a fix
		s.Steering, s.Rollout = nil, &v1alpha1.RolloutStatus{ID: fmt.Sprint(s.Release)}
		w.set(condition.Reconciling, "Progressing", v1alpha1.RolloutProgressing, "")
	case "retry":
		s.Steering = nil
		w.set(condition.Reconciling, "Progressing", v1alpha1.RolloutProgressing, "")
	case "gate":
		w.set(condition.Stalled, "AwaitingApproval", "", "")
		s.PendingApproval = &v1alpha1.PendingApproval{Gate: "prod", PlanDigest: argument}
		s.Rollout.Stages = []v1alpha1.StageStatus{{Phase: v1alpha1.StageAwaitingApproval, PlanDigest: argument}}
	case "stage":
		w.set(condition.Reconciling, "Progressing", "", "")
		s.Rollout.Stages[0].Phase = v1alpha1.StagePhase(argument)
	case "drift":
		w.set(condition.Reconciling, "Drifted", "", "a=Drifted")
		s.Clusters.Drifted = 1
	case "restart":
		gate := s.PendingApproval
		w.set(condition.Unknown, "WaitingForFleet", "", "")
		w.Timers, s.Clusters, s.PendingApproval = nil, v1alpha1.ClusterCounts{}, gate
	case "unfetched":
		w.set(condition.Unknown, "SourceNotReady", "", "")
		s.Clusters = v1alpha1.ClusterCounts{}
	case "number":
		_, _ = fmt.Sscan(argument, &s.Release)
	case "delete":
		w.Placements = nil
	case "select":
		w.Placements = []*v1alpha1.Placement{w.p}
	case "create":
		w.p.UID, w.p.CreationTimestamp, w.Placements = w.p.UID+"1", metav1.NewTime(w.Now), []*v1alpha1.Placement{w.p}
		s.Release = 1
		w.do("ready")
	default:
		wait, err := time.ParseDuration(step)
		if err != nil {
			panic(err)
		}
		w.Now = w.Now.Add(wait)
	}
}

// decide stores a decision, and has the receiver take its messages.
func (w *world) decide() notify.Decision {
	d := notify.Decide(w.Inputs)
	w.Notification = w.Notification.DeepCopy()
	status := &w.Notification.Status
	status.ObservedGeneration, status.Placements, status.Offline, w.Timers = w.Notification.Generation, d.Placements, d.Offline, d.Timers
	w.sent = append(w.sent, d.Messages...)
	return d
}

// play does each step and decides after it. Steps that are joined by + come between two decisions, and a word in
// capitals is a message that must have been sent by the step before it: "-Drifted" is the end of that state.
func (w *world) play(t *testing.T, story string) {
	t.Helper()
	var got []string
	for word := range strings.FieldsSeq(story) {
		if first := word[0]; first == '-' || (first >= 'A' && first <= 'Z') {
			continue
		}
		for step := range strings.SplitSeq(word, "+") {
			w.do(step)
		}
		got = append(got, word)
		for _, message := range w.decide().Messages {
			if message.Resolves && message.Event != v1alpha1.EventRecovered {
				got = append(got, "-"+string(message.Event))
			} else {
				got = append(got, string(message.Event))
			}
		}
		before := w.Notification.Status
		if again := w.decide(); len(again.Messages) > 0 || !reflect.DeepEqual(before, w.Notification.Status) {
			t.Errorf("after %s, deciding again gives %+v", word, again)
		}
	}
	if got := strings.Join(got, " "); got != story {
		t.Errorf("\n got: %s\nwant: %s", got, story)
	}
}

func TestFailuresAndRecoveries(t *testing.T) {
	for name, story := range map[string]string{
		"a good rollout":                    "ready push 1h ready",
		"a halt":                            "staged:Halt push halt Failed 1h push ready Recovered",
		"an automatic rollback":             "staged:Rollback push undoing:auto Failed undone 1h push ready Recovered",
		"one that was over in between":      "staged:Rollback push+undoing:auto+undone Failed",
		"a rollback by hand":                "staged:Rollback push ready undoing undone 1h",
		"a failure after one by hand":       "undoing undone clusters:a=Degraded Failed",
		"a held rollback":                   "staged:Rollback push halt Failed hold commit 1h retry ready Recovered",
		"one cluster held":                  "staged:Halt clusters:c=Degraded Failed holdOne 1h push halt Failed retry ready 10s Recovered",
		"the failed cluster is detached":    "clusters:a=Degraded Failed ready:a=Detached 10s Recovered",
		"a commit during a rollback":        "staged:Halt push halt Failed undoing:auto undone commit 1h",
		"a retry that fails":                "staged:Halt push halt Failed retry halt 1h retry ready 10s Recovered",
		"a fix that halts":                  "staged:Halt push halt Failed push halt Failed push ready Recovered",
		"a fix that is rolled back":         "staged:Rollback push undoing:auto Failed undone push undoing:auto Failed undone",
		"a fix that fails":                  "clusters:a=Degraded Failed push clusters:a=Unhealthy 29s 1s Failed 1h",
		"a fix on its way":                  "clusters:a=Degraded Failed push:a=Degraded 1h ready Recovered",
		"a render failure":                  "unrendered 4s 1s Failed 1h ready 10s Recovered",
		"an obstacle":                       "stall:NotGranted 29s 1s Failed ready Recovered",
		"no clusters":                       "stall:NoClustersSelected 1h",
		"no clusters any more":              "clusters:a=Degraded Failed stall:NoClustersSelected Recovered",
		"a blip":                            "push clusters:a=ApplyFailed 29s ready 1h clusters:a=ApplyFailed 29s",
		"blips on one cluster after other":  "push clusters:a=ApplyFailed 20s clusters:b=ApplyFailed 20s clusters:c=ApplyFailed 20s ready",
		"clusters that fail in turn":        "push clusters:a=ApplyFailed 30s Failed clusters:a=ApplyFailed,b=Degraded 1h halt",
		"a missing image":                   "push clusters:a=Progressing/ImagePullBackOff 30s Failed",
		"a missing image in a rollout":      "staged:Halt push clusters:a=Progressing/ImagePullBackOff 5m",
		"a long job":                        "push clusters:a=Progressing/running 9h",
		"a crash loop":                      "clusters:a=Degraded Failed ready 2s clusters:a=Progressing 30s clusters:a=Degraded ready 9s 1s Recovered",
		"a second incident":                 "clusters:a=Degraded Failed ready 10s Recovered clusters:a=Degraded Failed",
		"the failed cluster goes offline":   "clusters:a=Degraded Failed ready:a=ClusterOffline 1h ready Recovered",
		"it stays offline through a fix":    "clusters:a=Degraded Failed ready:a=ClusterOffline push ready:a=ClusterOffline 1h ready Recovered",
		"it is suspended through a fix":     "staged:Halt push halt Failed push ready:a=Suspended 1h ready Recovered",
		"a missing image after a rollout":   "staged:Halt push ready:a=ClusterOffline clusters:a=Progressing/ImagePullBackOff 29s 1s Failed",
		"a rollback that crashes":           "undoing undone clusters:a=RolledBack/CrashLoopBackOff 29s 1s Failed",
		"a held cluster that crashes":       "staged:Halt holdOne push:c=Held/CrashLoopBackOff 29s 1s Failed",
		"a fix fails beside a held cluster": "clusters:c=Degraded Failed holdOne push clusters:a=Degraded,c=Held+lag 30s Failed",
		"or beside a suspended one":         "clusters:c=Degraded Failed push clusters:a=Degraded,c=Suspended+lag 30s Failed",
		"a held cluster goes on failing":    "clusters:c=Degraded Failed holdOne push clusters:c=Degraded+lag 1h",
		"a fix during a suspension":         "staged:Halt push halt Failed suspend commit 1h resume halt Failed",
		"a commit for other clusters":       "staged:Halt push halt Failed commit 1h restart halt commit 1h push+halt Failed",
		"one after an automatic rollback":   "staged:Rollback push undoing:auto Failed undone commit 1h",
		"drift hides an unreadable cluster": "clusters:a=Degraded,b=Drifted Failed clusters:b=Drifted,a=Unreadable 1h drift Recovered",
		"another cluster is offline":        "clusters:a=Degraded Failed ready:b=ClusterOffline 10s Recovered",
		"a restart":                         "staged:Halt push halt Failed restart 1h unfetched 1h halt 1h",
		"a restart while Degraded":          "clusters:a=Degraded Failed restart 1h clusters:a=Degraded",
		"a restart while healthy":           "ready restart 1h unfetched 1h ready",
		"drift is no failure":               "drift 1h",
		"drift that outlasts a failure":     "stall:NotGranted 30s Failed drift Recovered",
		"a deletion":                        "clusters:a=Degraded Failed delete Recovered",
		"a namesake":                        "clusters:a=Degraded Failed create+clusters:a=Degraded Recovered Failed",
	} {
		t.Run(name, func(t *testing.T) { newWorld(v1alpha1.NotifySlack, "Failed Recovered").play(t, story) })
	}
}

func TestOtherEvents(t *testing.T) {
	const releases, slack, pager = "Started Completed", v1alpha1.NotifySlack, v1alpha1.NotifyPagerDuty
	for name, c := range map[string]struct {
		kind          v1alpha1.NotificationType
		events, story string
	}{
		"a rollout":                 {slack, releases, "ready push Started 1h ready Completed restart ready"},
		"a quick one":               {slack, releases, "ready push+ready Started Completed"},
		"one under way":             {slack, releases, "push Started ready Completed"},
		"one that is retried":       {slack, releases, "push+halt retry ready Completed"},
		"an upgrade":                {slack, releases, "number:0+restart ready+number:1 push Started"},
		"a new Placement":           {slack, releases, "delete create Started Completed"},
		"an old one, new label":     {slack, releases, "delete select push Started"},
		"commits during a hold":     {slack, releases, "hold commit commit retry Started ready Completed"},
		"one cluster held":          {slack, releases + " RolledBack", "holdOne RolledBack push:c=Held Started ready:c=Held Completed"},
		"only Recovered":            {slack, "Recovered", "push halt push ready Recovered"},
		"only Failed":               {slack, "Failed", "push halt Failed push ready push halt Failed"},
		"only Failed, to a pager":   {pager, "Failed", "push halt Failed push ready Recovered push halt Failed delete Recovered"},
		"a rollback while offline":  {pager, "ClusterOffline", "ready:a=ClusterOffline 5s ClusterOffline clusters:a=RollbackIncomplete 1h ready:a=ClusterOffline 1h ready -ClusterOffline"},
		"rollbacks":                 {slack, "RolledBack", "undoing undone RolledBack restart unfetched undone push undone RolledBack"},
		"a hold":                    {slack, "RolledBack", "hold RolledBack commit hold retry ready hold RolledBack"},
		"gates":                     {slack, "ApprovalNeeded", "push gate:1 ApprovalNeeded restart gate:1 gate:2 ApprovalNeeded stage:Progressing"},
		"a gate that asks again":    {pager, "ApprovalNeeded", "push gate:1 ApprovalNeeded stage:Pending gate:1 stage:Progressing -ApprovalNeeded"},
		"a deletion at a gate":      {pager, "ApprovalNeeded", "push gate:1 ApprovalNeeded delete -ApprovalNeeded"},
		"drift":                     {pager, "Drifted", "drift Drifted ready 29s drift restart 1h unfetched 1h ready 30s -Drifted drift Drifted"},
		"a cluster that reconnects": {pager, "ClusterOffline", "ready:a=ClusterOffline 4s ready 1h"},
		"clusters that go offline": {pager, "ClusterOffline", "ready:a=ClusterOffline 4s ready:a=ClusterOffline,b=ClusterOffline 1s ClusterOffline 1h " +
			"restart ready:b=ClusterOffline 1h ready -ClusterOffline"},
	} {
		t.Run(name, func(t *testing.T) { newWorld(c.kind, c.events).play(t, c.story) })
	}
}

func TestAnEditAnnouncesNoOldSuccess(t *testing.T) {
	w := newWorld(v1alpha1.NotifySlack, "Failed Started")
	w.play(t, "ready push Started ready")
	w.Notification.Generation++
	w.Notification.Spec.Events = append(w.Notification.Spec.Events, v1alpha1.EventCompleted)
	w.play(t, "ready push Started ready Completed")
}

func TestHealthyPlacementsAreNotRemembered(t *testing.T) {
	w := newWorld(v1alpha1.NotifySlack, "Failed Recovered ApprovalNeeded RolledBack Drifted ClusterOffline")
	for step := range strings.FieldsSeq("ready push clusters:a=ApplyFailed ready restart ready") {
		if w.do(step); len(w.decide().Placements) > 0 {
			t.Errorf("%s costs a write: %+v", step, w.Notification.Status)
		}
	}
}

func TestMessagesSayWhatToDo(t *testing.T) {
	w := newWorld(v1alpha1.NotifySlack, "Failed Recovered ApprovalNeeded")
	w.play(t, "clusters:b=Degraded/crashing Failed push gate:sha256:1 ApprovalNeeded ready Recovered unrendered 5s Failed")
	var got []string
	for _, m := range w.sent {
		got = append(got, fmt.Sprint(m.Incident, "|", m.Reason, "|", m.Cause, "|", m.Release, "|", m.Clusters.Ready, "|", m.Command))
	}
	want := []string{
		"pennant/shop/web/1/failed|Degraded|b: crashing|1|2|pennant status web -n shop",
		"pennant/shop/web/1/approvalneeded|AwaitingApproval|because|2|3|pennant approve web -n shop --plan sha256:1",
		"pennant/shop/web/1/failed|Healthy|because|2|3|pennant history web -n shop",
		"pennant/shop/web/1/failed|RenderFailed|a: RenderFailed|0|1|pennant status web -n shop",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func (w *world) multiply(n int) {
	w.Placements = nil
	for i := range n {
		p := w.p.DeepCopy()
		p.Name = fmt.Sprintf("%063d", i)
		w.Placements = append(w.Placements, p)
	}
}

func TestAnOfflineClusterIsOneMessageForAllItsPlacements(t *testing.T) {
	w := newWorld(v1alpha1.NotifySlack, "ClusterOffline")
	w.do("ready:a=ClusterOffline")
	w.multiply(200)
	w.play(t, "0s 5s ClusterOffline")
	if m := w.sent[0]; !strings.Contains(m.Cause, "Offline: a.") || !strings.Contains(m.Cause, "and 195 more") || m.Command != "pennant status --cluster a -n shop" {
		t.Errorf("got %+v", m)
	}
}

func TestAFleetWideFailureIsAnnouncedInBatchesUpToTheLimit(t *testing.T) {
	w := newWorld(v1alpha1.NotifySlack, "Failed")
	w.do("clusters:a=Degraded")
	w.multiply(notify.MaxPlacements + 1)
	d := w.decide()
	for ; len(d.Messages) > 0; d = w.decide() {
		if len(d.Messages) > notify.MaxPending {
			t.Fatalf("%d messages at once", len(d.Messages))
		}
	}
	if len(w.sent) != notify.MaxPlacements || !d.Truncated {
		t.Errorf("%d messages; truncated: %v", len(w.sent), d.Truncated)
	}
}

func TestTheLargestStatusFitsInEtcd(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	told := v1alpha1.Announced{
		Name: x(63), UID: x(8), Started: math.MaxInt32, Completed: math.MaxInt32, Approval: x(8), Rollback: x(8), Drifted: true,
		Failed: &v1alpha1.AnnouncedFailure{Release: math.MaxInt32, Cluster: x(55)},
	}
	escaped := func(n int) string { return strings.Repeat("<", n) } // six bytes each
	message := v1alpha1.NotificationMessage{
		Placement: x(63), Incident: x(160), Reason: x(128), Cause: escaped(1024), Revision: x(512), Author: escaped(256), Subject: escaped(256), Command: x(256),
	}
	encoded, err := json.Marshal(v1alpha1.NotificationStatus{
		Placements: slices.Repeat([]v1alpha1.Announced{told}, notify.MaxPlacements), Offline: slices.Repeat([]string{x(55)}, 2000),
		Pending: slices.Repeat([]v1alpha1.NotificationMessage{message}, notify.MaxPending+6),
	})
	if err != nil || len(encoded) > 1450<<10 {
		t.Errorf("%d bytes, %v", len(encoded), err)
	}
}

func TestAnEditThatDropsFailuresResolvesTheirAlerts(t *testing.T) {
	w := newWorld(v1alpha1.NotifyPagerDuty, "Failed")
	w.play(t, "clusters:a=Degraded Failed")
	w.Notification.Spec.Events = []v1alpha1.NotificationEvent{v1alpha1.EventDrifted}
	w.play(t, "0s Recovered 1h")
}

func TestAStuckClusterIsFoundOutsideTheSample(t *testing.T) {
	w := newWorld(v1alpha1.NotifySlack, "Failed")
	w.do("ready:a=Held")
	w.p.Status.Verdicts = []v1alpha1.Verdict{
		{Reason: "Held", Clusters: []string{"a"}}, {Reason: "Held", Message: "CrashLoopBackOff", Clusters: []string{"b"}},
	}
	w.play(t, "0s 30s Failed")
}
