package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pennant.dev/pennant/api/v1alpha1"
)

func TestADeploymentsPodsAreProjectedWithItsRevision(t *testing.T) {
	borrowRepo(t)
	hash := deliver(t, files{
		"fleet/shop.yaml": placement("shop", on(staging)),
		"apps/shop/all.yaml": `{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop}, spec: {replicas: 2, selector: {matchLabels: {app: shop}},
  template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: shop, image: nginx}]}}}}`,
		"fleet/shop-status.yaml": projectionYAML("shop", `placementRef: {name: shop},
  resources: [{apiVersion: apps/v1, kind: Deployment, owned: [{apiVersion: v1, kind: Pod}]}]`),
	})
	shown, revision := statusColumns("shop", ".spec.object.kind", ".spec.owner.name", ".status.health", ".status.revision"), " main@sha1:"+hash
	pod := "Pod shop Healthy" + revision
	awaitLines(t, shown, "Deployment <none> Healthy"+revision, pod, pod)
	awaitLines(t, append(statusColumns("shop", ".status.message"), "--field-selector", "spec.cluster=staging,spec.object.kind=Pod,status.health=Healthy"), "Running", "Running")

	revision = " main@sha1:" + deliver(t, files{"apps/shop/all.yaml": edited(t, "apps/shop/all.yaml", "replicas: 2", "replicas: 1")})
	awaitLines(t, shown, "Deployment <none> Healthy"+revision, "Pod shop Healthy"+revision)

	// With mirror: Problems, both are still counted, but only one that is not Healthy has a ProjectedStatus.
	deliver(t, files{"fleet/shop-status.yaml": projectionYAML("shop", `placementRef: {name: shop}, summary: [{name: objects, op: Count, groupBy: health}],
  resources: [{apiVersion: apps/v1, kind: Deployment, mirror: Problems, owned: [{apiVersion: v1, kind: Pod}],
    health: {failed: "object.metadata.?annotations.?broken.hasValue()", current: "true"}}]`)})
	awaitLines(t, shown)
	awaitReason(t, "Projection", "shop", "Mirroring", "2 objects")
	awaitLines(t, summaryOf("shop"), "objects=2 Healthy=2")
	kubectl(t, staging, "-n", "shop", "annotate", "deployment", "shop", "broken=yes")
	awaitLines(t, statusColumns("shop", ".spec.object.kind", ".status.health"), "Deployment Failed")
	awaitLines(t, summaryOf("shop"), "objects=2 Failed=1 Healthy=1")
}

func TestACronJobsPodOutlivesAJobThatIsCleanedUpAtOnce(t *testing.T) {
	lend(t, staging, `{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly, namespace: default}, spec: {schedule: "0 0 * * *", suspend: true,
  jobTemplate: {spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: work, image: work}]}}}}}}`)
	lend(t, hub, projectionYAML("nightly", `clusters: {names: [staging]}, retainFinished: 1h, resources: [{apiVersion: batch/v1, kind: CronJob, name: nightly,
  owned: [{apiVersion: v1, kind: Pod}, {apiVersion: batch/v1, kind: Job}]}]`))
	awaitReason(t, "Projection", "nightly", "Mirroring", "1 object")
	kubectl(t, staging, "create", "job", "by-hand", "--from=cronjob/nightly")
	awaitLines(t, statusColumns("nightly", ".spec.object.kind", ".spec.owner.name", ".status.health", ".status.message"),
		"CronJob <none> Healthy Exists", "Job nightly Healthy Completed 1/1", "Pod nightly Healthy Completed")
	eventually(t, "only results are left", func() error {
		statuses, err := statusesOf("nightly")
		if statuses = slices.DeleteFunc(statuses, func(s v1alpha1.ProjectedStatus) bool { return s.Status.RemovedTime.IsZero() }); len(statuses) != 2 {
			return errors.Join(err, fmt.Errorf("%d are retained", len(statuses)))
		}
		return nil
	})
}

