package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/sources"
)

// Scheduling needs more clusters than world has, and none of its objects or Fleets. So it has histories of its own:
// one scheduled Placement moves among five clusters. The selection, the pass and the rollout are the real code.

const (
	numSites      = 5
	failoverAfter = 5 * time.Minute
	startupGrace  = time.Minute
)

// site is a cluster of a moveWorld, with its Bundle.
type site struct {
	name                                 string
	online, selected, drained, suspended bool
	// sick is true while no workload is healthy there.
	sick bool
	// since is when it last went offline or came back, and approved the since of the last outage that was approved.
	since, approved time.Time
	// bundle is nil if it has none. Once stored, it is never changed.
	bundle   *v1alpha1.Bundle
	envelope *envelope
	// healthySince is zero unless its last report was Ready. lasted is true once one has held for minHealthyTime at this content.
	healthySince time.Time
	lasted       bool
}

// moveWorld is one history of a scheduled Placement.
type moveWorld struct {
	*rand.Rand
	fault moveFault
	// plans has what every site would run of each version.
	plans map[version]pass.Plan

	// started is when the hub last began to work, and elected when it last began to lead.
	now, started, elected, wakeAt time.Time
	woken                         bool
	sites                         []*site
	placement                     v1alpha1.Placement
	version                       version
	approvals                     []v1alpha1.Approval
	store                         store
	snapshot                      sources.Snapshot

	writes    int
	seen      map[string]bool
	violation violation
	trace     []string
}

var epoch = time.Unix(1e9, 0)

func newMoveWorld(seed uint64, plans map[version]pass.Plan, f moveFault) *moveWorld {
	w := &moveWorld{Rand: rand.New(rand.NewPCG(seed, 1)), fault: f, plans: plans, now: epoch, started: epoch, elected: epoch, woken: true, version: v1, store: store{}, seen: map[string]bool{}}
	for i := range numSites {
		w.sites = append(w.sites, &site{name: fmt.Sprint("site-", i), online: true, selected: true, since: epoch})
	}
	w.placement.ObjectMeta = metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("app-", seed%8), UID: "uid"}
	w.placement.Spec = placementSpec{prodOnly: true, dependsOn: nobody}.toAPI()
	w.placement.Spec.SourceRef = &v1alpha1.SourceReference{}
	w.placement.Spec.Scheduling = &v1alpha1.Scheduling{Count: 1 + w.Int32N(3), FailoverAfter: &metav1.Duration{Duration: failoverAfter}}
	return w
}

// planSites renders each version for every site, with the real planner.
func planSites(planner *plan.Planner) (map[version]pass.Plan, error) {
	plans := map[version]pass.Plan{}
	for _, v := range []version{v1, v2} {
		w := newMoveWorld(0, nil, noMoveFault)
		w.placement.Spec.Scheduling = nil
		input := w.gather().PlanInput()
		input.Source = planKey{folder: content{server: v}}.files()
		planned, err := planner.Plan(context.Background(), input)
		if err != nil {
			return nil, err
		}
		plans[v] = pass.NewPlan(planned, pass.Plan{}, []byte("content key"))
	}
	return plans, nil
}

func (w *moveWorld) logf(format string, args ...any) {
	w.trace = append(w.trace, fmt.Sprintf("%6s  ", w.now.Sub(epoch))+fmt.Sprintf(format, args...))
}

func (w *moveWorld) copies() int { return int(w.placement.Spec.Scheduling.Count) }

func (s *site) runs() bool { return s.bundle != nil && s.envelope.Action == bundle.Apply }

func (w *moveWorld) gather() *pass.Inputs {
	in := &pass.Inputs{
		Key: types.NamespacedName{Namespace: namespace, Name: w.placement.Name}, Placement: w.placement.DeepCopy(), Sets: clusterSets,
		Clusters: map[string]*v1alpha1.SpokeCluster{}, Identities: map[string]*v1alpha1.SpokeIdentity{}, Bundles: map[string]*pass.Bundle{},
		Approvals: w.approvals, Now: w.now, Started: w.elected, Recovered: w.started, StartupGrace: startupGrace,
		Sources: pass.Sources{
			Latest:  func(v1alpha1.SourceReference) *sources.Snapshot { return &w.snapshot },
			Problem: func(v1alpha1.SourceReference) *condition.State { return nil },
		},
		WithdrawalsDependingOn: func(string) ([]v1alpha1.Bundle, error) { return nil, nil },
	}
	for _, s := range w.sites {
		cluster := &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Spec: v1alpha1.SpokeClusterSpec{Drain: s.drained, Suspend: s.suspended}}
		if s.selected {
			cluster.Labels = prodClusters.MatchLabels
		}
		cluster.Status.Conditions = []metav1.Condition{
			{Type: v1alpha1.ConditionConnected, Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(s.since)},
			{Type: v1alpha1.ConditionJoined, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(epoch)},
		}
		if s.online {
			cluster.Status.Conditions[0].Status = metav1.ConditionTrue
		}
		in.Clusters[s.name], in.Identities[s.name] = cluster, &v1alpha1.SpokeIdentity{}
		if s.bundle != nil {
			in.Bundles[s.name] = &pass.Bundle{Bundle: s.bundle, Statement: &s.envelope.Statement}
		}
	}
	return in
}

