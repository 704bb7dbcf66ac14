package pass

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/ownership"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/publish"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// Draft is a statement without its layers and fallback. Complete adds those, which needs the store.
type Draft struct {
	bundle.Statement
	// Content is what to pack into its layers, if anything.
	Content *plan.Content
	// HasWorkloads is for the Bundle's spec. Released agents would refuse it in the statement.
	HasWorkloads bool
	// DependsOn is for a withdrawal's Bundle: see rollout.SetDependencies.
	DependsOn []string
	// supersedes is the envelope to keep as its fallback, if that changes.
	supersedes string
	// restores is true if it takes its content from its fallback.
	restores bool
	// fallback is the envelope to restore, if the Bundle has it.
	fallback string
}

// draftRollout turns the rollout's decision into statements.
func (d *decider) draftRollout() error {
	for _, step := range []struct {
		clusters []string
		draft    func(rollout.Cluster) Draft
	}{
		{d.Deliver, d.deliver}, {d.Resign, d.resign}, {d.RollBack, d.rollBack}, {d.Remove, d.remove}, {d.Release, d.release},
		{d.Recheck, d.recheck},
		{d.Amend, func(c rollout.Cluster) Draft { return amend(d.Bundles[c.Name]) }},
	} {
		for _, name := range step.clusters {
			draft := step.draft(d.on(name))
			// A release only takes Pennant's labels off, which the agent does as itself:
			// the tenant's ServiceAccount may have gone with its grant.
			var err error
			if draft.ServiceAccount, err = d.grants.On(d.Clusters[name]); err != nil && draft.Action != bundle.Orphan {
				return fmt.Errorf("cluster %s: %w", name, err)
			}
			draft.NoRepair = draft.Action == bundle.Apply && d.noRepair(name, d.scopes)
			d.Drafts = append(d.Drafts, draft)
		}
	}
	return nil
}

// newDraft starts a statement with the cluster's next sequence.
func (d *decider) newDraft(cluster string, action bundle.Action) Draft {
	draft := Draft{Statement: bundle.Statement{
		Cluster:   bundle.Cluster{Name: cluster, UID: d.Identities[cluster].Spec.ClusterUID},
		Placement: d.Address(), Sequence: d.nextSequence(cluster), Revision: d.Revision(), Action: action,
	}}
	if action != bundle.Orphan {
		wants := d.others().wants(cluster)
		if action == bundle.Withdraw {
			wants, draft.DependsOn = append(wants, d.wantsOfDependents(cluster)...), d.dependencies(d.Bundles[cluster])
		}
		draft.Handovers = ownership.Handovers(wants, ownership.Leftovers{})
	}
	return draft
}

// amend copies a Bundle's statement, and raises the sequence by only one. The content may be older than git's,
// so it must not replace a newer statement that the agent may have.
func amend(b *Bundle) Draft {
	draft := Draft{Statement: *b.Statement, HasWorkloads: b.Spec.HasWorkloads, DependsOn: rollout.DependenciesOf(b.Bundle)}
	draft.History.Since = cmp.Or(draft.History.Since, draft.Sequence)
	draft.Sequence++
	return draft
}

func (d *decider) withContent(cluster string, r *Rendered) Draft {
	draft := d.newDraft(cluster, bundle.Apply)
	policy := r.Content.Policy
	draft.Content, draft.ContentID, draft.HasWorkloads = &r.Content, r.ContentID, hasWorkloads(&r.Content)
	draft.Objects, draft.DefaultNamespace = len(r.Content.Shared.Objects)+len(r.Content.Own), r.Content.DefaultNamespace
	draft.Mode, draft.RefuseAdoption, draft.HealthChecks = policy.Mode, policy.RefuseAdoption, policy.HealthChecks
	return draft
}

func (d *decider) deliver(c rollout.Cluster) Draft {
	draft := d.withChecks(d.withContent(c.Name, d.plan.Clusters[c.Name]), c)
	var supersedes bool
	if draft.History, supersedes = d.Delivered(d.view, c, draft.Sequence); supersedes {
		draft.supersedes = d.Bundles[c.Name].Spec.Envelope
	}
	return draft
}

func (d *decider) resign(c rollout.Cluster) Draft {
	draft, last := d.withContent(c.Name, d.plan.Clusters[c.Name]), d.Bundles[c.Name].Statement
	draft.History, draft.Revision, draft.SpareBefore = c.Resigned(), last.Revision, last.SpareBefore
	draft.Checks = last.Checks
	// Workloads are unmarked in a rollback, and in content of the first release, which measured no time of health.
	if last.SpareBefore == 0 {
		draft.HasWorkloads = d.Bundles[c.Name].Spec.HasWorkloads
	}
	return draft
}

