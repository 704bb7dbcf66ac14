package pass

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/history"
	"pennant.dev/pennant/internal/delivery/ownership"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/renderer"
	"pennant.dev/pennant/sources"
)

// fleet is a Placement's inputs from one pass to the next. Its methods change them as the controller would see it.
type fleet struct {
	Inputs
	planned Plan
	version int
}

// newFleet returns a Placement that is Ready on some clusters.
func newFleet(tb testing.TB, clusters int) *fleet {
	source, err := sources.FromDir(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	f := &fleet{planned: Plan{Clusters: map[string]*Rendered{}}, Inputs: Inputs{
		Key: types.NamespacedName{Namespace: v1alpha1.FleetNamespace, Name: "web"}, Memo: &Memo{}, Now: signedAt.Add(time.Hour), Started: signedAt,
		Placement: &v1alpha1.Placement{Spec: v1alpha1.PlacementSpec{SourceRef: &v1alpha1.SourceReference{}, Rollout: &v1alpha1.Rollout{}}},
		Sets:      selection.Sets{"all": selection.DefaultSet()}, Suspects: []string{},
		WithdrawalsDependingOn: func(string) ([]v1alpha1.Bundle, error) { return nil, nil },
		Clusters:               map[string]*v1alpha1.SpokeCluster{}, Identities: map[string]*v1alpha1.SpokeIdentity{}, Bundles: map[string]*Bundle{},
		Sources: Sources{
			Latest:  func(v1alpha1.SourceReference) *sources.Snapshot { return source },
			Problem: func(v1alpha1.SourceReference) *condition.State { return nil },
		},
	}}
	for i := range clusters {
		name := clusterName(i)
		f.Clusters[name], f.Identities[name], f.planned.Clusters[name] = f.spoke(name, true), &v1alpha1.SpokeIdentity{}, rendered(1)
		f.report(name, 1, condition.Ready, false)
	}
	f.Now = f.Now.Add(time.Hour)
	return f
}

func clusterName(i int) string { return fmt.Sprintf("edge-%05d", i) }

func contentID(version int) string { return fmt.Sprintf("%-64d", version) }

func rendered(version int) *Rendered {
	r := &Rendered{ContentID: contentID(version), Content: plan.Content{Shared: &renderer.ObjectSet{}}}
	r.objects = r.eachObject
	return r
}

// withCanary puts the first cluster in a stage of its own.
func withCanary() *v1alpha1.Rollout {
	return &v1alpha1.Rollout{Stages: []v1alpha1.Stage{{
		Name: "canary", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"name": clusterName(0)}}, Soak: &metav1.Duration{Duration: 20 * time.Second},
	}}}
}

func (f *fleet) spoke(name string, connected bool) *v1alpha1.SpokeCluster {
	f.version++
	spoke := &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"name": name}, ResourceVersion: strconv.Itoa(f.version)}}
	if connected {
		spoke.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionConnected, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(f.Now)}}
	}
	return spoke
}

// with returns a copy of a map with one entry changed, or removed if value is nil.
func with[T any](m map[string]*T, key string, value *T) map[string]*T {
	m = maps.Clone(m)
	if m[key] = value; value == nil {
		delete(m, key)
	}
	return m
}

func (f *fleet) report(name string, version int, phase condition.Phase, leftovers bool) {
	b := &Bundle{Bundle: &v1alpha1.Bundle{Spec: v1alpha1.BundleSpec{Cluster: name, HasWorkloads: true}}, Statement: &bundle.Statement{
		Cluster: bundle.Cluster{Name: name}, Action: bundle.Apply, ContentID: contentID(version), Sequence: 2, History: bundle.History{Since: 2, Time: f.Now.UnixMilli()},
	}}
	if b.Status.Sequence = 2; leftovers {
		b.Statement.Handovers = ownership.Handovers([]ownership.Want{{}}, ownership.Leftovers{})
		b.Status.Leftovers = ownership.EncodeLeftovers([]bundle.ObjectKey{{Kind: "ConfigMap", Name: "old"}})
	}
	RecordHealth(&b.Status, phase, 2, func() int64 { return 2 }, f.Now)
	phase.Because("Reason", "").Write(&b.Status.Observed, 0)
	f.Bundles[name] = b
	f.Memo.Touch(name)
}

func (f *fleet) start(memo *Memo) *Pass {
	in := f.Inputs
	in.Memo = memo
	if in.Align(); in.Plannable() {
		in.SetPlan(f.planned, f.Sets.GrantsOf(f.Key.Namespace).Check())
	}
	return New(&in)
}

