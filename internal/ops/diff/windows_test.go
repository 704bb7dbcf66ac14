package diff_test

import (
	"slices"
	"testing"
)

func TestAChangeThatComesWithAFreezeIsHeldUntilItEnds(t *testing.T) {
	freeze := func(clusters string) files {
		return files{
			"fleet/freeze.yaml": pennantObject("DeliveryWindow", "freeze", `type: Deny, from: "2020-01-01T00:00:00Z", until: "2200-01-01T00:00:00Z", clusters: {`+clusters+"}"),
			"web/config.yaml":   configMap("config", "new"),
		}
	}
	report := compare(t, start, freeze("selector: {matchLabels: {env: prod}}"))
	const held = "web on b: DeliveryWindow fleet/freeze holds changes until 2200-01-01T00:00:00Z (pennant skip web --window)"
	mentions(t, report.Text(), held)
	mentions(t, report.Markdown(), held)
	encoded, err := report.JSON()
	check(t, err)
	mentions(t, encoded, `"gate": "Window"`, `"opensAt": "2200-01-01T00:00:00Z"`)
	if got := changesOf(report); !slices.Equal(got, []string{"web changed applied ConfigMap/config a", "web changed held ConfigMap/config b"}) {
		t.Error(got)
	}
	mentions(t, compare(t, start, freeze("clusterSetRef: {name: on-the-hub}")).Text(), "Undetermined:\n  web on a, b: a DeliveryWindow may hold it")
}

func TestABadWindowOrTimeZoneIsAnErrorWithItsLine(t *testing.T) {
	report := compare(t, start, files{
		"fleet/a.yaml":     cluster("a", "env: dev", "timeZone: Europe/Berln"),
		"fleet/night.yaml": pennantObject("DeliveryWindow", "night", "type: Allow, duration: 1h, clusters: {all: true},\n  schedule: 0 2 30 2 *"),
	})
	mentions(t, report.Text(),
		`fleet/a.yaml:5: SpokeCluster a: spec.timeZone: there is no time zone "Europe/Berln"`,
		"fleet/night.yaml:6: DeliveryWindow night: spec.schedule: it names a date or time that never comes")
}

func TestAGuardThatMatchesNothingIsAWarning(t *testing.T) {
	const freeze = `type: Deny, from: "2020-01-01T00:00:00Z", until: "2200-01-01T00:00:00Z", `
	report := compare(t, start, files{
		"fleet/clusters.yaml":   pennantObject("DeliveryWindow", "clusters", freeze+"clusters: {selector: {matchLabels: {env: prd}}}"),
		"fleet/placements.yaml": pennantObject("DeliveryWindow", "placements", freeze+"clusters: {all: true}, placements: {matchLabels: {tier: shpo}}"),
		"fleet/right.yaml":      pennantObject("DeliveryWindow", "right", freeze+"clusters: {selector: {matchLabels: {env: prod}}}"),
		"fleet/limits.yaml":     pennantObject("PlacementDefaults", "limits", "pruneLimit: 1, placements: {matchLabels: {tier: ap}}"),
	})
	mentions(t, report.Text(), "DeliveryWindow clusters: spec.clusters: it matches none", "DeliveryWindow placements: spec.placements: it matches none",
		"PlacementDefaults limits: spec.placements: it matches none")
	if len(report.Warnings) != 3 {
		t.Error(report.Warnings)
	}
}
