package e2e

import (
	"testing"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/ops/steer"
)

func TestAFreezeHoldsAChangeButNoRollbackAndIsSkippedForOneChange(t *testing.T) {
	const until = "2200-01-01T00:00:00Z"
	const held = "DeliveryWindow fleet/freeze holds changes until " + until
	team := newTenant(t, "team-frozen")
	borrowRepo(t)
	forgetReleases(t, "frozen")
	team.push(t, configMap("config", "v1"))
	write(t, team.onboarding("deployer"))
	deliver(t, app("frozen", on(staging), "v1"))
	pennant(t, "wait", "-n", team.name)
	deliver(t, app("frozen", on(staging), "v2"))

	freeze := files{"fleet/freeze.yaml": `{apiVersion: pennant.dev/v1alpha1, kind: DeliveryWindow, metadata: {name: freeze},
  spec: {type: Deny, from: "2020-01-01T00:00:00Z", until: "` + until + `", clusters: {names: [staging]}}}`}
	write(t, freeze)
	push(t, app("frozen", on(staging), "v3"))
	awaitReason(t, "Placement", "frozen", "WaitingForWindow", held)
	check(t, holds(staging, "frozen", "v2"))
	check(t, mentions(pennant(t, "status", "frozen", "-o", "json"), `"opensAt": "`+until+`"`))
	waiting, _ := try(pennantPath, "diff", "--running", "frozen", "-o", "json")
	check(t, mentions(waiting, held, `"opensAt": "`+until+`"`))
	write(t, files{"fleet/freeze.yaml": gone})
	lifting, _ := try(pennantPath, "diff", "--base", "HEAD", "--live")
	check(t, mentions(lifting, "the merge lets it go ahead on staging"))
	write(t, freeze)

	pennant(t, "rollback", "frozen", "--to", "1")
	awaitValues(t, "frozen", map[string]string{staging: "v1"})
	push(t, app("frozen", on(staging), "v4"))
	awaitReason(t, "Placement", "frozen", "WaitingForWindow", held)
	wantRefusal(t, "either name the stage", "skip", "frozen", "--window", "--stage", "prod")
	predictor(t, "frozen")(steer.Request{Type: v1alpha1.ActionSkip, Window: true}, staging)
	check(t, mentions(pennant(t, "skip", "frozen", "--window", "--reason", "urgent"), "goes ahead"))
	awaitValues(t, "frozen", map[string]string{staging: "v4"})
	wantActions(t, "frozen", 4, "Skip Window by me: urgent")

	// The skip does not cover the deletion, which can be skipped too.
	push(t, files{"fleet/frozen.yaml": gone})
	awaitReason(t, "Placement", "frozen", "WaitingForWindow", held, "being deleted")
	check(t, holds(staging, "frozen", "v4"))
	pennant(t, "skip", "frozen", "--window")
	eventually(t, "the Placement is gone", func() error { return absent[v1alpha1.Placement](hub, "fleet", "frozen") })

	// The freeze binds a tenant, and only an administrator can override it.
	team.push(t, configMap("config", "v2"))
	team.await(t, "placement/app", held)
	approver := userWith(t, team.name, "pennant-approver")
	wantRefusal(t, "only an approver there can override", "skip", "app", "--window", "-n", team.name, "--kubeconfig", approver)
	check(t, holds(staging, team.name, "v1"))
	t.Cleanup(func() {
		kubectl(t, hub, "-n", "fleet", "delete", "approvals", "--selector", v1alpha1.LabelPlacement+"=app")
	})
	pennant(t, "skip", "app", "--window", "-n", team.name, "--reason", "agreed")
	awaitValues(t, team.name, map[string]string{staging: "v2"})
	check(t, mentions(pennant(t, "history", "app", "-n", team.name, "-o", "json"), "agreed"))
}
