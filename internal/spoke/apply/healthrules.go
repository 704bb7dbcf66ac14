package apply

import (
	"context"
	"fmt"
	"slices"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/object"
	"pennant.dev/pennant/internal/kube/health"
)

// healthRule is a compiled item of a Placement's healthChecks.
type healthRule struct {
	// source is equal for equal rules, so that verdicts outlive a Content.
	source   unique.Handle[v1alpha1.HealthRules]
	compiled *health.Rules
	err      error
}

// ruleVerdict is an object's health according to one healthRule.
type ruleVerdict struct {
	source  unique.Handle[v1alpha1.HealthRules]
	verdict health.Verdict
}

func compileRules(checks []v1alpha1.HealthCheck) map[schema.GroupKind]*healthRule {
	rules := make(map[schema.GroupKind]*healthRule, len(checks))
	for i, check := range checks {
		rule := &healthRule{source: unique.Make(check.HealthRules)}
		if rule.compiled, rule.err = health.CompileRules(check.HealthRules); rule.err != nil {
			rule.err = fmt.Errorf("healthChecks[%d].%w", i, rule.err)
		}
		rules[schema.FromAPIVersionAndKind(check.APIVersion, check.Kind).GroupKind()] = rule
	}
	return rules
}

// judgeLive converts an object for the cache, and judges it by the health rule of each Placement that wants
// it. That cannot wait, as the cache does not keep the whole object. It takes the lock.
func (e *Engine) judgeLive(u *unstructured.Unstructured) *liveObject {
	live := newLiveObject(u)
	id := object.ID{GroupKind: u.GroupVersionKind().GroupKind(), NamespacedName: live.NamespacedName}
	var rules []*healthRule
	e.mu.Lock()
	for _, a := range e.claimed.candidates(id.NamespacedName) {
		if a.accepted.find(id) != nil {
			if rule := a.accepted.rules[id.GroupKind]; rule != nil && rule.err == nil {
				rules = append(rules, rule)
			}
		}
	}
	e.mu.Unlock()
	for _, rule := range rules {
		if _, judged := live.verdictBy(rule); !judged {
			live.ruleVerdicts = append(live.ruleVerdicts, ruleVerdict{rule.source, rule.compiled.Judge(u)})
		}
	}
	return live
}

func (l *liveObject) verdictBy(rule *healthRule) (health.Verdict, bool) {
	if i := slices.IndexFunc(l.ruleVerdicts, func(r ruleVerdict) bool { return r.source == rule.source }); i >= 0 {
		return l.ruleVerdicts[i].verdict, true
	}
	return health.Verdict{Health: v1alpha1.HealthUnknown, Message: "not judged by the Placement's healthChecks yet"}, false
}

// verdictBy returns the health of a cached object by a rule or, if that is nil, by the built-in one. The
// caller holds the lock.
func (e *Engine) verdictBy(rule *healthRule, id object.ID) (_ health.Verdict, judged bool) {
	live := e.watches[id.GroupKind].objects[id.NamespacedName]
	if rule == nil || rule.err != nil {
		return live.verdict, true
	}
	return live.verdictBy(rule)
}

// asWhenAccepted gives a built-in verdict its earlier, milder health if an agent with the earlier rules accepted the
// content. Otherwise an upgrade of the agent could fail a rollout that is under way.
func (p *pass) asWhenAccepted(verdict health.Verdict, earlier v1alpha1.Health) health.Verdict {
	if earlier != "" && p.Lifecycle.HealthRules < health.RulesVersion {
		verdict.Health = earlier
	}
	return verdict
}

// judgesByPresentRules reports whether an object falls under this agent's built-in rules, and not under the Placement's
// own or an earlier agent's.
func (p *pass) judgesByPresentRules(obj *wantedObject) bool {
	return p.Content.rules[obj.id.GroupKind] == nil && p.Lifecycle.HealthRules >= health.RulesVersion
}

// rereadForHealthRules reads the objects that were cached before their health rule was added or changed.
func (p *pass) rereadForHealthRules(ctx context.Context, objects []*wantedObject) {
	if len(p.Content.rules) == 0 {
		return
	}
	p.engine.mu.Lock()
	stale := slices.DeleteFunc(slices.Clone(objects), func(obj *wantedObject) bool {
		if _, exists := p.engine.live(obj.id); !exists || obj.obstacle() != nil {
			return true
		}
		_, judged := p.engine.verdictBy(p.Content.rules[obj.id.GroupKind], obj.id)
		return judged
	})
	p.engine.mu.Unlock()
	inParallel(ctx, stale, parallelism(object.StepCustom), func(ctx context.Context, obj *wantedObject) {
		if found, err := p.read(ctx, obj); err != nil {
			obj.problem, obj.retryAt = waiting("reading it for its health rule: %s", obj.errorMessage(obj.id, err)), time.Now().Add(errorGracePeriod)
		} else if found != nil {
			p.engine.updateRuleVerdicts(obj.id, p.engine.judgeLive(found))
		}
	})
}

// updateRuleVerdicts caches a fresh read, and takes its verdicts even if the cache has that version already.
func (e *Engine) updateRuleVerdicts(id object.ID, read *liveObject) {
	e.cachePut(id, read)
	e.mu.Lock()
	defer e.mu.Unlock()
	if w := e.watches[id.GroupKind]; w != nil {
		if held := w.objects[id.NamespacedName]; held != nil && held.resourceVersion == read.resourceVersion {
			held.ruleVerdicts = read.ruleVerdicts
		}
	}
}
