package placement

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/bundle"
	"pennant.dev/pennant/internal/rollout"
)

const parallelWrites = 16

// carryOut writes the decision's Bundles, and records in view those that were
// written. One cluster's failure stops no other.
func (p *pass) carryOut(ctx context.Context, view *rollout.Placement, decision rollout.Decision) error {
	removal := bundle.Withdraw
	if view.Orphan {
		removal = bundle.Orphan
	}
	var (
		group   errgroup.Group
		mu      sync.Mutex
		written = map[string]*envelope{} // nil for a deleted Bundle
	)
	group.SetLimit(parallelWrites)
	each := func(clusters []string, write func(cluster string) (*envelope, error)) {
		for _, name := range clusters {
			group.Go(func() error {
				signed, err := write(name)
				if err != nil {
					return fmt.Errorf("the Bundle for %s: %w", name, err)
				}
				mu.Lock()
				defer mu.Unlock()
				written[name] = signed
				return nil
			})
		}
	}
	each(decision.Deliver, func(name string) (*envelope, error) { return p.issue(ctx, name, bundle.Apply) })
	each(decision.Remove, func(name string) (*envelope, error) { return p.issue(ctx, name, removal) })
	each(decision.Forget, func(name string) (*envelope, error) { return nil, p.forget(ctx, name) })
	err := group.Wait()

	for i := range view.Clusters {
		c := &view.Clusters[i]
		if signed, changed := written[c.Name]; signed != nil {
			p.envelopes[c.Name] = signed
			c.Issued = &rollout.Issued{Action: signed.statement.Action, ContentID: signed.statement.ContentID, Sequence: signed.statement.Sequence}
		} else if changed {
			c.Issued = nil
		}
	}
	return err
}

// issue stores the layers first, so that no agent is offered what it cannot fetch.
func (p *pass) issue(ctx context.Context, cluster string, action bundle.Action) (*envelope, error) {
	keys := p.identities[cluster].Spec
	statement := bundle.Statement{
		Cluster:   bundle.Cluster{Name: cluster, UID: keys.ClusterUID},
		Placement: p.address(),
		Sequence:  p.nextSequence(cluster),
		Action:    action,
	}
	if action == bundle.Withdraw && p.placement.Spec.Mode == v1alpha1.ModeObserve {
		statement.Mode = v1alpha1.ModeObserve
	}
	if p.snapshot != nil {
		statement.Revision = p.snapshot.Revision()
	} else if p.commit != nil {
		statement.Revision = p.commit.Snapshot.Revision()
	}
	var err error
	if action == bundle.Apply {
		t := p.targets[cluster]
		statement.ContentID, statement.DefaultNamespace = t.contentID, t.content.DefaultNamespace
		statement.Mode, statement.RefuseAdoption, statement.HealthChecks = t.content.Policy.Mode, t.content.Policy.RefuseAdoption, t.content.Policy.HealthChecks
		statement.Objects = len(t.content.Shared.Objects) + len(t.content.Own)
		if statement.Layers, err = p.layers.Layers(t.content, keys); err != nil {
			return nil, err
		}
	}
	signed := &envelope{statement: statement, stored: true}
	if signed.text, err = p.Signer.Sign(statement); err != nil {
		return nil, err
	}
	return signed, p.writeBundle(ctx, cluster, signed.text)
}

// nextSequence is above both the last one signed and the agent's highest. A
// first Bundle starts from the clock, which is very likely above any that the
// agent remembers from before; if it is not, the agent says so.
func (p *pass) nextSequence(cluster string) int64 {
	var last, reported int64
	if b := p.bundles[cluster]; b != nil {
		last, reported = p.envelopes[cluster].statement.Sequence, min(b.Status.Sequence, math.MaxInt64/2)
	}
	if last == 0 && p.behindGit {
		return 1 // see issued: a last good commit overtakes nothing
	}
	if last == 0 {
		last = time.Now().UnixMilli()
	}
	return max(last, reported) + 1
}

func (p *pass) writeBundle(ctx context.Context, cluster, envelope string) error {
	existing := p.bundles[cluster]
	if existing == nil {
		return p.client.Create(ctx, &v1alpha1.Bundle{
			// No owner reference: a withdrawal must outlive its Placement.
			ObjectMeta: metav1.ObjectMeta{
				Namespace: p.key.Namespace,
				Name:      v1alpha1.BundleName(p.key.Name, cluster),
				Labels:    map[string]string{v1alpha1.LabelPlacement: p.key.Name, v1alpha1.LabelCluster: cluster},
			},
			Spec: v1alpha1.BundleSpec{Placement: p.key.Name, Cluster: cluster, Envelope: envelope},
		})
	}
	updated := existing.DeepCopy()
	updated.Spec.Envelope = envelope
	return p.client.Update(ctx, updated)
}

func (p *pass) forget(ctx context.Context, cluster string) error {
	b := p.bundles[cluster]
	return client.IgnoreNotFound(p.client.Delete(ctx, b.DeepCopy(), client.Preconditions{UID: &b.UID, ResourceVersion: &b.ResourceVersion}))
}