func (f *fleet) changeSomething(random *rand.Rand) {
	name := clusterName(random.IntN(6))
	f.Placement = f.Placement.DeepCopy()
	switch spec := &f.Placement.Spec; random.IntN(60) {
	case 0, 1, 15, 16, 17, 18, 19, 20, 21, 22:
		f.Clusters = with(f.Clusters, name, f.spoke(name, random.IntN(2) == 0))
		f.Memo.Touch(name)
	case 2:
		f.Clusters, f.planned.Clusters = with(f.Clusters, name, nil), with(f.planned.Clusters, name, nil)
		f.Memo.Touch(name)
	case 3:
		f.Identities = with(f.Identities, name, []*v1alpha1.SpokeIdentity{nil, {}, {}}[random.IntN(3)])
		f.Memo.Touch(name)
	case 4, 5, 6:
		f.report(name, random.IntN(2), []condition.Phase{condition.Ready, condition.Ready, condition.Stalled}[random.IntN(3)], random.IntN(3) == 0)
	case 23, 24, 25, 26, 27, 28:
		if b := f.Bundles[name]; b != nil {
			version, _ := strconv.Atoi(strings.TrimSpace(b.Statement.ContentID))
			f.report(name, version, []condition.Phase{condition.Ready, condition.Ready, condition.Stalled}[random.IntN(3)], false)
			f.Bundles[name].Statement.History = b.Statement.History
		}
	case 29:
		metav1.SetMetaDataAnnotation(&f.Placement.ObjectMeta, v1alpha1.AnnotationRetry, strconv.Itoa(random.Int()))
	case 7:
		delete(f.Bundles, name)
		f.Memo.Touch(name)
	case 8, 9:
		if f.Clusters[name] != nil {
			f.planned.Clusters = with(f.planned.Clusters, name, rendered(random.IntN(2)))
		}
	case 10:
		f.planned.Clusters = with(f.planned.Clusters, name, nil)
	case 11:
		key := []string{v1alpha1.AnnotationSuspend, v1alpha1.AnnotationHold, v1alpha1.AnnotationNoRepair}[random.IntN(3)]
		metav1.SetMetaDataAnnotation(&f.Placement.ObjectMeta, key, []string{"", "true", "clusters=" + name}[random.IntN(3)])
	case 12:
		if spec.Rollout != nil {
			spec.Rollout.MinHealthyTime = &metav1.Duration{Duration: time.Duration(random.IntN(20)) * time.Second}
		}
	case 13:
		f.OverQuota = []error{nil, nil, selection.ErrNotGranted}[random.IntN(3)]
	case 14:
		set := selection.DefaultSet()
		f.version++
		set.Generation, set.Spec.Grants[0].Namespace = int64(f.version), []string{"other", v1alpha1.FleetNamespace, v1alpha1.FleetNamespace}[random.IntN(3)]
		f.Sets = selection.Sets{"all": set}
	default:
		f.Now = f.Now.Add(7 * time.Second)
	}
}

// decide runs a pass as far as its status.
func decide(tb testing.TB, p *Pass, ledger *Ledger) (Decision, v1alpha1.PlacementStatus) {
	ledger.Record(p)
	decision, err := p.Decide(func() *Others { return ledger.Read(p, nil) })
	if err != nil {
		tb.Fatal(err)
	}
	status, _ := p.Status(decision, nil, nil)
	for i := range status.Conditions {
		status.Conditions[i].LastTransitionTime = metav1.Time{} // It is from the real clock.
	}
	return decision, status
}

// carryOut has each cluster run what was drafted for it.
func (f *fleet) carryOut(d Decision) {
	for _, draft := range d.Drafts {
		if name := draft.Cluster.Name; draft.Action == bundle.Apply {
			version, _ := strconv.Atoi(strings.TrimSpace(draft.ContentID))
			f.report(name, version, condition.Ready, false)
			f.Bundles[name].Statement.History.Rollout = draft.History.Rollout
		} else {
			d.DeleteBundle = append(d.DeleteBundle, name)
		}
	}
	for _, name := range d.DeleteBundle {
		delete(f.Bundles, name)
		f.Memo.Touch(name)
	}
}

