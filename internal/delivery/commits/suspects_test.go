package commits

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/condition"
)

func TestCheckingOnlyTheSuspectsIsCheckingAll(t *testing.T) {
	random, names := rand.New(rand.NewPCG(1, 2)), []string{"a", "b", "c"}
	version := func(name string) *v1alpha1.SpokeCluster {
		cluster := &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: name, Generation: random.Int64N(5) / 4}}
		if random.IntN(5) > 0 {
			cluster.Labels, cluster.Annotations = setOf("first").Labels, setOf("first").Annotations
		}
		return cluster
	}
	var suspects Suspects
	clusters, inputs, outcomes := Clusters{}, Alignment{}, map[outcome]int{}
	for step := range 5000 {
		var changed []string
		switch name := names[random.IntN(len(names))]; random.IntN(10) {
		case 0:
			inputs.Fleets = [][]v1alpha1.Fleet{nil, {fleet("first", condition.Ready)}, {fleet("first", condition.Stalled)}}[random.IntN(3)]
		case 1:
			commit := &Commit{FleetUID: "first", Superseded: random.IntN(5) == 0, Stamps: map[Key]Stamp{}, Dropped: map[Key]Fate{}}
			for _, name := range names {
				if key := (Key{clusterKind, name}); random.IntN(4) > 0 {
					commit.Stamps[key] = StampOf(version(name))
				} else {
					commit.Dropped[key] = Fate(random.IntN(3))
				}
			}
			inputs.Pinned = map[types.NamespacedName]*Commit{keyOf("first"): []*Commit{nil, commit, commit, commit}[random.IntN(4)]}
		case 2:
			delete(clusters, name)
			changed = []string{name}
		default:
			clusters[name], changed = version(name), []string{name}
		}
		some, all, kept := inputs, inputs, maps.Clone(clusters)
		AlignAll(&all, clusterKind, kept)
		checked, _ := suspects.Update(inputs, clusters, changed)
		dropped := some.AlignClusters(clusters, checked...)
		got := outcome{some.Awaited, some.FleetWriting, some.BehindGit, len(dropped)}
		want := outcome{all.Awaited, all.FleetWriting, all.BehindGit, len(clusters) - len(kept)}
		if outcomes[want]++; got != want || slices.ContainsFunc(dropped, func(name string) bool { return kept[name] != nil }) {
			t.Fatalf("step %d: got %+v and dropped %v, want %+v", step, got, dropped, want)
		}
	}
	if len(outcomes) < 8 {
		t.Errorf("the steps led to too few outcomes: %v", outcomes)
	}
}

type outcome struct {
	awaited            string
	writing, behindGit bool
	dropped            int
}
