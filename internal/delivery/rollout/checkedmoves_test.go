package rollout_test

import (
	"strings"
	"testing"

	"pennant.dev/pennant/internal/delivery/rollout"
)

func TestChecksDecideWhichCopiesStay(t *testing.T) {
	for clusters, remove := range map[string]string{
		"old new-checking":                       "",
		"old new-failed":                         "",
		"old-failed new":                         "old-failed",
		"old-a-down old-b-failed new-down":       "old-a-down",
		"old-a-failed old-b-checking new-down":   "old-a-failed",
		"old-a-checking old-b-fine new-checking": "old-a-checking",
	} {
		p := scheduled(1, clusters)
		for _, c := range p.Clusters {
			if failed := strings.Contains(c.Name, "failed"); failed || strings.Contains(c.Name, "checking") {
				c.Issued.Unproven = &rollout.Unproven{Failed: failed}
			}
		}
		if got := strings.Join(rollout.Decide(p).Remove, " "); got != remove {
			t.Errorf("of %s, it withdraws from %q", clusters, got)
		}
	}
}
