package formats

import (
	"strings"
	"testing"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/history"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/prune"
	"pennant.dev/pennant/renderer"
)

func TestTheSameObjectsKeepTheirNamesID(t *testing.T) {
	table, err := history.TableOf(object[v1alpha1.Release](t, "hub/release-names.yaml"))
	check(t, err)
	var content plan.Content
	for name := range strings.FieldsSeq("a b c d e") {
		content.Own = append(content.Own, renderer.Object{APIVersion: "v1", Kind: "Secret", Name: name})
	}
	if got := new(prune.Counter).NamesID(&content); got != table["edge"].Names {
		t.Errorf("got %s, and the Release has %+v", got, table)
	}
}
