package appliedbundle_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/testing/testcluster"
)

func TestFailedMeasurementsOutlastARestartAndAnEdit(t *testing.T) {
	a := newAgent(t)
	s := a.statement("web", "{apiVersion: v1, kind: ConfigMap, metadata: {name: config}}")
	// Without a soak, each start measures once. The next measurement is an hour away.
	s.History.Since, s.Checks = s.Sequence, &bundle.Checks{Since: s.Sequence, Items: []bundle.Check{{
		Name: "errors", Pass: "true", IntervalMillis: 3_600_000, FailureLimit: 2,
		Prometheus: v1alpha1.PrometheusQuery{Service: v1alpha1.ServicePort{Namespace: a.ns, Name: "missing", Port: 9090}, Query: "up"},
	}}}
	await := func(phase v1alpha1.CheckPhase, failures int32) {
		t.Helper()
		testcluster.Eventually(t, fmt.Sprint(failures, " failures to be reported and stored"), func() error {
			reported := a.await("web", ready).GetChecks().GetResults()
			if len(reported) != 1 || reported[0].Phase != string(phase) || reported[0].Failures != failures || !strings.Contains(reported[0].LastFailure, "not found") {
				return fmt.Errorf("it reports %v", reported)
			}
			stored, err := admin.Resource(v1alpha1.GroupVersion.WithResource("appliedbundles")).Get(t.Context(), a.ns+".web", metav1.GetOptions{})
			if err != nil {
				return err
			}
			results, _, _ := unstructured.NestedSlice(stored.Object, "status", "checks", "results")
			if len(results) != 1 || results[0].(map[string]any)["failures"] != int64(failures) {
				return fmt.Errorf("it has stored %v", results)
			}
			return nil
		})
	}
	a.offer(s)
	await(v1alpha1.CheckRunning, 1)
	a.restart()
	await(v1alpha1.CheckRunning, 2)
	s.Sequence++
	s.Checks.Since, s.Checks.Items[0].Pass = s.Sequence, "result < 1"
	a.offer(s)
	await(v1alpha1.CheckFailed, 3)

	s.Sequence++
	s.History.Since, s.Checks.Since = s.Sequence, s.Sequence
	a.offer(s)
	await(v1alpha1.CheckRunning, 1)
}
