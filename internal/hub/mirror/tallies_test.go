package mirror

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/internal/hub/tally"
)

// openStreams has the session of each cluster that is connected.
type openStreams map[string]*ProjectionSession

func (s openStreams) Lookup(cluster string) (*ProjectionSession, bool) {
	return s[cluster], s[cluster] == nil
}

func (s openStreams) Holds(cluster string) bool { return s[cluster] != nil }

func TestAClusterQueuesOnlyTheTalliesThatCountIt(t *testing.T) {
	storing := func(cluster string) lastPass {
		return lastPass{clusters: tally.Set{{}, {Entries: tally.Entries{cluster: {}}}}.Clusters()}
	}
	for cluster, want := range map[string]sets.Set[string]{
		"edge":    sets.New("running", "p"),
		"offline": sets.New("running", "stored"),
		"other":   sets.New("running"),
	} {
		w := newTallyWriter(&shared{Options: Options{Projections: openStreams{"edge": sessionOfPods()}}}, nil)
		w.passes = map[client.ObjectKey]lastPass{
			{Name: "running"}: {}, {Name: "p"}: {clusters: tally.Set{}.Clusters()}, {Name: "stored"}: storing("offline"), {Name: "elsewhere"}: storing("far"),
		}
		w.queueFor(cluster)
		w.queue.keys.ShutDown()
		got := sets.New[string]()
		for key := range w.queue.order.prioritized {
			got.Insert(key.Name)
		}
		if !got.Equal(want) {
			t.Errorf("%s queued %v, want %v", cluster, sets.List(got), sets.List(want))
		}
	}
}
