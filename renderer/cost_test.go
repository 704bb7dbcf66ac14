package renderer_test

import (
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"pennant.dev/pennant/renderer"
)

func TestACommitRebuildsOnlyTheTemplatesThatReadItsFiles(t *testing.T) {
	const overlay = "resources: [../base, own.yaml]\nlabels: [{pairs: {team: a}}]"
	before := files(
		"base/kustomization.yaml", "resources: [shared.yaml]", "base/shared.yaml", configMap("shared"),
		"east/kustomization.yaml", overlay, "east/own.yaml", configMap("east"),
		"west/kustomization.yaml", overlay, "west/own.yaml", configMap("west"),
		"plain/own.yaml", configMap("plain"),
		"chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}", "chart/templates/own.yaml", configMap("chart"),
	)
	templates := []renderer.Template{{Path: "chart", Release: &renderer.Release{Name: "chart"}}, {Path: "east"}, {Path: "plain"}, {Path: "west"}}
	for touched, want := range map[string]string{
		"README.md":                "",
		"other/new.yaml":           "",
		"east/unlisted.yaml":       "",
		"plain/README.md":          "",
		"east/own.yaml":            "east",
		"base/shared.yaml":         "east west",
		"plain/own.yaml":           "plain",
		"plain/new.yaml":           "plain",
		"chart/templates/own.yaml": "chart",
	} {
		after := maps.Clone(before)
		after[touched] = &fstest.MapFile{Data: []byte(configMap("touched"))}
		var rebuilt []string
		for _, template := range templates {
			if mustBuild(t, before, template) != mustBuild(t, after, template) {
				rebuilt = append(rebuilt, template.Path)
			}
		}
		if got := strings.Join(rebuilt, " "); got != want {
			t.Errorf("a commit to %s rebuilt %q, want %q", touched, got, want)
		}
	}
}

func TestBuildsOfAChartShareTheObjectsThatTheirValuesLeaveAlike(t *testing.T) {
	source := files("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}",
		"chart/templates/alike.yaml", configMap("alike"), "chart/templates/own.yaml", configMap("own-{{ .Values.name }}"))
	objectsFor := func(name string) []renderer.Object {
		release := &renderer.Release{Name: "chart", Values: map[string]any{"name": name}}
		return mustBuild(t, source, renderer.Template{Path: "chart", DefaultNamespace: "web", Release: release}).Shared().Objects
	}
	east, west := objectsFor("east"), objectsFor("west")
	if &east[0].JSON[0] != &west[0].JSON[0] || east[1].Name != "own-east" || west[1].Name != "own-west" {
		t.Errorf("%s has two copies, or the other objects are wrong: %s, %s", east[0].Name, east[1].JSON, west[1].JSON)
	}
}

func mustBuild(t *testing.T, source fstest.MapFS, template renderer.Template) *renderer.Build {
	t.Helper()
	built, err := shared.Build(t.Context(), source, template)
	if err != nil {
		t.Fatal(err)
	}
	return built
}
