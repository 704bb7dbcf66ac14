package placement

import (
	"slices"
	"testing"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/commits"
)

func TestARosterSaysWhatHasChangedSinceAnEarlierOne(t *testing.T) {
	earlier := roster{clusters: commits.Clusters{"gone": {}}, identities: map[string]*v1alpha1.SpokeIdentity{"left": {}}, log: []string{"a", "b"}, start: 10}
	now := roster{clusters: commits.Clusters{"new": {}}, identities: map[string]*v1alpha1.SpokeIdentity{"joined": {}}}
	for name, test := range map[string]struct {
		earlier roster
		log     []string
		start   int
		want    []string
	}{
		"nothing":                       {earlier, []string{"a", "b"}, 10, nil},
		"one cluster":                   {earlier, []string{"a", "b", "c"}, 10, []string{"c"}},
		"the log begins where it ended": {earlier, []string{"c"}, 12, []string{"c"}},
		"the log has lost a change":     {earlier, []string{"d"}, 13, []string{"gone", "joined", "left", "new"}},
		"there is no earlier one":       {roster{}, nil, 0, []string{"joined", "new"}},
	} {
		now.log, now.start = test.log, test.start
		if got := slices.Sorted(slices.Values(now.changedSince(test.earlier))); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
