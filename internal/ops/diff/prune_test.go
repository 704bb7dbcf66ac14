package diff_test

import (
	"strings"
	"testing"

	"pennant.dev/pennant/api/v1alpha1"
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
