package placement

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/pass"
)

// gatherWindows reads the DeliveryWindows. It must come after the pins are read.
func (r *reconciler) gatherWindows(ctx context.Context, in *pass.Inputs) error {
	var list v1alpha1.DeliveryWindowList
	err := r.client.List(ctx, &list, client.UnsafeDisableDeepCopy)
	in.Windows, in.Sources.LatestInFleet = list.Items, r.Snapshots.LatestIn(v1alpha1.FleetNamespace)
	return err
}

// deleteSkipsInFleet is for a Placement that is gone. The garbage collector takes its other Approvals.
func (r *reconciler) deleteSkipsInFleet(ctx context.Context, in *pass.Inputs) error {
	for _, approval := range in.SkipsInFleet() {
		if err := r.client.Delete(ctx, approval.DeepCopy()); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete Approval %s/%s: %w", approval.Namespace, approval.Name, err)
		}
	}
	return nil
}
