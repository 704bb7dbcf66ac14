package summary_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/tally"
	"pennant.dev/pennant/projection/summary"
)

var everyKindOfSummary = []v1alpha1.Summary{
	{Op: "Count"},
	{Op: "Count", GroupBy: "health"},
	{Op: "Count", Value: "fields.n > 1", GroupBy: "health + '/' + object.kind"},
	{Op: "Sum", Value: "fields.n"},
	{Op: "Sum", Value: "fields.?n", GroupBy: "cluster.labels.region"},
	{Op: "Sum", Value: "fields.n", GroupBy: "fields.team"},
	{Op: "Sum", Value: "double(fields.n) * 1024.0 * 1024.0 * 1024.0 * 1024.0", GroupBy: "object.name"},
	{Op: "Min", Value: "fields.n"},
	{Op: "Min", Value: "fields.n", GroupBy: "fields.?team"},
	{Op: "Max", Value: "fields.n", GroupBy: "cluster.name"},
	{Op: "Max", Value: "cluster.labels.region == 'eu' ? fields.n : 0", GroupBy: "[object.name]"},
}

func projectionWith(mirror v1alpha1.Mirror, summaries ...v1alpha1.Summary) *v1alpha1.Projection {
	return &v1alpha1.Projection{ObjectMeta: metav1.ObjectMeta{UID: "p", Generation: 1}, Spec: v1alpha1.ProjectionSpec{
		Resources: []v1alpha1.ProjectedResource{{Kind: "Job", Mirror: mirror}, {Kind: "Pod", Mirror: mirror}}, Summary: summaries,
	}}
}

func tallyOf(t *testing.T, replica string, entries tally.Entries) v1alpha1.ProjectionTally {
	t.Helper()
	data, _, err := tally.Encode(entries)
	if err != nil {
		t.Fatal(err)
	}
	return v1alpha1.ProjectionTally{
		ObjectMeta: metav1.ObjectMeta{Name: replica, ResourceVersion: fmt.Sprint(rand.Int()), OwnerReferences: []metav1.OwnerReference{{UID: "p", Controller: new(true)}}},
		Spec:       v1alpha1.ProjectionTallySpec{Replica: replica, Data: data},
	}
}

func newCounter(t *testing.T, cluster, kind string, summaries ...v1alpha1.Summary) *tally.Counter {
	t.Helper()
	var compiled []tally.Formulas
	for _, spec := range summaries {
		formulas, err := tally.Compile(spec)
		if err != nil {
			t.Fatal(err)
		}
		compiled = append(compiled, formulas)
	}
	return tally.NewCounter(cluster, kind, compiled)
}

func objectOf(status v1alpha1.ProjectedStatus) *tally.Object {
	var fieldError string
	if failure := meta.FindStatusCondition(status.Status.Conditions, v1alpha1.ConditionFieldError); failure != nil {
		fieldError = failure.Message
	}
	return tally.NewObject(status.Spec.Object, status.Status.Health, status.Status.Fields.Raw, fieldError)
}

func statusOf(t *testing.T, projection *v1alpha1.Projection, in summary.Input) string {
	t.Helper()
	summary.Write(t.Context(), projection, in)
	for i := range projection.Status.Conditions {
		projection.Status.Conditions[i].LastTransitionTime = metav1.Time{}
	}
	encoded, err := json.Marshal(projection.Status)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func pick[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

// randomObject has numbers that are multiples of a quarter, so that no sum rounds.
func randomObject(random *rand.Rand, cluster, kind string) v1alpha1.ProjectedStatus {
	fields := fmt.Sprintf(`{%s%s"other":0}`, pick(random, "", `"n":"text",`, `"n":1,`, `"n":1,`, `"n":2,`, `"n":-3,`, `"n":7,`, `"n":0.25,`, `"n":-1.5,`), pick(random, "", `"team":"a",`, `"team":"b",`))
	status := job(cluster, fmt.Sprint("object-", random.IntN(6)), fields)
	status.Name, status.Spec.Object.Kind = status.Name+kind, kind
	status.Status.Health = pick[v1alpha1.Health](random, "Healthy", "Healthy", "Healthy", "Failed", "Progressing", "Terminating", "Unknown")
	if random.IntN(30) == 0 {
		status.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionFieldError, Status: metav1.ConditionTrue, Message: "no such key"}}
	}
	return status
}