// reconcile is one pass. The hub crashes after the given number of writes, unless that is toTheEnd.
func (w *moveWorld) reconcile(writes int) {
	w.woken, w.now = false, w.now.Add(time.Second)
	in := w.gather()
	w.fault.changeInputs(in)
	in.Align()
	selected, err := plan.Select(w.fault.changePlanInput(in.PlanInput()))
	planned := pass.Plan{Clusters: map[string]*pass.Rendered{}, Choice: selected.Choice}
	for _, target := range selected.Targets {
		planned.Clusters[target.Cluster.Name] = w.plans[w.version].Clusters[target.Cluster.Name]
	}
	if w.fault == oldCopyGoesAtOnce {
		planned.Choice.Places = 0
	}
	in.SetPlan(planned, err)
	p := pass.New(in)
	decision, err := p.Decide(func() *pass.Others { return new(pass.Ledger).Read(p, nil) })
	if err != nil {
		w.fail(decisionFailed, "%v", err)
	}
	w.checkDecision(planned, decision)

	written := map[string]*bundle.Statement{}
	for _, s := range w.sites {
		if len(written) == writes {
			break
		}
		if i := slices.IndexFunc(decision.Drafts, func(d pass.Draft) bool { return d.Cluster.Name == s.name }); i >= 0 {
			written[s.name] = w.sign(s, decision.Drafts[i])
		} else if slices.Contains(decision.DeleteBundle, s.name) {
			s.bundle, s.envelope, written[s.name] = nil, nil, nil
		}
	}
	w.writes, w.woken = w.writes+len(written), len(written) > 0
	if writes != toTheEnd {
		w.restartHub(0)
		return
	}
	status, state := p.Status(decision, written, nil)
	w.checkStatus(status)
	w.seen[state.Reason] = true
	if !reflect.DeepEqual(status, w.placement.Status) {
		w.logf("hub: %s: %s", state.Reason, state.Message)
	}
	if w.placement.Status, w.wakeAt = status, decision.WakeAt; w.fault == noTimer {
		w.wakeAt = time.Time{}
	}
}

func (w *moveWorld) sign(s *site, draft pass.Draft) *bundle.Statement {
	statement, err := draft.Complete(w.store, v1alpha1.SpokeIdentitySpec{})
	if err != nil {
		w.fail(decisionFailed, "%v", err)
	}
	next := &v1alpha1.Bundle{}
	if s.bundle != nil {
		*next = *s.bundle
	}
	next.Generation++
	next.Spec = v1alpha1.BundleSpec{Cluster: s.name, Envelope: strconv.Itoa(len(w.store)), HasWorkloads: draft.HasWorkloads}
	s.bundle, s.envelope = next, &envelope{Statement: statement, content: contentOf(statement.Layers)}
	s.healthySince, s.lasted, w.store[next.Spec.Envelope] = time.Time{}, false, s.envelope
	w.logf("hub: signs %s: %s", s.name, s.envelope)
	return &s.envelope.Statement
}

// report brings a Bundle's status up to date, as the site's agent and the mirror would.
func (w *moveWorld) report(s *site) {
	if s.bundle == nil {
		return
	}
	state := condition.State{Phase: condition.Ready, Reason: v1alpha1.ReasonHealthy}
	switch {
	case !s.online:
		state = condition.State{Phase: condition.Unknown, Reason: v1alpha1.ReasonOffline}
	case s.sick && s.runs():
		state = condition.State{Phase: condition.Reconciling, Reason: v1alpha1.ReasonProgressing}
	}
	if was, current := condition.Read(s.bundle.Status.Conditions, s.bundle.Generation); current && was == state {
		return
	}
	next := new(*s.bundle)
	if s.online {
		next.Status.Sequence = s.envelope.Sequence
	}
	pass.RecordHealth(&next.Status, state.Phase, next.Status.Sequence, func() int64 { return s.envelope.History.Since }, w.now)
	next.Status.Observed = observed(state, next.Generation, w.now)
	s.bundle, s.lasted, s.healthySince = next, s.lasted || w.healthy(s), time.Time{}
	if state.Phase == condition.Ready {
		s.healthySince = w.now
	}
	w.woken = true
	w.logf("%s: reports %s", s.name, state.Reason)
}