func (d *decider) rollBack(c rollout.Cluster) Draft {
	var draft Draft
	if target, _ := d.Target(c.Name); target.Release == 0 || d.fallsBackTo(target.Release, c.Name) {
		draft = d.newDraft(c.Name, bundle.Apply)
		draft.restores, draft.fallback = true, fallbackOn(d.Bundles[c.Name].Bundle, c.Issued.History.Fallback)
	} else {
		rendered, revision, _ := d.Releases.Render(target.Release, c.Name) // The rollout has loaded it.
		draft = d.withContent(c.Name, rendered)
		draft.Revision, draft.HasWorkloads = revision, false
	}
	draft.History = d.RolledBack(d.view, c, draft.Sequence)
	draft.SpareBefore = time.UnixMilli(c.Issued.History.Time).Unix()
	return draft
}

func (d *decider) remove(c rollout.Cluster) Draft {
	last, action := d.Bundles[c.Name].Statement, bundle.Withdraw
	if d.view.Orphan || last.Action == bundle.Orphan {
		action = bundle.Orphan
	}
	draft := d.newDraft(c.Name, action)
	draft.Revision = cmp.Or(draft.Revision, last.Revision)
	// A cluster that was only ever observed is not written to now, either.
	if last.Mode == v1alpha1.ModeObserve || (d.Placement != nil && d.Placement.Spec.Mode == v1alpha1.ModeObserve) {
		draft.Mode = v1alpha1.ModeObserve
	}
	return draft
}

func (d *decider) release(c rollout.Cluster) Draft {
	draft, last := d.newDraft(c.Name, bundle.Orphan), d.Bundles[c.Name].Statement
	draft.Revision = last.Revision
	if last.Mode == v1alpha1.ModeObserve {
		draft.Mode = last.Mode
	}
	return draft
}

// nextSequence returns a sequence above the last one signed, the agent's highest, and the clock in
// milliseconds. The clock covers statements that the hub has lost to a restore or a replay: an agent would
// accept such an old statement later if its sequence were higher.
func (p *Pass) nextSequence(cluster string) int64 {
	var last, reported int64
	if b := p.Bundles[cluster]; b != nil {
		last, reported = b.Statement.Sequence, min(b.Status.Sequence, math.MaxInt64/2)
	}
	if p.behindGit { // A last good commit must not overtake what the agent has from a later one.
		return last + 1
	}
	return max(last, reported, p.Now.UnixMilli()) + 1
}

// Store is the bundle store, as publish.Batch gives it.
type Store interface {
	Layers(plan.Content, v1alpha1.SpokeIdentitySpec) ([]bundle.Layer, error)
	SaveFallback(envelope string) (digest string, err error)
	LoadFallback(digest string) (bundle.Statement, error)
}

// Complete returns the statement to sign. It stores the layers first, so that no
// agent is offered what it cannot fetch.
func (d Draft) Complete(store Store, keys v1alpha1.SpokeIdentitySpec) (_ bundle.Statement, err error) {
	switch {
	case d.restores:
		d.Statement, err = d.restored(store, keys)
	case d.Content != nil:
		d.Layers, err = store.Layers(*d.Content, keys)
	default:
		return d.Statement, nil
	}
	if err == nil && d.supersedes != "" {
		d.History.Fallback, err = store.SaveFallback(d.supersedes)
	}
	d.History.EncryptedTo = publish.KeyID(d.Layers, keys)
	return d.Statement, err
}

// restored returns the fallback's statement, with the draft's sequence, history, handovers and identity.
func (d Draft) restored(store Store, keys v1alpha1.SpokeIdentitySpec) (healthy bundle.Statement, err error) {
	if d.fallback != "" {
		healthy, err = bundle.Peek(d.fallback)
	} else {
		healthy, err = store.LoadFallback(d.History.Fallback)
	}
	if err == nil && (healthy.Action != bundle.Apply || !readableBy(healthy, keys)) {
		err = publish.ErrLost
	}
	healthy.Sequence, healthy.History, healthy.Handovers = d.Sequence, d.History, d.Handovers
	healthy.ServiceAccount, healthy.SpareBefore, healthy.NoRepair = d.ServiceAccount, d.SpareBefore, d.NoRepair
	healthy.Checks = nil // It has passed them, and an agent that is too old for them must accept a rollback.
	return healthy, err
}