func TestProblemsGivesTheSameStatusAsStatus(t *testing.T) {
	kinds := []string{"Job", "Pod"}
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		clusters := []*v1alpha1.SpokeCluster{cluster("a", "eu", "True"), cluster("b", "us", "True"), cluster("c", "", "True")}
		counters, unwatched, objects := map[string]*tally.Counter{}, map[string]bool{}, map[string]v1alpha1.ProjectedStatus{}
		for _, c := range clusters {
			for _, kind := range kinds {
				counters[c.Name+kind] = newCounter(t, c.Name, kind, everyKindOfSummary...)
			}
		}
		var older tally.Entries
		for step := range 80 {
			for range 1 + random.IntN(6) {
				at, kind := random.IntN(len(clusters)), pick(random, kinds...)
				name := clusters[at].Name
				switch object, event := randomObject(random, name, kind), random.IntN(20); {
				case event == 0:
					clusters[at] = cluster(name, pick(random, "eu", "us", ""), pick[metav1.ConditionStatus](random, "True", "True", "False"))
				case event == 1:
					unwatched[name+kind] = random.IntN(3) == 0
				case event < 7:
					delete(objects, object.Name)
					counters[name+kind].Set(object.Name, nil)
				default:
					objects[object.Name] = object
					counters[name+kind].Set(object.Name, objectOf(object))
				}
			}

			whole, problems := summary.Input{Clusters: clusters}, summary.Input{Clusters: clusters}
			for _, object := range objects {
				healthy := object.Status.Health == v1alpha1.HealthHealthy
				if unwatched[object.Spec.Cluster+object.Spec.Object.Kind] {
					object.Status.Health = v1alpha1.HealthUnknown
				}
				whole.Statuses = append(whole.Statuses, object)
				if !healthy || random.IntN(10) == 0 { // A ProjectedStatus may be deleted late.
					problems.Statuses = append(problems.Statuses, object)
				}
			}
			// Each cluster moves between two replicas at random, and a third has them all as they were a step ago.
			replicas, all := []tally.Entries{{}, {}}, tally.Entries{}
			for _, c := range clusters {
				entry := tally.Entry{Epoch: int64(step), Generation: 1}
				for _, kind := range kinds {
					counters[c.Name+kind].SetCluster(tally.ClusterVariable(c))
					part, _ := counters[c.Name+kind].Part(t.Context())
					part.Unknown = unwatched[c.Name+kind]
					entry.Parts = append(entry.Parts, part)
				}
				pick(random, replicas...)[c.Name], all[c.Name] = entry, entry
			}
			problems.Tallies = []v1alpha1.ProjectionTally{tallyOf(t, "x", replicas[0]), tallyOf(t, "y", older), tallyOf(t, "z", replicas[1])}
			older = all

			want := statusOf(t, projectionWith(v1alpha1.MirrorStatus, everyKindOfSummary...), whole)
			if got := statusOf(t, projectionWith(v1alpha1.MirrorProblems, everyKindOfSummary...), problems); got != want {
				t.Fatalf("seed %d, step %d:\n got %s\nwant %s", seed, step, got, want)
			}
		}
	}
}

func TestWhatATallyDoesNotKnowIsNeverHealthyOrReady(t *testing.T) {
	sum := v1alpha1.Summary{Op: "Sum", Value: "fields.n", GroupBy: "cluster.labels.region"}
	costly := v1alpha1.Summary{Op: "Count", Value: "object.kind.matches('.{0,1000}.{0,1000}.{0,1000}.{0,1000}.{0,1000}.{0,1000}' + object.kind)"}
	a := cluster("a", "eu", "True")
	late, cancel := context.WithCancel(t.Context())
	cancel()
	counted := func(ctx context.Context, generation int64, summaries ...v1alpha1.Summary) []v1alpha1.ProjectionTally {
		counter := newCounter(t, "a", "Job", summaries...)
		counter.SetCluster(tally.ClusterVariable(a))
		counter.Set("a.x", objectOf(job("a", "x", `{"n":2}`)))
		part, _ := counter.Part(ctx)
		return []v1alpha1.ProjectionTally{tallyOf(t, "r", tally.Entries{"a": {Generation: generation, Parts: []tally.Part{part}}})}
	}
	full, damaged := counted(t.Context(), 1, sum), counted(t.Context(), 1, sum)
	full[0].Spec.Full, damaged[0].Spec.Data = true, []byte("damaged")
	only := func(c *v1alpha1.SpokeCluster) []*v1alpha1.SpokeCluster { return []*v1alpha1.SpokeCluster{c} }
	for _, tc := range []struct {
		name string
		spec v1alpha1.Summary
		in   summary.Input
		want []string
	}{
		{"counted", sum, summary.Input{Clusters: only(a), Tallies: counted(t.Context(), 1, sum)}, []string{`"Mirroring"`, `"total":1,"healthy":1`, `"value":2,"groups"`}},
		{"not counted yet", sum, summary.Input{Clusters: only(a)}, []string{"Waiting for the objects of a", `"partial":true`}},
		{"a damaged tally", sum, summary.Input{Clusters: only(a), Tallies: damaged}, []string{"Waiting for the objects of a"}},
		{"a summary that is newer than the report", sum, summary.Input{Clusters: only(a), Tallies: counted(t.Context(), 0)},
			[]string{"Waiting for the objects of a", `"total":1`, `{"key":"eu","value":0,"unknown":1}`}},
		{"relabelled while silent", sum, summary.Input{Clusters: only(cluster("a", "us", "False")), Tallies: counted(t.Context(), 1, sum)},
			[]string{`"total":1,"healthy":0`, `{"key":"us","value":0,"unknown":1}`}},
		{"deselected", sum, summary.Input{Others: only(a), Tallies: counted(t.Context(), 1, sum)}, []string{`"total":0`}},
		{"a full tally", sum, summary.Input{Clusters: only(a), Tallies: full}, []string{`"TallyFull"`, `"total":1,"healthy":0`}},
		{"out of time", sum, summary.Input{Clusters: only(a), Tallies: counted(late, 1, sum)}, []string{`"total":1,"healthy":1`, "No value: the summaries take too long"}},
		{"too costly", costly, summary.Input{Clusters: only(a), Tallies: counted(t.Context(), 1, costly)}, []string{"No value: value, for Job x on a: it is over the limit"}},
	} {
		got := statusOf(t, projectionWith(v1alpha1.MirrorProblems, tc.spec), tc.in)
		for _, want := range tc.want {
			if !strings.Contains(got, want) {
				t.Errorf("%s: got %s, want %s in it", tc.name, got, want)
			}
		}
	}
}
