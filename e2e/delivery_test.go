package e2e

import (
	"bufio"
	"context"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
)

func TestAPushChangesEachClusterWithItsOwnValues(t *testing.T) {
	borrowRepo(t)
	hash := push(t, files{"fleet/web.yaml": edited(t, "fleet/web.yaml", "greeting: Hello", "greeting: Ahoy")})
	pennant(t, "wait")

	for cluster, want := range map[string]string{
		prodEU:  "Ahoy from prod-eu EUR 3",
		prodUS:  "Ahoy from prod-us USD 3",
		staging: "Ahoy from staging EUR 1",
	} {
		got := kubectl(t, cluster, "-n", "web", "get", "configmap,deployment", "-l", "pennant.dev/placement=web",
			"-o", "jsonpath={.items[*].data.GREETING} {.items[*].data.CURRENCY} {.items[*].status.readyReplicas}")
		if got != want {
			t.Errorf("%s has %q, want %q", cluster, got, want)
		}
	}
	awaitStatuses(t, "web", "prod-eu/web=Healthy", "prod-us/web=Healthy", "staging/web=Healthy")
	// They were Healthy before the push too.
	eventually(t, "the statuses are of this commit", func() error {
		return mentions(kubectl(t, hub, "get", "projectedstatus", "-l", "pennant.dev/projection=web", "-o", "wide"),
			"CLUSTER", "KIND", "NAMESPACE", "OBJECT", "HEALTH", "MESSAGE", "AGE", "3/3 ready", hash)
	})
	check(t, mentions(pennant(t, "status"), "3 of 3 connected", "web", "3/3", hash[:7]))
}

func TestASelectorOrALabelMovesTheWorkload(t *testing.T) {
	borrowRepo(t)
	deliver(t, app("mover", "{selector: {matchLabels: {env: staging}}}", "v1"))
	check(t, holds(staging, "mover", "v1"))
	check(t, absent[corev1.ConfigMap](prodUS, "mover", "config"))

	deliver(t, app("mover", "{selector: {matchLabels: {region: us}}}", "v1"))
	check(t, holds(prodUS, "mover", "v1"))
	check(t, absent[corev1.ConfigMap](staging, "mover", "config"))
	check(t, mentions(pennant(t, "status", "mover", "--cluster", staging), "NotSelected", "needs region=us", "has region=eu"))

	// The label and the template change in one commit, and arrive as one.
	deliver(t, files{
		"fleet/clusters.yaml":    edited(t, "fleet/clusters.yaml", "{env: staging, region: eu}", "{env: staging, region: us}"),
		"apps/mover/config.yaml": configMap("config", "v2"),
	})
	check(t, holds(staging, "mover", "v2"))
	if generation := bundleOf(t, "mover", staging).Generation; generation != 1 {
		t.Errorf("staging was sent %d bundles for one commit", generation)
	}
}

func TestRemovingAManifestPrunesItAndTouchesNothingElse(t *testing.T) {
	borrowRepo(t)
	write(t, app("pruned", on(staging), "v1"))
	deliver(t, files{"apps/pruned/extra.yaml": configMap("extra", "v1")})
	get[corev1.ConfigMap](t, staging, "pruned", "extra")
	same := untouched(t, staging, "pruned")
	web := bundleOf(t, "web", staging)

	deliver(t, files{"apps/pruned/extra.yaml": gone})
	check(t, absent[corev1.ConfigMap](staging, "pruned", "extra"))
	same()
	if after := bundleOf(t, "web", staging); after.ResourceVersion != web.ResourceVersion {
		t.Errorf("a commit to another app rewrote Bundle %s", web.Name)
	}

	deliver(t, files{"fleet/pruned.yaml": gone})
	check(t, absent[corev1.ConfigMap](staging, "pruned", "config"))
	check(t, absent[v1alpha1.Bundle](hub, v1alpha1.FleetNamespace, v1alpha1.BundleName("pruned", staging)))
}

