package placement

import (
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/bundle"
	"pennant.dev/pennant/internal/condition"
	"pennant.dev/pennant/internal/rollout"
)

// envelope is a Bundle's envelope, verified.
type envelope struct {
	text string
	// statement is zero unless this hub signed it for this Placement and cluster.
	statement bundle.Statement
	// stored is true once its layers have been seen in the store.
	stored bool
}

// view puts the inputs as package rollout takes them. It is whole even with an
// error, which only asks for a retry.
func (p *pass) view() (rollout.Placement, error) {
	view := rollout.Placement{Frozen: true}
	if p.placement != nil {
		spec := p.placement.Spec
		view = rollout.Placement{
			UID:          string(p.placement.UID),
			Deleting:     p.deleting(),
			Frozen:       spec.Suspend || p.obstacle != nil,
			Orphan:       spec.DeletionPolicy == v1alpha1.DeletionOrphan,
			RemovalLimit: int(ptr.Deref(spec.RemovalLimit, v1alpha1.DefaultRemovalLimit)),
		}
	}
	for _, approval := range p.approvals {
		if approval.Namespace == p.key.Namespace && approval.Spec.PlacementRef.Name == p.key.Name && approval.Spec.Gate == v1alpha1.GateRemoval {
			view.Approved = append(view.Approved, approval.Spec.PlanDigest)
		}
	}
	var failures []error
	for _, name := range sets.List(sets.KeySet(p.targets).Union(sets.KeySet(p.bundles))) {
		c := p.cluster(name)
		if p.bundles[name] != nil {
			var err error
			c.Issued, err = p.issued(name)
			failures = append(failures, err)
		}
		if p.targets == nil && c.Attached && c.Issued.Action == bundle.Apply {
			// With no plan, the counts are about what was last signed.
			c.Selected, c.ContentID = true, c.Issued.ContentID
		}
		view.Clusters = append(view.Clusters, c)
	}
	return view, errors.Join(failures...)
}

func (p *pass) cluster(name string) rollout.Cluster {
	c := rollout.Cluster{Name: name, Joined: p.identities[name] != nil}
	if spoke := p.clusters[name]; spoke != nil {
		c.Attached, c.Connected, c.Suspended = true, condition.Connected(spoke), spoke.Spec.Suspend
	}
	if t := p.targets[name]; t != nil {
		c.Selected, c.ContentID, c.Unrendered = true, t.contentID, t.unrendered
	}
	return c
}

// openEnvelopes verifies each Bundle: anyone with write access may have edited it.
func (p *pass) openEnvelopes() {
	opened := make(map[string]*envelope, len(p.bundles))
	for name, b := range p.bundles {
		if known := p.envelopes[name]; known != nil && known.text == b.Spec.Envelope {
			opened[name] = known
			continue
		}
		opened[name] = &envelope{text: b.Spec.Envelope}
		statement, err := p.Verifier.Open(b.Spec.Envelope)
		if err == nil && statement.Cluster.Name == name && statement.Placement == p.address() {
			opened[name].statement = statement
		}
	}
	p.envelopes = opened
}

func (p *pass) address() bundle.Placement {
	return bundle.Placement{Namespace: p.key.Namespace, Name: p.key.Name}
}

func (p *pass) issued(name string) (*rollout.Issued, error) {
	b, signed := p.bundles[name], p.envelopes[name]
	issued := &rollout.Issued{Action: signed.statement.Action, ContentID: signed.statement.ContentID, Sequence: signed.statement.Sequence}
	if identity := p.identities[name]; identity != nil && identity.Spec.ClusterUID != signed.statement.Cluster.UID {
		issued.Unusable = true
	}
	state, current := condition.Read(b.Status.Conditions, b.Generation)
	if current && state.Phase != condition.Unknown {
		issued.Report = &rollout.Report{
			Problem:  rollout.Problem{Reason: state.Reason, Message: state.Message},
			Accepted: b.Status.Sequence == issued.Sequence && state.Reason != v1alpha1.ReasonStaleSequence,
			Ready:    state.Phase == condition.Ready,
			Failed:   state.Phase == condition.Stalled,
		}
	}
	// The agent is ahead of this hub, as after a restore. Only git's newest commit
	// may overtake it: a last good one could be older than what it runs.
	if current && state.Reason == v1alpha1.ReasonStaleSequence && !p.behindGit {
		issued.Unusable = true
	}
	damaged := current && (state.Reason == v1alpha1.ReasonLayerMissing || state.Reason == v1alpha1.ReasonLayerCorrupt)
	if t := p.targets[name]; t != nil && t.contentID != "" && t.contentID == issued.ContentID && !p.placement.Spec.Suspend && (damaged || !signed.stored) {
		var err error
		if signed.stored, err = p.layers.Mend(signed.statement, t.content); err != nil {
			return issued, err
		}
		issued.Unusable = issued.Unusable || !signed.stored
	}
	return issued, nil
}
