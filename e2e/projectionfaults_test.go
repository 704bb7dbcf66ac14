package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
)

// findingCRD returns a kind with a status subresource, whose spec has these properties.
func findingCRD(scope, properties string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: findings.%[1]s.example.com},
  spec: {group: %[1]s.example.com, scope: %[2]s, names: {kind: Finding, plural: findings}, versions: [{name: v1, served: true, storage: true, subresources: {status: {}},
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%[3]s}}, status: {type: object, properties: {seen: {type: integer}}}}}}}]}}`,
		strings.ToLower(scope), scope, properties)
}

func TestUpsyncWaitsForTheRightCRDAndOverwritesNothing(t *testing.T) {
	const whole = "level: {type: string}, detail: {type: string}"
	lend(t, staging, findingCRD("Namespaced", whole))
	lend(t, hub, findingCRD("Namespaced", "level: {type: string}"))
	lend(t, hub, upsyncRole, "namespaced.example.com", "findings")
	const finding = `{apiVersion: namespaced.example.com/v1, kind: Finding, metadata: {name: a, namespace: default}, spec: {level: %s, detail: x}}`
	lend(t, staging, finding, "low")
	kubectl(t, staging, "patch", "finding", "a", "--subresource=status", "--type=merge", "-p", `{"status": {"seen": 3}}`)
	upsync := func(group string) string {
		return projectionYAML("findings", `clusters: {names: [staging]}, resources: [{apiVersion: `+group+`/v1, kind: Finding, mirror: Upsync}]`)
	}
	lend(t, hub, upsync("namespaced.example.com"))
	awaitReason(t, "Projection", "findings", "HubCRDDiffers", "default/a", "spec.detail")

	lend(t, hub, findingCRD("Namespaced", whole))
	shown := []string{"get", "findings.namespaced.example.com", "-n", "cluster-staging", "--no-headers", "-o", "custom-columns=X:.spec.level,X:.status.seen"}
	awaitLines(t, shown, "low 3")
	awaitReason(t, "Projection", "findings", "Mirroring")

	// What is over a size limit loses its largest field, and says so.
	lend(t, staging, strings.Replace(finding, "detail: x", "detail: "+strings.Repeat("x", 300<<10), 1), "low")
	awaitLines(t, append(shown, "-o", `custom-columns=X:.spec.level,X:.status.seen,X:.metadata.annotations.pennant\.dev/truncated`), "<none> 3 true")
	lend(t, staging, finding, "low")
	awaitLines(t, shown, "low 3")

	kubectl(t, hub, "-n", "cluster-staging", "label", "findings", "--all", v1alpha1.LabelUpsynced+"-")
	lend(t, staging, finding, "high")
	awaitReason(t, "Projection", "findings", "UpsyncConflict", "someone else's")
	awaitLines(t, shown, "low 3")

	lend(t, hub, findingCRD("Cluster", whole))
	lend(t, hub, upsync("cluster.example.com"))
	awaitReason(t, "Projection", "findings", "UpsyncRefused", "namespaced custom kinds")
	lend(t, hub, upsync("rbac.authorization.k8s.io"))
	awaitReason(t, "Projection", "findings", "InvalidProjection", "spec.resources[0].mirror")
	awaitLines(t, shown, "low 3")
}

func TestAProjectionWritesOnlyWhatChangedAndStaysTruthfulWhenInvalid(t *testing.T) {
	setConfig := func(name, value, noise string) {
		lend(t, staging, `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: default, labels: {test: frugal}}, data: {value: %q, noise: %q}}`, name, value, noise)
	}
	project := func(clusters, field string) {
		lend(t, hub, projectionYAML("frugal", `clusters: `+clusters+`, maxObjects: 2, resources: [
  {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {test: frugal}}, mirror: Fields, fields: {value: "`+field+`"}},
  {apiVersion: absent.example.com/v1, kind: Absent}]`))
	}
	for _, name := range []string{"a", "b", "c"} {
		setConfig(name, "1", "")
	}
	project(on(staging), "int(object.data.value)")
	// Every write of a ProjectedStatus raises its generation.
	shown := statusColumns("frugal", ".spec.object.name", ".status.health", ".status.fields.value", ".metadata.generation")
	awaitLines(t, shown, "a Healthy 1 1", "b Healthy 1 1")
	setConfig("a", "1", "loud")
	setConfig("b", "2", "")
	awaitLines(t, shown, "a Healthy 1 1", "b Healthy 2 2")
	awaitReason(t, "Projection", "frugal", "NotInstalled", "Absent")
	kubectl(t, hub, "wait", "projection/frugal", "--for=condition=Truncated", "--timeout=30s")

	// The hub comes back first, and knows nothing until the agent does too.
	version := get[v1alpha1.Projection](t, hub, v1alpha1.FleetNamespace, "frugal").ResourceVersion
	history, err := api[hub].Watch(t.Context(), &v1alpha1.ProjectionList{}, client.MatchingFields{"metadata.name": "frugal"},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: version}})
	check(t, err)
	defer history.Stop()
	stop(t, hub)
	stop(t, staging)
	setConfig("b", "3", "")
	start(t, hub)
	start(t, staging)
	awaitLines(t, shown, "a Healthy 1 1", "b Healthy 3 3")

	project("{clusterSetRef: {name: missing}}", "int(object.data.value)")
	for event := range history.ResultChan() {
		seen := event.Object.(*v1alpha1.Projection)
		if seen.Generation > 1 {
			break
		}
		if len(seen.Status.Problems) != 1 || seen.Status.TruncatedClusters != 1 {
			t.Errorf("the status flickered: %+v", seen.Status)
		}
	}
	awaitReason(t, "Projection", "frugal", "InvalidProjection", "missing")
	shown = statusColumns("frugal", ".spec.object.name", ".status.health", ".status.fields.value")
	awaitLines(t, shown, "a Unknown 1", "b Unknown 3")
	project(on(staging), "object.data.")
	awaitReason(t, "Projection", "frugal", "InvalidProjection", "spec.resources[0].fields.value")
	awaitLines(t, shown, "a Unknown 1", "b Unknown 3")

	project(on(staging), "int(object.data.value)")
	setConfig("a", "many", "")
	awaitLines(t, shown, "a Healthy <none>", "b Healthy 3")
	awaitLines(t, statusColumns("frugal", `.status.conditions[?(@.type=="FieldError")].reason`), "EvaluationFailed", "<none>")
}

func TestOnlyTheNewestResultsAreRetained(t *testing.T) {
	lend(t, hub, projectionYAML("results", `clusters: {names: [staging]}, maxObjects: 2, retainFinished: 1h,
  resources: [{apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {test: results}}, health: {current: "has(object.data)"}}]`))
	awaitReason(t, "Projection", "results", "Mirroring")
	shown := statusColumns("results", ".spec.object.name", ".status.health")
	run := func(name, data string, want ...string) {
		made := lend(t, staging, `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: default, labels: {test: results}}, data: {%s}}`, name, data)
		awaitLines(t, shown, want...)
		check(t, api[staging].Delete(t.Context(), made))
	}
	run("unfinished", "", "unfinished Progressing")
	run("a", "k: v", "a Healthy")
	run("b", "k: v", "a Healthy", "b Healthy")
	run("c", "k: v", "a Healthy", "b Healthy", "c Healthy")
	awaitLines(t, shown, "b Healthy", "c Healthy")
}

func TestAHugeStatusIsMarkedTruncatedAndAChattyOneIsCoalesced(t *testing.T) {
	lend(t, staging, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: talkers.example.com},
  spec: {group: example.com, scope: Cluster, names: {kind: Talker, plural: talkers}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	const talker = `{apiVersion: example.com/v1, kind: Talker, metadata: {name: a}, status: {step: %d, log: %q}}`
	lend(t, staging, talker, 0, strings.Repeat("x", 1<<20))
	lend(t, hub, projectionYAML("talkers", `clusters: {names: [staging]}, resources: [{apiVersion: example.com/v1, kind: Talker}]`))
	shown := statusColumns("talkers", ".status.objectStatus.step", `.status.conditions[?(@.type=="Truncated")].status`)
	awaitLines(t, shown, "0 True")

	began := time.Now()
	for step := range 60 {
		lend(t, staging, talker, step+1, "")
	}
	awaitLines(t, shown, "60 <none>")
	statuses, err := statusesOf("talkers")
	check(t, err)
	// The creation, a burst of eight, and one a second.
	if writes, allowed := statuses[0].Generation, 1+8+int64(time.Since(began).Seconds())+1; writes > allowed {
		t.Errorf("the hub wrote %d times, want at most %d", writes, allowed)
	}
}
