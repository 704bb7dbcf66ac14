package apply

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pennant.dev/pennant/api/v1alpha1"
)

// establishPatience is how long a pass waits for the CRDs that it has applied.
// After that, their watch starts another pass.
const establishPatience = 10 * time.Second

func (p *pass) applyAll(ctx context.Context) {
	var steps [stepCount][]*target
	for _, t := range p.targets {
		if t.writable() {
			s := stepOf(t.id.kind)
			if t.definedBy != nil {
				s = max(s, stepCustom)
			}
			steps[s] = append(steps[s], t)
		}
	}
	// The lists for later steps run while the earlier ones are applied.
	p.watchKinds(ctx, slices.DeleteFunc(slices.Concat(steps[:]...), func(t *target) bool { return t.definedBy != nil }))
	for s, targets := range steps {
		targets = p.withEstablishedKinds(ctx, targets)
		for kind := range p.watchKinds(ctx, targets) {
			p.engine.awaitFirstList(ctx, kind)
		}
		if due := p.dueTargets(targets); len(due) > 0 {
			p.Writing()
			inParallel(ctx, due, step(s).parallelism(), p.applyTarget)
		}
	}
}

func (p *pass) watchKinds(ctx context.Context, targets []*target) map[schema.GroupKind]bool {
	watched := map[schema.GroupKind]bool{}
	for _, t := range targets {
		if !watched[t.id.kind] {
			watched[t.id.kind] = true
			p.subscribe(ctx, t.id.kind, t.resource)
		}
	}
	return watched
}

// withEstablishedKinds leaves out the objects whose CRD is still on its way.
// Those of a CRD that failed are tried: an earlier version of it may serve them.
func (p *pass) withEstablishedKinds(ctx context.Context, targets []*target) []*target {
	deadline := time.Now().Add(establishPatience)
	return slices.DeleteFunc(targets, func(t *target) bool {
		crd := t.definedBy
		if crd == nil || p.readOnly() || !crd.writable() || crd.problem != nil && crd.problem.reason != "" {
			return false
		}
		var verdict v1alpha1.Health
		decided := func(*kindWatch) bool {
			live, _ := p.engine.live(crd.id)
			verdict = live.verdict.Health
			return verdict != v1alpha1.HealthProgressing || crd.lastWrite.Before(p.started)
		}
		p.engine.await(ctx, definitionKind, deadline, decided)
		if verdict == v1alpha1.HealthHealthy && crd.problem == nil {
			return false
		}
		t.settle(waiting("waiting for %s to be established", crd.id))
		return true
	})
}

// dueTargets returns the objects to write now, and notes where the others stand.
func (p *pass) dueTargets(targets []*target) (due []*target) {
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	for _, t := range targets {
		write, obstacle := p.needsWrite(t)
		switch {
		case !write:
			t.settle(obstacle)
		case p.readOnly():
			t.settle(waiting("is not on the cluster as it was delivered"))
		case t.due():
			due = append(due, t)
		case t.problem == nil:
			t.problem = waiting("something else keeps changing or deleting it")
		}
	}
	return due
}

// needsWrite decides from what is known of the cluster. The caller holds the lock.
func (p *pass) needsWrite(t *target) (write bool, obstacle *problem) {
	live, exists := p.engine.live(t.id)
	if !exists {
		_, ran := p.engine.pastRun(t)
		return !ran, nil
	}
	if p.Content.recalled {
		return false, nil
	}
	if live.hash == t.object.hash {
		t.revision = live.revision
	}
	if live.owner == p.placement {
		return live.hash != t.object.hash, nil
	}
	return p.contest(t, live)
}

// applyTarget writes one object, if that is still right once no one else can.
func (p *pass) applyTarget(ctx context.Context, t *target) {
	if p.Outdated() {
		t.problem = waiting("not applied yet")
		return
	}
	unlock, ok := p.lock(t.id)
	if !ok {
		t.problem = waiting("another Placement is writing it")
		return
	}
	defer unlock()
	obstacle, err := p.writeIfNeeded(ctx, t)
	if err != nil {
		previous := t.problem
		if t.fail(v1alpha1.ReasonApplyFailed, t.id, err); t.problem.reason != "" && (previous == nil || *previous != *t.problem) {
			p.log.Info("Could not apply an object", "object", t.id.String(), "cause", t.problem.message)
		}
		return
	}
	t.settle(obstacle)
}

func (p *pass) writeIfNeeded(ctx context.Context, t *target) (*problem, error) {
	if err := p.readIfUnwatched(ctx, t); err != nil {
		return nil, err
	}
	p.engine.mu.Lock()
	write, obstacle := p.needsWrite(t)
	_, exists := p.engine.live(t.id)
	p.engine.mu.Unlock()
	if !write {
		return obstacle, nil
	}
	if !exists && t.id.namespace != "" && t.id.namespace == p.Content.statement.DefaultNamespace {
		if err := p.ensureDefaultNamespace(); err != nil {
			return nil, err
		}
	}
	return p.write(ctx, t)
}
