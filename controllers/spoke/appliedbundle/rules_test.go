package appliedbundle_test

import (
	"testing"

	"pennant.dev/pennant/api/v1alpha1"
)

func (a *agent) offerJudged(placement string, rules v1alpha1.HealthRules, objects ...string) {
	s := a.statement(placement, objects...)
	s.HealthChecks = []v1alpha1.HealthCheck{{APIVersion: "v1", Kind: "ConfigMap", HealthRules: rules}}
	a.offer(s)
}

func TestHealthRulesBelongToTheirPlacementEvenForASharedObject(t *testing.T) {
	a := newAgent(t)
	object := configMap("a", "1")
	a.deliver("plain", object)
	a.offerJudged("strict", v1alpha1.HealthRules{Current: "object.data.?phase == optional.of('up')", Failed: "object.data.?phase == optional.of('down')"}, object)
	a.await("strict", progressing, "current does not hold")
	a.patch(object, "data: {phase: down}")
	a.await("strict", failed, v1alpha1.ReasonUnhealthy)
	a.restart()
	a.await("strict", failed, v1alpha1.ReasonUnhealthy)
	a.await("plain", ready)

	a.offerJudged("strict", v1alpha1.HealthRules{Current: "object.data.phase == 'down'"}, object)
	a.await("strict", ready)
}

func TestHealthRuleThatDoesNotCompileFailsByName(t *testing.T) {
	a := newAgent(t)
	a.offerJudged("web", v1alpha1.HealthRules{Current: "true", Failed: "object.("}, configMap("a", "1"))
	a.await("web", failed, "ConfigMap", "healthChecks[0].failed")
}