// The test plays the training operator.
func TestATFJobIsFollowedFromGitToItsRetainedResult(t *testing.T) {
	installReal(t, staging, "tfjob/crd.yaml")
	borrowRepo(t)
	job := strings.Replace(realText(t, "tfjob/simple.yaml"), "namespace: kubeflow", "namespace: train", 1)
	hash := push(t, files{
		"fleet/train.yaml":     placement("train", on(staging)),
		"apps/train/good.yaml": strings.Replace(job, "tfjob-simple", "good", 1),
		"apps/train/bad.yaml":  strings.Replace(job, "tfjob-simple", "bad", 1),
		"fleet/training.yaml": projectionYAML("training", `placementRef: {name: train}, retainFinished: 24h,
  resources: [{apiVersion: kubeflow.org/v1, kind: TFJob, owned: [{apiVersion: v1, kind: Pod}, {apiVersion: v1, kind: Service}],
    fields: {succeeded: "object.?status.?replicaStatuses.?Worker.?succeeded.orValue(0)"}}],
  summary: [{name: workers, op: Sum, value: fields.succeeded}]`),
	})
	shown := statusColumns("training", ".spec.object.kind", ".spec.object.name", ".spec.owner.name", ".status.health", ".status.message")
	awaitLines(t, shown, "TFJob good <none> Progressing Not started", "TFJob bad <none> Progressing Not started")
	awaitReason(t, "Placement", "train", v1alpha1.ReasonProgressing, "TFJob")

	operate := func(name, condition string, succeeded int) {
		kubectl(t, staging, "-n", "train", "patch", "tfjob", name, "--subresource=status", "--type=merge", "-p", fmt.Sprintf(`{"status": {"replicaStatuses": {"Worker": {"succeeded": %d}},
			"conditions": [{"type": "Created", "status": "True"}, {"type": %q, "status": "True"}]}}`, succeeded, condition))
	}
	metadata := fmt.Sprintf(`metadata: {name: good-worker-0, namespace: train, ownerReferences: [{apiVersion: kubeflow.org/v1, kind: TFJob, name: good, uid: %s, controller: true}]}`,
		kubectl(t, staging, "-n", "train", "get", "tfjob", "good", "-o", "jsonpath={.metadata.uid}"))
	lend(t, staging, `{apiVersion: v1, kind: Pod, %s, spec: {containers: [{name: tensorflow, image: tf}]}}`, metadata)
	lend(t, staging, `{apiVersion: v1, kind: Service, %s, spec: {clusterIP: None}}`, metadata)
	operate("good", "Running", 0)
	operate("bad", "Failed", 0)
	workers := []string{"Pod good-worker-0 good Healthy Running", "Service good-worker-0 good Healthy Exists"}
	awaitLines(t, shown, append(workers, "TFJob good <none> Progressing Running", "TFJob bad <none> Failed Failed")...)

	operate("good", "Succeeded", 2)
	results := []string{"TFJob good <none> Healthy Succeeded", "TFJob bad <none> Failed Failed"}
	awaitLines(t, shown, append(workers, results...)...)
	kubectl(t, hub, "wait", "projectedstatus", "-l", "pennant.dev/projection=training,pennant.dev/kind=TFJob", "--for=condition=Finished", "--timeout=30s")
	awaitLines(t, statusColumns("training", ".status.revision"), slices.Repeat([]string{"main@sha1:" + hash}, 4)...)

	// The results outlive the jobs, their Placement, the agent and the hub.
	deliver(t, files{"fleet/train.yaml": gone})
	awaitLines(t, shown, results...)
	stop(t, hub)
	stop(t, staging)
	start(t, hub)
	start(t, staging)
	deliver(t, app("probe", on(staging), "v1"))
	awaitLines(t, shown, results...)
	awaitLines(t, summaryOf("training"), "workers=2")

	deliver(t, files{"fleet/training.yaml": edited(t, "fleet/training.yaml", "24h", "2s")})
	awaitLines(t, shown)
}

