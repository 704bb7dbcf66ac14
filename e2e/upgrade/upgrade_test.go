// Package upgrade sets up a fleet with the last release, and upgrades it to the programs in bin/: first the hub, and
// then the agents.
package upgrade

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/ops/sandbox"
)

const (
	canary = "canary"
	prod   = "prod"
)

var clusters = []string{canary, prod}

// The everyday changes are made once with the released agents, and once with the upgraded ones.
const (
	oldAgents = "old-agents"
	newAgents = "new-agents"
)

func TestAnUpgradeRecreatesRollsOutAndLosesNothing(t *testing.T) {
	f := startReleasedSandbox(t)
	f.setUp()
	released := f.snapshot()

	f.useNewCLIOnOldHub()

	t.Log("Upgrading the hub")
	upgraded := time.Now()
	f.upgradeHub()
	f.awaitSettled("upgraded-hub")
	f.awaitHistoryStarted(upgraded)
	f.wantUnchanged(released, everyPlacement)
	f.makeEverydayChanges(oldAgents)
	f.rollBack(undoneByOld)
	f.awaitPruned(undoneByOld, "added")

	t.Log("Upgrading the agents")
	f.awaitSettled("before-agents")
	beforeAgents := f.snapshot()
	for _, cluster := range clusters {
		f.upgradeAgent(cluster)
	}
	f.awaitSettled("upgraded-agents")
	f.wantUnchanged(beforeAgents, everyPlacement)
	f.makeEverydayChanges(newAgents)
	f.push(changeToUndo(undoneByNew))
	f.pennant("wait", undoneByNew, "--revision", f.head(), "--timeout", "2m")
	f.rollBack(undoneByNew)
	f.awaitPruned(undoneByNew, "added")

	// A released agent did not record which objects it created.
	f.rollBack(undoneAcross)
	f.awaitPruned(undoneAcross, "added")

	// This also catches a write that came too late for the checks above.
	f.awaitSettled("before-approvals")
	f.wantUnchanged(released, onlyPlacements("kustomized", "chart", "staged", "giver"))

	t.Log("Approving what has waited since before the upgrade")
	f.pennant("approve", "staged")
	f.awaitValue(prod, "staged", "config", "v2")
	f.awaitRunning("staged", prod, 1)
	if rows := f.history("kustomized"); len(rows) != 1 {
		t.Errorf("a Placement that never changed has the Releases %+v", rows)
	}
	kept := f.configMap(canary, sharedNamespace, "kept")
	f.pennant("approve", "taker")
	f.awaitOwner(canary, kept, "taker")

	t.Log("Giving a default to the removalLimit that the released CRD has stored")
	f.push(files{"fleet/defaults.yaml": "{apiVersion: pennant.dev/v1alpha1, kind: PlacementDefaults, metadata: {name: limits}, spec: {removalLimit: 3}}"})
	f.pennant("wait", "chart", "--revision", f.head(), "--timeout", "2m")
	if got := f.kubectl(sandbox.Hub, "-n", "fleet", "get", "placement/chart", "-o", "jsonpath={.metadata.generation} {.spec.removalLimit}/{.status.defaults.removalLimit}"); got != "2 /3" {
		t.Errorf("its generation, own limit and default are %q", got)
	}
}

// setUp uses the released programs to deliver the fleet, and leaves two approvals waiting.
func (f *fleet) setUp() {
	f.push(firstCommit())
	f.awaitReason("staged", awaitingApproval)
	f.pennant("approve", "staged")
	f.pennant("wait", "--revision", f.head(), "--timeout", "4m")

	f.push(secondCommit())
	f.awaitValue(canary, "staged", "config", "v2")
	f.awaitSettled("released")
	f.awaitValue(prod, "staged", "config", "v1")
	f.awaitProjected("")
}

