package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
)

func TestAMassWithdrawalWaitsForApproval(t *testing.T) {
	borrowRepo(t)
	deliver(t, app("held", on(prodEU, prodUS, staging), "v1", "removalLimit: 1"))
	same := untouched(t, prodEU, "held")

	for name, change := range map[string]files{
		"a selector that matches nothing": app("held", "{selector: {matchLabels: {env: prdo}}}", "v1", "removalLimit: 5"),
		"deleting the Placement":          {"fleet/held.yaml": gone},
	} {
		t.Run(name+" is undone by a revert", func(t *testing.T) {
			borrowRepo(t)
			push(t, change)
			awaitReason(t, "Placement", "held", "AwaitingApproval", "3 clusters")
		})
		same()
	}

	hash := push(t, app("held", on(staging), "v1", "removalLimit: 1"))
	awaitReason(t, "Placement", "held", "AwaitingApproval", "prod-eu, prod-us")
	same()
	check(t, mentions(pennant(t, "approve", "held"), "approved", "prod-eu, prod-us"))
	settle(t, hash)
	check(t, absent[corev1.ConfigMap](prodEU, "held", "config"))
	check(t, holds(staging, "held", "v1"))
}

func TestOrphanLeavesTheObjectsRunning(t *testing.T) {
	borrowRepo(t)
	deliver(t, app("orphan", on(staging), "v1", "deletionPolicy: Orphan"))
	deliver(t, files{"fleet/orphan.yaml": gone})
	check(t, holds(staging, "orphan", "v1"))
	if labels := get[corev1.ConfigMap](t, staging, "orphan", "config").Labels; len(labels) > 0 {
		t.Errorf("the orphan still has the labels %v", labels)
	}
}

func TestLosingHubObjectsDeletesNothing(t *testing.T) {
	borrowRepo(t)
	deliver(t, app("survivor", on(staging), "v1"))
	same := untouched(t, staging, "survivor")
	recovered := func(t *testing.T) {
		t.Helper()
		deliver(t, nil)
		awaitReason(t, "Bundle", v1alpha1.BundleName("survivor", staging), v1alpha1.ReasonHealthy)
		same()
	}

	for _, target := range []string{"bundle/survivor.staging", "placement/survivor", "spokecluster/staging"} {
		t.Run(target, func(t *testing.T) {
			kubectl(t, hub, "delete", target, "--wait=false")
			recovered(t)
		})
	}
	t.Run("a cluster that git drops, and has back", func(t *testing.T) {
		t.Cleanup(func() { recovered(t) })
		borrowRepo(t)
		push(t, files{"fleet/clusters.yaml": edited(t, "fleet/clusters.yaml", "name: staging", "name: elsewhere")})
		awaitReason(t, "Placement", "survivor", "NoClustersSelected")
		eventually(t, "the Fleet prunes the cluster", func() error { return absent[v1alpha1.SpokeCluster](hub, "", staging) })
	})
	// With the Fleet gone first, git no longer speaks for the Placements.
	reinstall := func(t *testing.T) {
		t.Helper()
		stop(t, hub)
		pennant(t, "install", "--repo", box.RepoURL, "--gateway-address", box.GatewayAddress)
		start(t, hub)
		pennant(t, "wait")
		recovered(t)
	}
	t.Run("the Placement CRD", func(t *testing.T) {
		kubectl(t, hub, "delete", "fleet", "fleet")
		kubectl(t, hub, "delete", "crd", "placements.pennant.dev", "--timeout=1m")
		check(t, absent[apiextensionsv1.CustomResourceDefinition](hub, "", "placements.pennant.dev"))
		reinstall(t)
	})
	t.Run("the fleet namespace", func(t *testing.T) {
		webhook := get[corev1.Secret](t, hub, v1alpha1.FleetNamespace, "fleet-webhook")
		kubectl(t, hub, "delete", "namespace", v1alpha1.FleetNamespace, "--timeout=2m")
		kubectl(t, hub, "create", "namespace", v1alpha1.FleetNamespace)
		kubectl(t, hub, "create", "secret", "generic", webhook.Name, fmt.Sprintf("--from-literal=token=%s", webhook.Data["token"]))
		reinstall(t)
	})
}

func TestEditsByHandThatGitUndoesAreNeverActedOn(t *testing.T) {
	borrowRepo(t)
	deliver(t, app("kept", "{selector: {matchLabels: {region: eu}}}", "v1"))
	same := untouched(t, staging, "kept")

	// As kubectl replace does, this drops the Fleet's own labels too.
	replaced := get[v1alpha1.SpokeCluster](t, hub, "", staging)
	check(t, api[hub].Patch(t.Context(), replaced, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":null,"annotations":null}}`))))
	deliver(t, nil)
	same()

	pennant(t, "suspend", "kept")
	push(t, files{"apps/kept/config.yaml": configMap("config", "v2")})
	awaitReason(t, "Placement", "kept", v1alpha1.ReasonSuspended)
	uid := get[v1alpha1.Placement](t, hub, v1alpha1.FleetNamespace, "kept").UID
	kubectl(t, hub, "delete", "placement", "kept", "--wait=false")
	eventually(t, "it is back", func() error {
		back, err := find[v1alpha1.Placement](hub, v1alpha1.FleetNamespace, "kept")
		if err == nil && back.UID == uid {
			err = errors.New("it is still the old one")
		}
		return err
	})
	awaitReason(t, "Placement", "kept", v1alpha1.ReasonSuspended)
	same()
	pennant(t, "resume", "kept")
}

func TestAHubThatCannotListClustersWithdrawsNothing(t *testing.T) {
	borrowRepo(t)
	deliver(t, app("blind", on(staging), "v1"))
	same, signed := untouched(t, staging, "blind"), bundleOf(t, "blind", staging)
	setRules := func(rules []rbacv1.PolicyRule) {
		role := get[rbacv1.ClusterRole](t, hub, "", "pennant-hub")
		role.Rules = rules
		check(t, api[hub].Update(context.Background(), role))
	}
	rules := get[rbacv1.ClusterRole](t, hub, "", "pennant-hub").Rules
	without := slices.Clone(rules)
	for i := range without {
		without[i].Resources = slices.DeleteFunc(slices.Clone(rules[i].Resources), func(resource string) bool { return resource == "spokeclusters" })
	}

	stop(t, hub)
	setRules(without)
	t.Cleanup(func() { setRules(rules) })
	logged := len(readFile(t, box.Log(hub)))
	started := make(chan error, 1)
	go func() { started <- box.Start(t.Context(), hub) }()
	eventually(t, "the hub has failed to list them", func() error {
		return mentions(readFile(t, box.Log(hub))[logged:], "spokeclusters.pennant.dev is forbidden")
	})
	setRules(rules)
	check(t, <-started)
	deliver(t, nil)
	if same(); bundleOf(t, "blind", staging).Spec != signed.Spec {
		t.Error("its Bundle was signed again")
	}
}
