package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
)

func TestARenamedFileThatWouldDeleteNearlyEverythingIsHeld(t *testing.T) {
	borrowRepo(t)
	const name = "guarded"
	var hundred strings.Builder
	for i := range 100 {
		fmt.Fprintf(&hundred, "---\n%s", configMap(fmt.Sprint("item-", i), "v1"))
	}
	labelled := func(placementName string) string {
		return strings.NewReplacer("{name: "+placementName+"}", "{name: "+placementName+", labels: {guarded: 'true'}}",
			"defaultNamespace: "+placementName, "defaultNamespace: "+name).Replace(placement(placementName, on(staging)))
	}
	count := func(owner string) int {
		var list corev1.ConfigMapList
		check(t, api[staging].List(t.Context(), &list, client.InNamespace(name), client.MatchingLabels{v1alpha1.LabelPlacement: owner}))
		return len(list.Items)
	}
	deliver(t, files{
		"fleet/guards.yaml": "{apiVersion: pennant.dev/v1alpha1, kind: PlacementDefaults, metadata: {name: guards}, spec: {placements: {matchLabels: {guarded: 'true'}}, pruneLimit: 50%}}",
		"fleet/giving.yaml": labelled("giving"), "apps/giving/left.yaml": configMap("left", "v1"), "apps/giving/items.yaml": hundred.String(),
	})

	// A move is not held.
	deliver(t, files{
		"apps/giving/items.yaml": gone,
		"fleet/guarded.yaml":     labelled(name), "apps/guarded/config.yaml": configMap("config", "v1"), "apps/guarded/items.yaml": hundred.String(),
	})

	named := []string{"100 of 101 objects from staging", "pruneLimit is 50%", "ConfigMap guarded/item-0", "and 90 more"}
	write(t, files{"apps/guarded/items.yaml": gone, "apps/guarded/items.yaml.off": hundred.String(), "apps/guarded/config.yaml": configMap("config", "v2")})
	predicted, _ := try(pennantPath, "diff", "--base", "HEAD") // Its exit code says that something changes.
	check(t, mentions(predicted, named...))
	hash := push(t, nil)
	awaitReason(t, "Placement", name, "AwaitingApproval", named...)
	check(t, mentions(pennant(t, "status", name), named...))
	check(t, holds(staging, name, "v1"))
	if n := count(name); n != 101 {
		t.Fatalf("it has %d objects while it is held", n)
	}

	check(t, mentions(pennant(t, "approve", name), "item-99", "approved the change", named[0]))
	settle(t, hash)
	check(t, holds(staging, name, "v2"))
	if n := count(name); n != 1 {
		t.Errorf("it has %d objects after the approval", n)
	}
}