// makeEverydayChanges pushes a change, a prune and a move between Placements.
func (f *fleet) makeEverydayChanges(phase string) {
	f.t.Logf("Changing, pruning and moving, with %s", phase)
	f.push(files{"apps/plain/deployment.yaml": deployment(phase)})
	f.awaitProjected(f.head())
	for _, cluster := range clusters {
		if image := f.kubectl(cluster, "-n", "plain", "get", "deployment/app", "-o", "jsonpath={..image}"); image != "app:"+phase {
			f.t.Fatalf("%s runs %s after the change", cluster, image)
		}
	}

	f.push(files{"apps/plain/pruned-" + phase + ".yaml": gone})
	f.awaitPruned("plain", "pruned-"+phase)

	name := "moved-" + phase
	onCanary, onProd := f.configMap(canary, sharedNamespace, name), f.configMap(prod, sharedNamespace, name)
	f.push(files{"apps/plain/" + name + ".yaml": gone, "apps/receiver/" + name + ".yaml": sharedConfigMap(name)})
	f.awaitOwner(canary, onCanary, "receiver")
	f.awaitOwner(prod, onProd, "receiver")
}

// rollBack returns a Placement to its first content, and checks that the changed object is updated in place.
func (f *fleet) rollBack(placement string) {
	f.t.Logf("Rolling %s back", placement)
	before := f.configMap(prod, placement, "config")
	f.pennant("rollback", placement)
	for _, cluster := range clusters {
		f.awaitValue(cluster, placement, "config", "v1")
	}
	f.awaitOwner(prod, before, placement)
}

// awaitSettled waits until the hub has planned every Placement, and each agent has applied every Bundle, since now.
// Only then does it mean something that an object has not changed.
func (f *fleet) awaitSettled(label string) {
	f.push(files{"README.md": label})
	for _, placement := range placements {
		eventually(f.t, "the hub has planned "+placement, func() error {
			if status := f.placement(placement).Status; !strings.HasSuffix(status.LastAttemptedRevision, f.head()) {
				return fmt.Errorf("its status is %+v", status)
			}
			return nil
		})
	}
	f.awaitReason("staged", awaitingApproval)
	f.awaitReason("taker", awaitingApproval)

	bundles := f.awaitBundlesHealthy()
	if want := 2*len(placements) - 3; len(bundles) != want { // giver is on one cluster, and taker on none yet
		f.t.Fatalf("there are %d Bundles, want %d", len(bundles), want)
	}
	// An agent that repairs an object has loaded its Bundle and watches its objects.
	for _, b := range bundles {
		value := f.configMap(b.Spec.Cluster, b.Spec.Placement, "config").Data["value"]
		f.kubectl(b.Spec.Cluster, "-n", b.Spec.Placement, "patch", "configmap/config", "-p", `{"data": {"value": "drifted"}}`)
		f.awaitValue(b.Spec.Cluster, b.Spec.Placement, "config", value)
	}
	f.awaitBundlesHealthy()
}

// upgradeHub does what a user does: pennant install updates the CRDs and the RBAC, and then the program restarts.
func (f *fleet) upgradeHub() {
	f.cli = current(f.t, "pennant")
	f.pennant("install", "--image", "example.com/pennant-hub:new")
	f.restart(sandbox.Hub, "pennant-hub")
}

func (f *fleet) upgradeAgent(cluster string) {
	f.pennant("join", cluster, "--spoke-kubeconfig", f.box.Kubeconfig(cluster), "--image", "example.com/pennant-agent:new")
	f.restart(cluster, "pennant-agent")
	want := strings.Fields(f.run(current(f.t, "pennant-agent"), "--version"))[1]
	eventually(f.t, "the upgraded agent has connected", func() error {
		var spoke v1alpha1.SpokeCluster
		f.get(sandbox.Hub, "", cluster, &spoke)
		if spoke.Status.Properties.AgentVersion != want {
			return fmt.Errorf("its version is %q, want %q", spoke.Status.Properties.AgentVersion, want)
		}
		return nil
	})
}
