package fleet

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/fleetrepo"
)

// clearStoredRemovalLimits removes the removalLimit that the first release's CRD has stored in each Placement. No field
// manager owns it, so an apply leaves it, and it would hide a default. It is left alone until the commit has such a
// default, so that an upgrade rewrites no Placement.
func (s *syncer) clearStoredRemovalLimits(ctx context.Context, contents *fleetrepo.Contents, writes map[commits.Key]*objectWrite) error {
	if !slices.ContainsFunc(contents.Defaults, func(d *v1alpha1.PlacementDefaults) bool { return d.Spec.RemovalLimit != nil }) {
		return nil
	}
	for _, written := range contents.Placements {
		if written.Spec.RemovalLimit != nil {
			continue
		}
		var live v1alpha1.Placement
		if err := s.client.Get(ctx, client.ObjectKeyFromObject(written), &live); err != nil {
			return err
		}
		w := writes[commits.Key{Kind: "Placement", Name: written.Name}]
		if limit := live.Spec.RemovalLimit; limit == nil || *limit != v1alpha1.DefaultRemovalLimit || commits.StampOf(&live) != w.stamp {
			continue
		}
		generation := live.Generation
		if err := s.client.Patch(ctx, &live, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"removalLimit":null}}`))); err != nil {
			return w.describe(err)
		}
		if live.Generation == generation+1 { // Otherwise an edit by hand came between, which the next sync undoes.
			w.stamp = commits.StampOf(&live)
		}
	}
	return nil
}