func (w *moveWorld) restartHub(down time.Duration) {
	w.logf("CRASH the hub, for %s", down)
	w.now = w.now.Add(down)
	w.started, w.woken, w.wakeAt = w.now, true, time.Time{}
	if down == 0 || w.IntN(2) == 0 { // Otherwise only its API server was down.
		w.elected = w.now
	}
}

func (w *moveWorld) setOnline(s *site, online bool) {
	if s.online == online {
		return
	}
	w.now = w.now.Add(time.Second)
	s.online, s.since, w.woken = online, w.now, true
	w.logf("SET %s online=%t", s.name, online)
	if !online { // An agent that is back may take a while to report.
		w.report(s)
	}
}

// approve approves a failover, and notes which outages the user was shown.
func (w *moveWorld) approve() bool {
	pending := w.placement.Status.PendingApproval
	if w.woken || pending == nil || pending.Gate != v1alpha1.GateFailover {
		return false
	}
	w.logf("APPROVE the failover")
	w.seen[approvedFailover], w.woken = true, true
	for _, s := range w.sites {
		if !s.online {
			s.approved = s.since
		}
	}
	w.approvals = append(w.approvals, v1alpha1.Approval{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: v1alpha1.ApprovalSpec{
		PlacementRef: v1alpha1.LocalReference{Name: w.placement.Name}, Gate: pending.Gate, PlanDigest: pending.PlanDigest,
	}})
	return true
}

// act does one thing at random, more often than not to a site that runs a copy.
func (w *moveWorld) act() {
	s := w.sites[w.IntN(numSites)]
	for tries := 2; tries > 0 && !s.runs(); tries-- {
		s = w.sites[w.IntN(numSites)]
	}
	toggle := func(s *site, name string, field *bool) {
		*field, w.woken = !*field, true
		w.logf("SET %s %s=%t", s.name, name, *field)
	}
	switch w.IntN(14) {
	case 0, 1:
		toggle(s, "drained", &s.drained)
	case 2:
		toggle(s, "selected", &s.selected)
	case 3:
		toggle(s, "suspended", &s.suspended)
	case 4, 5:
		s = w.sites[w.IntN(numSites)]
		toggle(s, "sick", &s.sick)
	case 6, 7, 8, 9:
		w.setOnline(s, !s.online)
	case 10:
		w.placement.Spec.Scheduling.Count, w.woken = 1+w.Int32N(3), true
		w.logf("SET count=%d", w.copies())
	case 11:
		w.version, w.woken = v1+v2-w.version, true
		w.logf("COMMIT %s", w.version)
	case 12:
		w.restartHub(time.Duration(w.IntN(2)) * time.Hour)
	default:
		w.approve()
	}
}

// runFor lets the programs do all that they would within some time.
func (w *moveWorld) runFor(d time.Duration) {
	end := w.now.Add(d)
	for passes := 0; w.violation == ""; passes++ {
		for _, s := range w.sites {
			w.report(s)
		}
		switch {
		case passes > 100:
			w.fail(neverQuiet, "the pass keeps being woken")
		case w.woken:
		case w.wakeAt.IsZero() || w.wakeAt.After(end):
			w.advanceTo(end)
			return
		default:
			w.advanceTo(w.wakeAt)
		}
		w.reconcile(toTheEnd)
	}
}

func (w *moveWorld) advanceTo(at time.Time) {
	if at.After(w.now) {
		w.now = at
	}
}

// play runs the history, and then mends everything but one drain.
func (w *moveWorld) play() *moveWorld {
	w.runFor(time.Hour)
	for range 4 + w.IntN(12) {
		w.act()
		switch w.IntN(6) {
		case 0:
		case 1:
			w.reconcile(toTheEnd)
			w.report(w.sites[w.IntN(numSites)])
		case 2:
			w.reconcile(w.IntN(8) - 1)
		case 3:
			w.runFor(time.Duration(w.IntN(30)) * time.Second)
		default:
			w.runFor(time.Duration(w.IntN(20)) * time.Minute)
			if w.IntN(2) == 0 {
				w.approve()
			}
		}
	}
	w.runFor(time.Hour)
	w.checkAtRest()
	w.logf("THE END: everything is mended and connected, and %s is drained", w.sites[0].name)
	for i, s := range w.sites {
		s.selected, s.drained, s.suspended, s.sick, w.woken = true, i == 0, false, false, true
		w.setOnline(s, true)
	}
	w.runFor(time.Hour)
	w.checkSettled()
	return w
}
