package formats

import (
	"reflect"
	"testing"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/tally"
)

func TestATallyKeepsItsCountsAndItsSummaries(t *testing.T) {
	entries, err := tally.Decode(read(t, "hub/tally.json.zst"))
	check(t, err)
	sum, err := tally.Compile(v1alpha1.Summary{Op: v1alpha1.SummarySum, Value: "fields.n", GroupBy: "fields.team"})
	check(t, err)
	want := tally.Entries{cluster.Name: {Epoch: 1, Generation: 2, Parts: []tally.Part{{
		Kind: tally.KindOf("batch/v1", "Job"), Unknown: true, Objects: v1alpha1.ObjectCounts{Total: 3, Healthy: 1, Failed: 1, Unknown: 1},
		FieldErrors: 1, FieldError: tally.Note{Object: "c", Text: "edge-1: Job c: no such key"},
		Summaries: []tally.Partial{{
			ID: sum.ID, Groups: []tally.Group{{Silent: 1}, {Key: "red", Value: 2, Counted: 1, Unknown: 1, Silent: 2}}, Skipped: 1,
			Message:       tally.Note{Object: "c", Text: "value, for Job c on edge-1: no such key: n"},
			SilentMessage: tally.Note{Object: "c", Text: "groupBy, for Job c on edge-1: no such key: team"},
		}},
	}}}}
	if !reflect.DeepEqual(entries, want) {
		t.Errorf("got %+v\nwant %+v", entries, want)
	}
}