const upsyncRole = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole,
  metadata: {name: upsync-%[2]s, labels: {pennant.dev/aggregate-to-upsync: "true"}},
  rules: [{apiGroups: [%[1]s], resources: [%[2]s, %[2]s/status], verbs: [get, list, watch, create, update, delete]}]}`

func TestPolicyReportsFromTwoSpokesAreListedAndSummedOnTheHub(t *testing.T) {
	sample := parseObjects(t, realText(t, "policyreport/sample-cis-k8s.yaml"))[0]
	report := func(cluster, namespace string, failures int64) *unstructured.Unstructured {
		made := sample.DeepCopy()
		made.SetNamespace(namespace)
		made.SetLabels(map[string]string{"wgpolicyk8s.io/engine": "kube-cis", v1alpha1.LabelFleet: "fleet", v1alpha1.LabelCluster: staging})
		made.SetAnnotations(map[string]string{"kubectl.kubernetes.io/last-applied-configuration": "hunter2"})
		check(t, unstructured.SetNestedField(made.Object, failures, "summary", "fail"))
		encoded, err := made.MarshalJSON()
		check(t, err)
		return lend(t, cluster, "%s", encoded)
	}
	installReal(t, prodEU, "policyreport/crd.yaml")
	installReal(t, prodUS, "policyreport/crd.yaml")
	report(prodEU, "default", 2)
	second := report(prodEU, "kube-public", 1)
	report(prodUS, "default", 4)
	projection := lend(t, hub, projectionYAML("reports", `clusters: {selector: {matchLabels: {env: prod}}},
  resources: [{apiVersion: wgpolicyk8s.io/v1alpha2, kind: PolicyReport, mirror: Upsync, fields: {fail: object.summary.fail}}],
  summary: [{name: failures, op: Sum, value: fields.fail, groupBy: cluster.labels.region}]`))

	awaitReason(t, "Projection", "reports", "HubCRDMissing", "PolicyReport")
	installReal(t, hub, "policyreport/crd.yaml")
	awaitReason(t, "Projection", "reports", "HubForbidden", "pennant.dev/aggregate-to-upsync")
	lend(t, hub, upsyncRole, "wgpolicyk8s.io", "policyreports")
	shown := []string{"get", "policyreports", "-A", "--no-headers", "-o", `custom-columns=X:.metadata.namespace,X:.metadata.labels.pennant\.dev/origin-namespace,X:.summary.fail`}
	all := []string{"cluster-prod-eu default 2", "cluster-prod-eu kube-public 1", "cluster-prod-us default 4"}
	awaitLines(t, shown, all...)
	awaitLines(t, summaryOf("reports"), "failures=7 eu=3 us=4")
	awaitReason(t, "Projection", "reports", "Mirroring", "3 objects")
	copies := kubectl(t, hub, "get", "policyreports", "-A", "-o", "yaml")
	check(t, mentions(copies, "wgpolicyk8s.io/engine", "api-server:basic-auth-file", "pennant.dev/origin-name: "+sample.GetName()))
	for _, chosen := range []string{"hunter2", v1alpha1.LabelFleet, staging, "ownerReferences"} {
		if strings.Contains(copies, chosen) {
			t.Errorf("%s reached the hub:\n%s", chosen, copies)
		}
	}

	// Copies are repaired.
	name := kubectl(t, hub, "-n", "cluster-prod-us", "get", "policyreports", "-o", "name")
	kubectl(t, hub, "-n", "cluster-prod-us", "patch", name, "--type=merge", "-p", `{"summary": {"fail": 0}}`)
	kubectl(t, hub, "-n", "cluster-prod-eu", "delete", "policyreports", "--all", "--wait=false")
	awaitLines(t, shown, all...)

	// A restart writes only what changed meanwhile: one update and one deletion.
	stop(t, hub)
	writes := hubWrites(t, "policyreports")
	report(prodUS, "default", 5)
	check(t, api[prodEU].Delete(t.Context(), second))
	start(t, hub)
	awaitLines(t, shown, "cluster-prod-eu default 2", "cluster-prod-us default 5")
	awaitLines(t, summaryOf("reports"), "failures=7 eu=2 us=5")
	if got := hubWrites(t, "policyreports") - writes; got != 2 {
		t.Errorf("the hub wrote %d times, want 2", got)
	}

	stop(t, hub)
	check(t, api[hub].Delete(t.Context(), projection))
	start(t, hub)
	awaitLines(t, shown)
}
