package e2e

import (
	"fmt"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/testing/promtest"
)

// checked returns an app with a Deployment of that tag, whose canary is prodUS and has a check.
func checked(tag, pass, policy string) files {
	made := staged("checked", tag, "", "")
	made["fleet/checked.yaml"] = placement("checked", on(prodUS, prodEU), fmt.Sprintf(`rollout:
    minHealthyTime: 0s
    failurePolicy: %s
    stages:
    - name: canary
      selector: {matchLabels: {env: prod, region: us}}
      soak: 1s
      checks:
      - name: errors
        prometheus: {service: {namespace: default, name: prometheus, port: 9090}, query: %q}
        pass: %s
        interval: 1s`, policy, promtest.Query, pass))
	return made
}

func TestAReleaseWithReadyPodsAndManyErrorsStopsAtTheCanary(t *testing.T) {
	prometheus := promtest.Start(t)
	config, err := clientcmd.BuildConfigFromFlags("", box.Kubeconfig(prodUS))
	check(t, err)
	egress.Expose(t, config, "prometheus", prometheus.Address)
	borrowRepo(t)
	const pass = "result < 0.01"

	write(t, checked("v1", "value < 0.01", "Halt"))
	if _, err := try(pennantPath, "validate"); err == nil {
		t.Error("a condition that is not valid passes validation")
	} else {
		check(t, mentions(err.Error(), "fleet/checked.yaml:", "stages[0].checks[0].pass", "not valid CEL over result"))
	}

	prometheus.SetErrorRatio(t, "0.001")
	deliver(t, checked("v1", pass, "Halt"))
	if results := bundleOf(t, "checked", prodUS).Status.Checks.Results; results[0].Phase != v1alpha1.CheckPassed || results[0].Value != "0.001" {
		t.Errorf("the good release has the results %+v", results)
	}
	check(t, holds(prodEU, "checked", "v1"))
	later := bundleOf(t, "checked", prodEU)

	prometheus.SetErrorRatio(t, "0.25")
	const cause = "prod-us: Check errors failed 2 of 2 measurements: the result 0.25 does not meet result < 0.01"
	wantWaitToFail(t, push(t, checked("v2", pass, "Halt")), "halted", cause)
	awaitStatus(t, "checked", "ChecksFailed", "the result 0.25")
	check(t, holds(prodUS, "checked", "v2"))

	// The pods of v2 were ready, but the rollback of v3 must not return to it.
	wantWaitToFail(t, push(t, checked("v3", pass, "Rollback")), "rolled back", cause)
	awaitStatus(t, "checked", "healthy again")
	check(t, holds(prodUS, "checked", "v1"))
	if statement, err := bundle.Peek(bundleOf(t, "checked", prodUS).Spec.Envelope); err != nil || statement.Checks != nil {
		t.Errorf("the rollback has the checks %+v (%v)", statement.Checks, err)
	}
	if bundleOf(t, "checked", prodEU).Spec != later.Spec {
		t.Error("the later stage was touched")
	}
}
