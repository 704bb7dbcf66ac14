package placement

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/hub/mirror"
	"pennant.dev/pennant/internal/hub/snapshots"
	"pennant.dev/pennant/internal/kube/condition"
)

// statusWriteMargin is how long a hub that has just started may take to write that a cluster is offline.
const statusWriteMargin = 30 * time.Second

// gather reads a pass's inputs. Only the Placement is a copy: the other objects belong to the informer cache,
// and must not be changed.
func (r *reconciler) gather(ctx context.Context, key client.ObjectKey, cached *passCache) (*pass.Inputs, error) {
	in := &pass.Inputs{Key: key, Placement: &v1alpha1.Placement{}, Started: r.started(), Now: r.clock.Now(), Memo: &cached.memo}
	in.StartupGrace = mirror.LongestSilence(r.OfflineAfter) + statusWriteMargin
	if r.ReachableFor != nil {
		in.Recovered = in.Now.Add(-r.ReachableFor())
	}
	in.Sources = pass.Sources{Latest: r.Snapshots.LatestIn(key.Namespace), Problem: func(ref v1alpha1.SourceReference) *condition.State {
		_, problem := r.Snapshots.Current(snapshots.KeyOf(key.Namespace, ref))
		return problem
	}}
	if err := r.client.Get(ctx, key, in.Placement); apierrors.IsNotFound(err) {
		in.Placement = nil
	} else if err != nil {
		return nil, err
	}
	in.Pinned = r.Pins.All() // The order of these reads matters: see pass.Inputs.
	var (
		approvals v1alpha1.ApprovalList
		fleets    v1alpha1.FleetList
	)
	if err := r.client.List(ctx, &approvals, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	// Do not wait for the cache to show the hub's own writes: a Fleet writes its status just as it queues this
	// pass.
	if err := r.client.List(ctx, &fleets, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency); err != nil {
		return nil, err
	}
	clusters, suspects, err := r.roster.read(ctx, r.client, commits.Alignment{Fleets: fleets.Items, Pinned: in.Pinned})
	if err != nil {
		return nil, err
	}
	in.Memo.Touch(clusters.changedSince(cached.roster)...)
	in.Clusters, in.Identities, in.Suspects, cached.roster = clusters.clusters, clusters.identities, suspects, clusters
	if err := r.readBundles(ctx, in, &cached.bundles); err != nil {
		return nil, err
	}
	if in.Sets, err = index.ClusterSets(ctx, r.client); err != nil {
		return nil, err
	}
	if err := r.gatherWindows(ctx, in); err != nil {
		return nil, err
	}
	if in.Defaults, err = r.listDefaults(ctx, key.Namespace); err != nil {
		return nil, err
	}
	in.Fleets, in.Approvals = fleets.Items, approvals.Items
	if in.Placement != nil && len(in.Placement.Spec.DependsOn) > 0 {
		if in.Siblings, err = r.siblingsOf(ctx, in); err != nil {
			return nil, err
		}
	}
	in.WithdrawalsDependingOn = func(placement string) ([]v1alpha1.Bundle, error) {
		return index.BundlesDependingOn(ctx, r.client, client.ObjectKey{Namespace: key.Namespace, Name: placement})
	}
	in.NamespaceOrCRDDeleted, err = r.namespaceOrCRDDeleted(ctx, in)
	return in, err
}

// listPlacements waits until the cache shows the hub's own writes, so that it misses none that a Fleet has made.
func (r *reconciler) listPlacements(ctx context.Context, namespace string) ([]*v1alpha1.Placement, error) {
	var list v1alpha1.PlacementList
	err := r.client.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	placements := make([]*v1alpha1.Placement, len(list.Items))
	for i := range list.Items {
		placements[i] = &list.Items[i]
	}
	return placements, err
}

func (r *reconciler) listDefaults(ctx context.Context, namespace string) (map[string]*v1alpha1.PlacementDefaults, error) {
	var list v1alpha1.PlacementDefaultsList
	err := r.client.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	return byName(list.Items), err
}
