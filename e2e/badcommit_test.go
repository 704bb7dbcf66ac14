package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pennant.dev/pennant/api/v1alpha1"
)

func TestABadCommitNamesItsFaultDeletesNothingAndIsRecoveredFrom(t *testing.T) {
	borrowRepo(t)
	good := app("careful", on(staging), "good")
	deliver(t, good)
	same := untouched(t, staging, "careful")

	for _, c := range []struct {
		name               string
		bad                files
		kind, from, reason string
		words              []string
	}{
		{"broken YAML in the fleet's folder", files{"fleet/careful.yaml": "kind: Placement\nspec: [\n"},
			"Fleet", "fleet", "CommitRefused", []string{"fleet/careful.yaml:"}},
		{"an unknown field", files{"fleet/careful.yaml": placement("careful", on(prodEU), "valuez: {}"), "apps/careful/config.yaml": configMap("config", "bad")},
			"Fleet", "fleet", "CommitRefused", []string{"fleet/careful.yaml:7", "valuez"}},
		{"no fleet folder", files{"fleet": gone},
			"Fleet", "fleet", "CommitRefused", []string{"fleet"}},
		{"broken YAML in a template", files{"apps/careful/config.yaml": "kind: ConfigMap\ndata: {\n"},
			"Placement", "careful", "RenderFailed", []string{"apps/careful/config.yaml:"}},
		{"a missing value", files{"apps/careful/config.yaml": configMap("config", "${{ values.colour }}")},
			"Placement", "careful", "RenderFailed", []string{staging, "colour"}},
		{"no template folder", files{"apps/careful": gone},
			"Placement", "careful", "RenderFailed", []string{"apps/careful"}},
		{"an empty template", files{"apps/careful/config.yaml": "# nothing yet\n"},
			"Placement", "careful", "EmptyTemplate", []string{"emptyPolicy"}},
		{"a field that the spoke does not know", files{"apps/careful/config.yaml": configMap("renamed", "bad") + "dataa: {}\n"},
			"Placement", "careful", v1alpha1.ReasonApplyFailed, []string{"ConfigMap careful/renamed", "dataa"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			borrowRepo(t)
			hash := push(t, c.bad)
			awaitReason(t, c.kind, c.from, c.reason, c.words...)
			if c.reason != v1alpha1.ReasonApplyFailed { // which wait would sit out, as the agent keeps trying
				_, err := try(pennantPath, "wait", "--revision", hash)
				if err == nil {
					t.Fatal("pennant wait succeeded")
				}
				check(t, mentions(err.Error(), c.words...))
			}
		})
		same()
	}
}

func TestAClusterThatLacksAValueKeepsItsBundleWhileTheOthersAdvance(t *testing.T) {
	borrowRepo(t)
	deliver(t, app("partial", on(prodEU, prodUS), "v1"))
	same := untouched(t, prodEU, "partial")

	push(t, files{"apps/partial/config.yaml": configMap("config", "${{ cluster.values.currency }}")})
	awaitReason(t, "Placement", "partial", "RenderFailed", prodEU, "currency", "Ready on 1 of 2")
	check(t, holds(prodUS, "partial", "USD"))
	same()
}

func TestTheLastGoodCommitStaysInForceAcrossARestart(t *testing.T) {
	borrowRepo(t)
	deliver(t, app("steady", on(staging), "good"))
	same := untouched(t, staging, "steady")
	push(t, files{"fleet/oops.yaml": "{", "apps/steady/config.yaml": configMap("config", "bad")})
	awaitReason(t, "Fleet", "fleet", "CommitRefused")

	stop(t, hub)
	kubectl(t, hub, "patch", "placement", "steady", "--type=merge", "-p", `{"spec":{"clusters":{"names":["prod-eu"]}}}`)
	start(t, hub)
	// Git undoes the edit, and the edit is never acted on.
	awaitReason(t, "Placement", "steady", v1alpha1.ReasonHealthy)
	if names := get[v1alpha1.Placement](t, hub, v1alpha1.FleetNamespace, "steady").Spec.Clusters.Names; len(names) != 1 || names[0] != staging {
		t.Errorf("the Placement selects %v", names)
	}
	check(t, absent[corev1.ConfigMap](prodEU, "steady", "config"))
	same()
}