func TestAJobsCompletionShowsInAKubectlWatch(t *testing.T) {
	borrowRepo(t)
	awaitStatuses(t, "migrate", "prod-eu/migrate=Healthy", "prod-us/migrate=Healthy")
	ctx, cancel := context.WithTimeout(t.Context(), commandTimeout)
	watch := exec.CommandContext(ctx, box.Kubectl(), "--kubeconfig", box.Kubeconfig(hub),
		"get", "projectedstatus", "-w", "-o", "wide", "--field-selector", "spec.cluster=prod-eu,spec.object.kind=Job")
	out, err := watch.StdoutPipe()
	check(t, err)
	check(t, watch.Start())
	defer func() { cancel(); _ = watch.Wait() }()
	lines := bufio.NewScanner(out)
	await := func(words ...string) {
		t.Helper()
		for lines.Scan() {
			if t.Log(lines.Text()); mentions(lines.Text(), words...) == nil {
				return
			}
		}
		t.Fatalf("the watch ended with no line that has %q", words)
	}

	await("migrate", "Healthy")
	hash := push(t, files{"fleet/migrate.yaml": edited(t, "fleet/migrate.yaml", "schema: 1", "schema: 2")})
	await("migrate", "Progressing", hash)
	await("migrate", "Healthy", "Completed 1/1", hash)
	kubectl(t, hub, "wait", "projectedstatus", "-l", "pennant.dev/projection=migrate,pennant.dev/cluster=prod-eu", "--for=condition=Ready", "--timeout=30s")
}

func TestAnImageThatNeverBecomesReadyIsNotHealthy(t *testing.T) {
	borrowRepo(t)
	hash := push(t, files{"fleet/web.yaml": edited(t, "fleet/web.yaml", `tag: "1.29"`, `tag: broken`)})
	awaitStatuses(t, "web", "prod-eu/web=Healthy", "prod-us/web=Healthy", "staging/web=Progressing")
	awaitReason(t, "Placement", "web", v1alpha1.ReasonProgressing, staging, "Deployment web/web", "Ready on 2 of 3")
	if _, err := try(pennantPath, "wait", "--revision", hash, "--timeout", "3s"); err == nil {
		t.Fatal("pennant wait succeeded")
	} else {
		check(t, mentions(err.Error(), "timed out", "Placement web", staging))
	}
}

func TestSecretsReachTheirClusterAndNowhereElse(t *testing.T) {
	borrowRepo(t)
	const password = "correct-horse-battery"
	write(t, app("vault", on(staging), "v1"))
	deliver(t, files{
		"apps/vault/secret.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: " + password + "}\n",
		"fleet/vault-status.yaml": `{apiVersion: pennant.dev/v1alpha1, kind: Projection, metadata: {name: vault},
  spec: {placementRef: {name: vault}, resources: [{apiVersion: v1, kind: Secret}]}}`,
	})
	if got := string(get[corev1.Secret](t, staging, "vault", "db").Data["password"]); got != password {
		t.Fatalf("the spoke has the password %q", got)
	}
	awaitStatuses(t, "vault", "staging/db=Healthy")

	places := map[string]string{
		"the hub's objects": kubectl(t, hub, "get", "pennant,events", "-A", "-o", "yaml"),
		"the AppliedBundle": kubectl(t, staging, "get", "appliedbundles", "-o", "yaml"),
		"the store":         readableLayers(t),
		"the hub's log":     readFile(t, box.Log(hub)),
		"the agent's log":   readFile(t, box.Log(staging)),
	}
	check(t, mentions(places["the store"], `"namespace":"vault"`))
	for place, content := range places {
		if strings.Contains(content, password) || strings.Contains(content, "Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5") {
			t.Errorf("the password is in %s", place)
		}
	}
}

func TestAProjectionNamesAKindThatIsMissingAndStartsOnceItArrives(t *testing.T) {
	borrowRepo(t)
	deliver(t, files{"fleet/gadgets.yaml": `{apiVersion: pennant.dev/v1alpha1, kind: Projection, metadata: {name: gadgets},
  spec: {clusters: {names: [staging]}, maxObjects: 2, resources: [{apiVersion: example.com/v1, kind: Gadget}]}}`})
	awaitReason(t, "Projection", "gadgets", "NotInstalled", staging, "Gadget")

	deliver(t, files{"fleet/gadget.yaml": placement("gadget", on(staging)), "apps/gadget/all.yaml": gadgets(3)})
	awaitStatuses(t, "gadgets", "staging/gadget-0=Healthy", "staging/gadget-1=Healthy")
	awaitReason(t, "Projection", "gadgets", "Mirroring", "2 objects")
	kubectl(t, hub, "wait", "projection/gadgets", "--for=condition=Truncated", "--timeout=30s")

	// A ProjectedStatus that is deleted by hand comes back.
	check(t, api[hub].DeleteAllOf(t.Context(), &v1alpha1.ProjectedStatus{}, client.InNamespace(v1alpha1.FleetNamespace), client.MatchingLabels{v1alpha1.LabelProjection: "gadgets"}))
	awaitStatuses(t, "gadgets", "staging/gadget-0=Healthy", "staging/gadget-1=Healthy")

	deliver(t, files{"fleet/gadgets.yaml": gone})
	awaitStatuses(t, "gadgets")
}