func TestAMemoNeverChangesWhatAPassDecidesOrRecords(t *testing.T) {
	atRest := 0
	for seed := range uint64(300) {
		random, f := rand.New(rand.NewPCG(seed, 0)), newFleet(t, 4)
		f.Placement.Spec.Rollout = []*v1alpha1.Rollout{nil, {}, withCanary()}[seed%3]
		var remembering, afresh history.Recorder
		for step := range 60 {
			if f.changeSomething(random); random.IntN(4) == 0 {
				continue
			}
			got, want := f.start(f.Memo), f.start(nil)
			same := func(what string, got, want any) {
				if !reflect.DeepEqual(got, want) {
					t.Fatalf("seed %d, step %d: %s is\n%+v\nbut from scratch\n%+v", seed, step, what, got, want)
				}
			}
			if got.AtRest() {
				atRest++
			} else if len(want.view.Clusters) > 0 {
				same("the view", got.view.Clusters, want.view.Clusters)
			}
			same("the Ledger's entry", got.entry(), want.entry())
			gotDecision, gotStatus := decide(t, got, new(Ledger))
			wantDecision, wantStatus := decide(t, want, new(Ledger))
			same("what is written", []any{gotDecision.Drafts, gotDecision.DeleteBundle}, []any{wantDecision.Drafts, wantDecision.DeleteBundle})
			same("the status", gotStatus, wantStatus)
			if random.IntN(5) == 0 {
				continue // The pass ends before it writes anything.
			}
			remembering.Observe(got.Observe(gotStatus.Rollout, nil))
			afresh.Observe(want.Observe(wantStatus.Rollout, nil))
			gotRelease, _ := remembering.Newest()
			wantRelease, _ := afresh.Newest()
			same("the Release", gotRelease, wantRelease)
			f.Placement.Status = gotStatus
			f.carryOut(gotDecision)
		}
	}
	if atRest < 200 {
		t.Errorf("only %d passes were at rest", atRest)
	}
}

func TestAtRestAPassListsOnlyTheClustersThatAreNotHealthy(t *testing.T) {
	f := newFleet(t, 50)
	_, f.Placement.Status = decide(t, f.start(f.Memo), new(Ledger))
	f.Clusters = with(f.Clusters, clusterName(7), f.spoke(clusterName(7), false))
	f.Memo.Touch(clusterName(7))
	p := f.start(f.Memo)
	if _, status := decide(t, p, new(Ledger)); len(p.view.Clusters) != 1 || status.Clusters != (v1alpha1.ClusterCounts{Selected: 50, Updated: 50, Ready: 49, Unknown: 1}) {
		t.Errorf("it lists %d clusters, and counts %+v", len(p.view.Clusters), status.Clusters)
	}
}

func TestAStageThatStartedAfreshPassesOnceItsClusterIsBack(t *testing.T) {
	f := newFleet(t, 3)
	f.Placement.Spec.Rollout = withCanary()
	passWithCanary := func(connected bool, want v1alpha1.StagePhase) {
		t.Helper()
		f.Clusters = with(f.Clusters, clusterName(0), f.spoke(clusterName(0), connected))
		f.Memo.Touch(clusterName(0))
		_, f.Placement.Status = decide(t, f.start(f.Memo), new(Ledger))
		if got := f.Placement.Status.Rollout; got.Phase != v1alpha1.RolloutComplete || got.Stages[0].Phase != want {
			t.Fatalf("the rollout is %s and the canary %s, want it %s", got.Phase, got.Stages[0].Phase, want)
		}
	}
	passWithCanary(true, v1alpha1.StagePassed)
	f.planned.Clusters = with(f.planned.Clusters, clusterName(2), nil)
	delete(f.Bundles, clusterName(2))
	passWithCanary(false, v1alpha1.StageBlocked)
	passWithCanary(true, v1alpha1.StagePassed)
}

func TestAPassDescribesOnlyTheClustersThatChanged(t *testing.T) {
	f := newFleet(t, 50)
	before := append(f.start(f.Memo).view.Clusters[:0:0], f.start(f.Memo).view.Clusters...)
	f.report(clusterName(7), 1, condition.Stalled, false)
	f.planned.Clusters = with(f.planned.Clusters, clusterName(9), rendered(2))
	var described []int
	for i, c := range f.start(f.Memo).view.Clusters {
		if c.Issued != before[i].Issued {
			described = append(described, i)
		}
	}
	if !reflect.DeepEqual(described, []int{7, 9}) {
		t.Errorf("it described the clusters %v again, want 7 and 9", described)
	}
}

// BenchmarkPass is all but the I/O of a pass for one cluster's report.
func BenchmarkPass(b *testing.B) {
	for _, clusters := range []int{100, 10_000} {
		b.Run(strconv.Itoa(clusters), func(b *testing.B) {
			f := newFleet(b, clusters)
			var (
				ledger   Ledger
				recorder history.Recorder
			)
			run := func() {
				f.Memo.Touch(clusterName(7))
				p := f.start(f.Memo)
				_, f.Placement.Status = decide(b, p, &ledger)
				recorder.Observe(p.Observe(f.Placement.Status.Rollout, nil))
			}
			run()
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
