package selection_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/selection"
)

func TestASuspendedClusterIsNoNewChoice(t *testing.T) {
	var clusters []*v1alpha1.SpokeCluster
	for _, name := range []string{"by-spec", "by-annotation", "incumbent", "free"} {
		c := &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
		c.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionConnected, Status: metav1.ConditionTrue}}
		clusters = append(clusters, c)
	}
	suspended := map[string]string{v1alpha1.AnnotationSuspend: "true"}
	clusters[0].Spec.Suspend, clusters[1].Annotations, clusters[2].Annotations = true, suspended, suspended
	if chosen := selection.Schedule(v1alpha1.Scheduling{Count: 4}, "seed", clusters, sets.New("incumbent"), nil, selection.Facts{}).Chosen; !chosen.Equal(sets.New("incumbent", "free")) {
		t.Errorf("it chose %v", sets.List(chosen))
	}
}

func TestScheduleReplacesDrainedAndLostClusters(t *testing.T) {
	// Each cluster is named for what is true of it.
	for name, test := range map[string]struct {
		count          int32
		clusters, want string
	}{
		"a drained one is replaced":             {1, "runs-drained free", "free"},
		"a lost one is replaced":                {1, "runs-lost-offline free", "free"},
		"an offline one is not":                 {1, "runs-offline free", "runs-offline"},
		"with nowhere to go, it stays":          {1, "runs-drained offline drained", "runs-drained"},
		"the connected one stays":               {2, "runs-drained runs-lost-offline free", "free runs-drained"},
		"the replacement keeps the place":       {1, "runs-lost-healthy runs free", "runs"},
		"among too many, the healthy ones stay": {2, "runs-healthy-1 runs-healthy-2 runs-1 runs-2", "runs-healthy-1 runs-healthy-2"},
		"a detached one keeps its place":        {2, "runs-detached runs-drained runs free", "runs"},
		"it keeps no other from moving":         {1, "runs-detached runs-drained free", "free"},
	} {
		var candidates []*v1alpha1.SpokeCluster
		incumbents, detached := sets.New[string](), sets.New[string]()
		facts := selection.Facts{Lost: sets.New[string](), Health: map[string]selection.CopyHealth{}}
		for cluster := range strings.FieldsSeq(test.clusters) {
			for word, set := range map[string]sets.Set[string]{"runs": incumbents, "detached": detached, "lost": facts.Lost} {
				if strings.Contains(cluster, word) {
					set.Insert(cluster)
				}
			}
			if strings.Contains(cluster, "healthy") {
				facts.Health[cluster] = selection.CopyHealthy
			}
			c := &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: cluster}, Spec: v1alpha1.SpokeClusterSpec{Drain: strings.Contains(cluster, "drained")}}
			if !strings.Contains(cluster, "offline") {
				c.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionConnected, Status: metav1.ConditionTrue}}
			}
			if !detached.Has(cluster) {
				candidates = append(candidates, c)
			}
		}
		for _, seed := range strings.Fields("a b c d e") {
			choice := selection.Schedule(v1alpha1.Scheduling{Count: test.count}, seed, candidates, incumbents, detached, facts)
			if got := strings.Join(sets.List(choice.Chosen), " "); got != test.want {
				t.Errorf("%s: it chose %s", name, got)
			}
		}
	}
}
