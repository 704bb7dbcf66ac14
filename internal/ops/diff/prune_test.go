package diff_test

import (
	"encoding/json"
	"io/fs"
	"reflect"
	"strings"
	"testing"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/examples"
	"pennant.dev/pennant/internal/ops/diff"
)

func TestAChangeOverItsPruneLimitIsHeld(t *testing.T) {
	defaults := func(name, spec string) string { return pennantObject("PlacementDefaults", name, spec) }
	three := configMap("x", "") + configMap("y1", "") + configMap("z", "")
	base := start.with(files{"web/three.yaml": three, "fleet/defaults.yaml": defaults("limits", "pruneLimit: 50%")})
	for name, test := range map[string]struct {
		head files
		says string
	}{
		"over":                      {files{}, "it deletes 3 of 4 objects from a, and pruneLimit is 50%: ConfigMap x, ConfigMap y1, ConfigMap z"},
		"within":                    {files{"web/one.yaml": configMap("x", "")}, ""},
		"moved":                     {files{"fleet/api.yaml": placement("api", all, ""), "api/three.yaml": three}, ""},
		"moved on only one cluster": {files{"fleet/api.yaml": placement("api", "names: [a]", ""), "api/three.yaml": three}, "3 of 4 objects from b"},
		"the defaults go too":       {files{"fleet/defaults.yaml": ""}, "pruneLimit was 50% before this change"},
		"its own limit wins":        {files{"fleet/web.yaml": placement("web", all, "pruneLimit: 0")}, "pruneLimit is 0"},
		"observed":                  {files{"fleet/web.yaml": placement("web", all, "mode: Observe")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			report := compare(t, base, test.head.with(files{"web/three.yaml": ""}))
			web := report.Placements[len(report.Placements)-1]
			if test.says == "" {
				if len(web.Held) > 0 {
					t.Errorf("it is held: %+v", web.Held)
				}
				return
			}
			if len(web.Held) != 1 || web.Held[0].Gate != v1alpha1.GatePrune || len(web.Held[0].Clusters) != 2 {
				t.Fatalf("the holds are %+v", web.Held)
			}
			mentions(t, report.Text(), test.says, "pennant approve web")
			for _, change := range report.Changes {
				if change.Placement == "web" && change.State != diff.Held {
					t.Errorf("%s is %s", change.Name, change.State)
				}
			}
		})
	}
}

func TestAHeldPruneShowsInMarkdownAndJSON(t *testing.T) {
	base := start.with(files{"fleet/web.yaml": placement("web", all, "pruneLimit: 1"), "web/two.yaml": configMap("x", "") + configMap("z", "")})
	report := compare(t, base, files{"web/two.yaml": "", "web/config.yaml": configMap("config", "new")})
	const reason = "it deletes 2 of 3 objects from a, and pruneLimit is 1: ConfigMap x, ConfigMap z"
	mentions(t, report.Markdown(), "1 Placement held", "**Held**\n\n- `web on a, b: "+reason+" (pennant approve web)`\n")

	encoded, err := report.JSON()
	check(t, err)
	var got struct {
		Placements []struct{ Held []map[string]any }
		Changes    []map[string]any
	}
	check(t, json.Unmarshal([]byte(encoded), &got))
	want := []map[string]any{{"gate": "Prune", "reason": reason, "clusters": []any{"a", "b"}}}
	if len(got.Placements) != 1 || !reflect.DeepEqual(got.Placements[0].Held, want) || len(got.Changes) != 3 {
		t.Fatal(encoded)
	}
	for _, change := range got.Changes {
		if change["state"] != "held" {
			t.Errorf("%v is not held", change)
		}
	}
}

func TestTheExampleFleetHoldsWhatItsReadmeSays(t *testing.T) {
	example := files{}
	check(t, fs.WalkDir(examples.Fleet(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(examples.Fleet(), path)
		example[path] = string(data)
		return err
	}))
	const path = "apps/web/kustomization.yaml"
	for dropped, held := range map[string]bool{"- service.yaml\n": false, "- deployment.yaml\n- service.yaml\n": true} {
		report := compare(t, example, files{path: strings.Replace(example[path], dropped, "", 1)})
		if report.Objects.Deleted == 0 || strings.Contains(report.Text(), "pruneLimit is 50%") != held {
			t.Errorf("without %q:\n%s", dropped, report.Text())
		}
	}
}

func TestDefaultsArePreviewed(t *testing.T) {
	defaults := func(name, spec string) string { return pennantObject("PlacementDefaults", name, spec) }
	const manual = "rollout: {stages: [{name: all, approval: Manual}]}"
	const badSelector = "{matchExpressions: [{key: a, operator: In}]}"
	for name, test := range map[string]struct{ defaults, web, says, fault string }{
		"a rollout":          {defaults: defaults("one", manual), says: "stage all has approval: Manual"},
		"for others":         {defaults: defaults("one", manual+", placements: {matchLabels: {tier: db}}")},
		"two fields":         {defaults: defaults("one", manual) + defaults("two", "pruneLimit: 1"), says: "stage all"},
		"one field twice":    {defaults: defaults("one", manual) + defaults("two", manual), fault: "fleet/web.yaml:2: Placement web: the PlacementDefaults one and two both give it spec.rollout"},
		"which it sets":      {defaults: defaults("one", manual) + defaults("two", manual), web: "rollout: {}"},
		"a bad selector":     {defaults: defaults("one", "placements: "+badSelector), fault: "fleet/defaults.yaml:5: PlacementDefaults one: spec.placements"},
		"a bad, unused step": {defaults: defaults("one", "rollout: {stages: [{name: a, selector: "+badSelector+"}]}"), web: "rollout: {}", fault: "fleet/defaults.yaml:5: PlacementDefaults one: spec.rollout.stages[0]"},
	} {
		t.Run(name, func(t *testing.T) {
			report := compare(t, start, files{"fleet/defaults.yaml": test.defaults, "fleet/web.yaml": placement("web", all, test.web), "web/config.yaml": configMap("config", "new")})
			if held := len(report.Placements[0].Held) > 0; held != (test.says != "") || (len(report.Errors) > 0) != (test.fault != "") {
				t.Fatal(report.Text())
			}
			mentions(t, report.Text(), test.says)
			mentions(t, strings.Join(report.Errors, "\n"), test.fault)
		})
	}
}
