package prune

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/renderer"
)

// objects reads words of the form [Kind/]name[@annotation=value].
func objects(words string) (all []renderer.Object) {
	for word := range strings.FieldsSeq(words) {
		name, annotation, annotated := strings.Cut(word, "@")
		kind, version, namespace := "ConfigMap", "v1", "web"
		if before, after, found := strings.Cut(name, "/"); found {
			kind, name = before, after
		}
		switch kind {
		case "Job":
			version = "batch/v1"
		case "Gadget":
			version, namespace = "example.com/v1", ""
		}
		if key, value, _ := strings.Cut(annotation, "="); annotated {
			annotation = fmt.Sprintf("%q:%q", key, value)
		}
		all = append(all, renderer.Object{
			APIVersion: version, Kind: kind, Namespace: namespace, Name: name, Sensitive: kind == "Secret",
			JSON: fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":{"name":%q,"annotations":{%s}}}`, version, kind, name, annotation),
		})
	}
	return all
}

// content has the shared objects, and after a bar the cluster's own.
func content(words string) *plan.Content {
	shared, own, _ := strings.Cut(words, "|")
	return &plan.Content{Shared: &renderer.ObjectSet{Objects: objects(shared)}, Own: objects(own)}
}

func TestWhatCountsAsDeleted(t *testing.T) {
	for name, test := range map[string]struct{ before, after, other, want string }{
		"a dropped object":                {before: "a b", after: "a c", want: "ConfigMap web/b"},
		"one of the cluster's own":        {before: "a | b", after: "a", want: "ConfigMap web/b"},
		"everything":                      {before: "a | b", want: "ConfigMap web/a, ConfigMap web/b"},
		"a renamed Secret":                {before: "Secret/a", after: "Secret/b", want: "Secret web/a"},
		"gaining an expression":           {before: "a b | c", after: "c | a", want: "ConfigMap web/b"},
		"a move":                          {before: "a b c | d e", other: "a d | b", want: "ConfigMap web/c, ConfigMap web/e"},
		"a new hash":                      {before: "a-2456789bcd | Secret/b-2456789bcd", after: "Secret/b-fghkmt2456 | a-fghkmt2456"},
		"a dropped generator hides its":   {before: "Secret/a-2456789bcd", after: "b-fghkmt2456", want: "Secret web/a-(hash)"},
		"a word that is no hash":          {before: "a-production", after: "a-playground", want: "ConfigMap web/a-production"},
		"protected objects":               {before: "a@pennant.dev/prune=never b@helm.sh/resource-policy=keep PersistentVolumeClaim/c"},
		"data that may be pruned":         {before: "PersistentVolumeClaim/c@pennant.dev/prune=always", want: "PersistentVolumeClaim web/c"},
		"a hook, unless it is to last on": {before: "Job/a@pennant.dev/hook=upgrade b@pennant.dev/hook=upgrade", want: "ConfigMap web/b"},
	} {
		var counter Counter
		if got := counter.Without(counter.Compare(content(test.before), content(test.after)), content(test.other)).Names(); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestACustomResourceGoesWithItsDefaultNamespace(t *testing.T) {
	before, after := content("Gadget/a b"), content("Gadget/a b")
	before.DefaultNamespace, after.DefaultNamespace = "old", "new"
	var counter Counter
	if got := counter.Compare(before, after); got.Share() != "1 of 2 objects" || got.Names() != "Gadget a" {
		t.Errorf("it deletes %s: %s", got.Share(), got.Names())
	}
	if counter.NamesID(before) == counter.NamesID(after) {
		t.Error("the ID of the names stays")
	}
}

func TestOnlyTheSameObjectsHaveTheSameNamesID(t *testing.T) {
	var counter Counter
	want := counter.NamesID(content("a b | c-2456789bcd"))
	for words, same := range map[string]bool{
		"a@note=new b | c-2456789bcd": true,
		"c-fghkmt2456 b | a":          true,
		"a | c-2456789bcd":            false,
		"a b":                         false,
		"a b | c":                     false,
		"a d | c-2456789bcd":          false,
		"a Secret/b | c-2456789bcd":   false,
	} {
		if got := counter.NamesID(content(words)); (got == want) != same {
			t.Errorf("%s: got %s, against %s", words, got, want)
		}
	}
}

func TestEachPairOfBuildsIsComparedOnce(t *testing.T) {
	var counter Counter
	before, after, other := content("a b c | x"), content("a | y"), content("b | z")
	compare := func() *list { return counter.Without(counter.Compare(new(*before), new(*after)), new(*other)).shared }
	first := compare()
	if counter.Sweep(); compare() != first {
		t.Error("the next pass compared them again")
	}
	counter.Sweep()
	if counter.Sweep(); compare() == first {
		t.Error("a comparison that is not used is kept")
	}
}

func TestLimits(t *testing.T) {
	parse := func(limit string) *intstr.IntOrString {
		if limit == "" {
			return nil
		}
		return new(intstr.Parse(limit))
	}
	for _, test := range []struct {
		own, earlier   string
		deleted, total int
		want           string
	}{
		{"", "", 9, 9, ""},
		{"2", "", 2, 9, ""},
		{"2", "", 3, 9, "pruneLimit is 2"},
		{"50%", "", 1, 2, ""},
		{"50%", "", 1, 1, "pruneLimit is 50%"},
		{"50%", "", 2, 3, "pruneLimit is 50%"},
		{"100%", "", 3, 3, ""},
		{"0%", "", 1, 500, "pruneLimit is 0%"},
		{"100%", "2", 3, 9, "pruneLimit was 2 before this change"},
		{"", "2", 3, 9, "pruneLimit was 2 before this change"},
	} {
		if got := (Limits{parse(test.own), parse(test.earlier)}).Exceeded(test.deleted, test.total); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
