package placement

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/delivery/publish"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// bundleTable has one Placement's Bundles, by cluster. A pass reads only those that are marked.
type bundleTable struct {
	// marked has the Bundles that an event has been about, or that a pass has tried to write.
	marked marks

	opened map[string]*pass.Bundle
	// signed has the envelopes that were written since the Bundles were last read, which need no verifying.
	signed map[string]*signedEnvelope
	// unchecked are the clusters whose layers have yet to be seen in the store.
	unchecked sets.Set[string]
}

// signedEnvelope is one that this hub has just written.
type signedEnvelope struct {
	text      string
	statement bundle.Statement
	// stored is true if its layers were put in the store for it.
	stored bool
	// decidedAt is pass.Bundle.DecidedAt. A restart may lose it, as that starts timeouts afresh anyway.
	decidedAt time.Time
}

// readBundles brings the table up to date, and tells the memo what has changed.
func (r *reconciler) readBundles(ctx context.Context, in *pass.Inputs, table *bundleTable) error {
	if table.opened == nil {
		all, err := index.BundlesOfPlacement(ctx, r.client, in.Key)
		if err != nil {
			return err
		}
		table.opened, table.unchecked = make(map[string]*pass.Bundle, len(all)), sets.New[string]()
		for i := range all {
			table.marked.add(all[i].Spec.Cluster)
		}
	}
	clusters := table.marked.take()
	for i, cluster := range clusters {
		b, err := index.Find[v1alpha1.Bundle](ctx, r.client, client.ObjectKey{Namespace: in.Key.Namespace, Name: v1alpha1.BundleName(in.Key.Name, cluster)})
		if err != nil {
			table.marked.add(clusters[i:]...)
			return err
		}
		if b != nil && (b.Spec.Cluster != cluster || b.Spec.Placement != in.Key.Name) {
			b = nil // Someone has edited its address.
		}
		switch last := table.opened[cluster]; {
		case b == nil:
			delete(table.opened, cluster)
			table.unchecked.Delete(cluster)
		case last != nil && sameVersion(last.Bundle, b):
			continue
		default:
			table.opened[cluster] = table.open(b, in.Address(), r.Verifier)
		}
		in.Memo.Touch(cluster)
	}
	table.signed, in.Bundles = nil, table.opened
	return nil
}

// open verifies an envelope that is new to the hub, as anyone with write access may have edited it.
func (t *bundleTable) open(b *v1alpha1.Bundle, address bundle.Placement, verifier *bundle.Verifier) *pass.Bundle {
	cluster, opened := b.Spec.Cluster, &pass.Bundle{Bundle: b, Statement: &bundle.Statement{}}
	switch last, signed := t.opened[cluster], t.signed[cluster]; {
	case last != nil && last.Spec.Envelope == b.Spec.Envelope:
		opened.Statement, opened.DecidedAt = last.Statement, last.DecidedAt
	case signed != nil && signed.text == b.Spec.Envelope:
		*opened.Statement, opened.DecidedAt = signed.statement, signed.decidedAt
		if t.unchecked.Insert(cluster); signed.stored {
			t.unchecked.Delete(cluster)
		}
	default:
		t.unchecked.Insert(cluster)
		if statement, err := verifier.Open(b.Spec.Envelope); err == nil && statement.Cluster.Name == cluster && statement.Placement == address {
			*opened.Statement = statement
		}
	}
	if reportsDamage(b) {
		t.unchecked.Insert(cluster)
	}
	return opened
}

func reportsDamage(b *v1alpha1.Bundle) bool {
	state, current := condition.Read(b.Status.Conditions, b.Generation)
	return current && (state.Reason == v1alpha1.ReasonLayerMissing || state.Reason == v1alpha1.ReasonLayerCorrupt)
}

// rebuildLayers puts missing or corrupt layers back in the store, from the plan. It sets LayersLost on a
// Bundle whose layers cannot be rebuilt, so that it is signed again.
func (t *bundleTable) rebuildLayers(in *pass.Inputs, store *publish.Batch) error {
	var failures []error
	for cluster := range t.unchecked {
		b, lost := t.opened[cluster], false
		if rendered := in.Current(cluster); rendered != nil && !in.Frozen() {
			stored, err := store.Rebuild(*b.Statement, rendered.Content)
			lost, failures = !stored && err == nil, append(failures, err)
			if stored && !reportsDamage(b.Bundle) {
				t.unchecked.Delete(cluster)
			}
		}
		if b.LayersLost != lost {
			b.LayersLost = lost
			in.Memo.Touch(cluster)
		}
	}
	return errors.Join(failures...)
}
