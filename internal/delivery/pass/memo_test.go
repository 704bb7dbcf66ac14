package pass

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/history"
	"pennant.dev/pennant/internal/delivery/ownership"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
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
		Clusters: map[string]*v1alpha1.SpokeCluster{}, Identities: map[string]*v1alpha1.SpokeIdentity{}, Bundles: map[string]*Bundle{},
		Sources: Sources{
			Latest:  func(v1alpha1.SourceReference) *sources.Snapshot { return source },
			Problem: func(v1alpha1.SourceReference) *condition.State { return nil },
		},
	}}
	for i := range clusters {
		name := clusterName(i)
		f.Clusters[name], f.Identities[name], f.planned.Clusters[name] = f.spoke(name, true), &v1alpha1.SpokeIdentity{}, &Rendered{ContentID: contentID(1)}
		f.report(name, 1, condition.Ready, false)
	}
	f.Now = f.Now.Add(time.Hour)
	return f
}

func clusterName(i int) string { return fmt.Sprintf("edge-%05d", i) }

func contentID(version int) string { return fmt.Sprintf("%-64d", version) }

func (f *fleet) spoke(name string, connected bool) *v1alpha1.SpokeCluster {
	f.version++
	spoke := &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: strconv.Itoa(f.version)}}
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
		Action: bundle.Apply, ContentID: contentID(version), Sequence: 2, History: bundle.History{Since: 2, Time: f.Now.UnixMilli()},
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
		in.SetPlan(f.planned, nil)
	}
	return New(&in)
}

func (f *fleet) changeSomething(random *rand.Rand) {
	name := clusterName(random.IntN(6))
	f.Placement = f.Placement.DeepCopy()
	switch spec := &f.Placement.Spec; random.IntN(20) {
	case 0, 1:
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
	case 7:
		delete(f.Bundles, name)
		f.Memo.Touch(name)
	case 8, 9:
		if f.Clusters[name] != nil {
			f.planned.Clusters = with(f.planned.Clusters, name, &Rendered{ContentID: contentID(random.IntN(2))})
		}
	case 10:
		f.planned.Clusters = with(f.planned.Clusters, name, nil)
	case 11:
		key := []string{v1alpha1.AnnotationSuspend, v1alpha1.AnnotationHold, v1alpha1.AnnotationNoRepair}[random.IntN(3)]
		metav1.SetMetaDataAnnotation(&f.Placement.ObjectMeta, key, []string{"", "true", "clusters=" + name}[random.IntN(3)])
	case 12:
		spec.Rollout.MinHealthyTime = &metav1.Duration{Duration: time.Duration(random.IntN(60)) * time.Second}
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

func TestAMemoNeverChangesWhatAPassSeesOrRecords(t *testing.T) {
	for seed := range uint64(40) {
		random, f := rand.New(rand.NewPCG(seed, 0)), newFleet(t, 4)
		var remembering, afresh history.Recorder
		for step := range 200 {
			if f.changeSomething(random); random.IntN(4) == 0 {
				continue
			}
			got, want := f.start(f.Memo), f.start(nil)
			if !reflect.DeepEqual(got.view.Clusters, want.view.Clusters) && len(got.view.Clusters)+len(want.view.Clusters) > 0 || !reflect.DeepEqual(got.pruning, want.pruning) {
				t.Fatalf("seed %d, step %d: it sees\n%+v\nbut from scratch\n%+v", seed, step, got.view.Clusters, want.view.Clusters)
			}
			if random.IntN(4) == 0 {
				continue // The pass ends before it records anything.
			}
			remembering.Observe(got.Observe(nil, nil))
			afresh.Observe(want.Observe(nil, nil))
			gotRelease, _ := remembering.Newest()
			if wantRelease, _ := afresh.Newest(); !reflect.DeepEqual(gotRelease, wantRelease) {
				t.Fatalf("seed %d, step %d: it records\n%+v\nbut from scratch\n%+v", seed, step, gotRelease, wantRelease)
			}
		}
	}
}

func TestAPassDescribesOnlyTheClustersThatChanged(t *testing.T) {
	f := newFleet(t, 50)
	before := append(f.start(f.Memo).view.Clusters[:0:0], f.start(f.Memo).view.Clusters...)
	f.report(clusterName(7), 1, condition.Stalled, false)
	f.planned.Clusters = with(f.planned.Clusters, clusterName(9), &Rendered{ContentID: contentID(2)})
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
				f.report(clusterName(7), 1, condition.Ready, false)
				p := f.start(f.Memo)
				ledger.Record(p)
				decision, err := p.Decide(func() *Others { return ledger.Read(p, nil) })
				if err != nil {
					b.Fatal(err)
				}
				f.Placement.Status, _ = p.Status(decision, nil, nil)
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
