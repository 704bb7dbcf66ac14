package placement

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/ownership"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/hub/status"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// parallelWrites is three times the number of the mirror's Bundle status writers, so that a busy API server
// favours new Bundles over reports.
const parallelWrites = 48

// writeBundles signs and writes the drafts, and deletes the Bundles that are no longer needed. It returns
// the statements that were written, and nil for each deletion. One cluster's failure stops no other.
func (r *reconciler) writeBundles(ctx context.Context, in *pass.Inputs, decision pass.Decision, cached *passCache, store pass.Store) (map[string]*bundle.Statement, error) {
	var (
		group   errgroup.Group
		mu      sync.Mutex
		written = map[string]*bundle.Statement{}
	)
	group.SetLimit(parallelWrites)
	cached.bundles.signed = map[string]*signedEnvelope{}
	start := func(cluster string, write func() (*signedEnvelope, error)) {
		cached.bundles.marked.add(cluster) // The next pass must see the write, even if its event is late.
		group.Go(func() error {
			signed, err := write()
			if err != nil {
				return fmt.Errorf("the Bundle for %s: %w", cluster, err)
			}
			mu.Lock()
			defer mu.Unlock()
			written[cluster] = nil
			if signed != nil {
				written[cluster], cached.bundles.signed[cluster] = &signed.statement, signed
			}
			return nil
		})
	}
	for _, draft := range decision.Drafts {
		start(draft.Cluster.Name, func() (*signedEnvelope, error) { return r.signAndWrite(ctx, in, draft, store) })
	}
	for _, cluster := range decision.DeleteBundle {
		b := in.Bundles[cluster].DeepCopy()
		start(cluster, func() (*signedEnvelope, error) {
			return nil, client.IgnoreNotFound(r.client.Delete(ctx, b, client.Preconditions{UID: &b.UID, ResourceVersion: &b.ResourceVersion}))
		})
	}
	err := group.Wait()
	return written, err
}

func (r *reconciler) signAndWrite(ctx context.Context, in *pass.Inputs, draft pass.Draft, store pass.Store) (*signedEnvelope, error) {
	cluster := draft.Cluster.Name
	statement, err := draft.Complete(store, in.Identities[cluster].Spec)
	if err != nil {
		return nil, err
	}
	text, err := r.Signer.Sign(statement)
	if err != nil {
		return nil, err
	}
	signed := &signedEnvelope{text: text, statement: statement, stored: draft.Content != nil}
	if existing := in.Bundles[cluster]; existing != nil {
		signed.decidedAt = existing.DecidedAt
		if ownership.Undecided(existing.Statement.Handovers) {
			signed.decidedAt = in.Now
		}
		updated := existing.DeepCopy()
		updated.Spec.HasWorkloads, updated.ManagedFields = draft.HasWorkloads, status.Untracked()
		pass.SetEnvelope(updated, statement, text)
		rollout.SetDependencies(updated, draft.DependsOn)
		return signed, r.client.Update(ctx, updated)
	}
	return signed, r.client.Create(ctx, &v1alpha1.Bundle{
		// It has no owner reference, as a withdrawal must outlive its Placement.
		ObjectMeta: metav1.ObjectMeta{
			Namespace: in.Key.Namespace,
			Name:      v1alpha1.BundleName(in.Key.Name, cluster),
			Labels:    map[string]string{v1alpha1.LabelPlacement: in.Key.Name, v1alpha1.LabelCluster: cluster},
		},
		Spec: v1alpha1.BundleSpec{Placement: in.Key.Name, Cluster: cluster, Envelope: text, HasWorkloads: draft.HasWorkloads},
	})
}
