// Package summary sums up, on the hub, what a Projection has mirrored.
package summary

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/hub/tally"
	"pennant.dev/pennant/internal/kube/condition"
)

const namesInMessage = 5

// Input is what a Projection's status is derived from.
type Input struct {
	// Clusters are those that it mirrors, sorted by name.
	Clusters []*v1alpha1.SpokeCluster
	// Others are the rest, from which it may have retained results.
	Others   []*v1alpha1.SpokeCluster
	Statuses []v1alpha1.ProjectedStatus
	// Tallies count the objects of a Projection that uses mirror: Problems.
	Tallies []v1alpha1.ProjectionTally
	// Obstacle, if set, keeps it from being Ready. A Stalled one stops all mirroring.
	Obstacle *condition.State
}

// Write sets the Projection's counts and conditions. Ready says that mirroring
// works, not that the mirrored objects are healthy.
func Write(ctx context.Context, projection *v1alpha1.Projection, in Input) {
	status := &projection.Status
	connected := map[string]bool{}
	var offline []string
	for _, cluster := range in.Clusters {
		if connected[cluster.Name] = condition.Connected(cluster); !connected[cluster.Name] {
			offline = append(offline, cluster.Name)
		}
	}
	stalled := in.Obstacle != nil && in.Obstacle.Phase == condition.Stalled
	objects := objectsOf(projection, in, connected, stalled)
	status.Objects = objects.counts
	partial := len(offline) > 0 || len(status.Problems) > 0 || status.TruncatedClusters > 0 ||
		objects.counts.Unknown > 0 || objects.incomplete || len(objects.awaited) > 0
	fieldError := objects.describeFieldErrors()
	status.Summary = nil
	if len(projection.Spec.Summary) > 0 && !stalled {
		ctx, cancel := context.WithTimeout(ctx, tally.TimeLimit)
		defer cancel()
		// Sorted, so that sums do not depend on the cache's order.
		slices.SortFunc(objects.rows, func(a, b row) int { return strings.Compare(a.status.Name, b.status.Name) })
		cluster := clusterVariables(in)
		for _, spec := range projection.Spec.Summary {
			result := compute(ctx, spec, objects, cluster)
			result.Partial = result.Partial || partial
			status.Summary = append(status.Summary, result)
		}
	}

	totals := fmt.Sprintf("%s from %s", text.Count(status.Objects.Total, "object"), text.Count(len(in.Clusters), "cluster"))
	if len(offline) > 0 {
		totals += "; offline: " + text.Sample(offline, namesInMessage)
	}
	state := condition.Ready.Because("Mirroring", "%s", totals)
	switch {
	case in.Obstacle != nil:
		state = *in.Obstacle
	case len(in.Clusters) == 0 && projection.Spec.PlacementRef != nil:
		state = condition.Reconciling.Because("NoClusters", "Placement %s has not been delivered to any cluster", projection.Spec.PlacementRef.Name)
	case len(in.Clusters) == 0:
		state = condition.Reconciling.Because("NoClusters", "No SpokeCluster matches spec.clusters")
	case len(offline) == len(in.Clusters):
		state = condition.Unknown.Because(v1alpha1.ReasonOffline, "%s", totals)
	case len(status.Problems) > 0:
		first := status.Problems[0]
		state = condition.Reconciling.Because(first.Reason, "%s: %s (%s)", first.Cluster, first.Message, totals)
	case objects.full:
		state = condition.Reconciling.Because("TallyFull", "Some objects are Unknown, as %v (%s)", tally.ErrFull, totals)
	case len(objects.awaited) > 0:
		state = condition.Reconciling.Because(v1alpha1.ReasonProgressing, "Waiting for the objects of %s (%s)", text.Sample(objects.awaited, namesInMessage), totals)
	case fieldError != "":
		state = condition.Reconciling.Because(v1alpha1.ConditionFieldError, "%s (%s)", fieldError, totals)
	}
	state.Write(&status.Observed, projection.Generation)
	condition.SetIf(&status.Observed, v1alpha1.ConditionFieldError, fieldError != "", "EvaluationFailed", fieldError)
	condition.SetIf(&status.Observed, v1alpha1.ConditionTruncated, status.TruncatedClusters > 0, "TooManyObjects",
		fmt.Sprintf("More than maxObjects (%d) objects match on %s", projection.Spec.MaxObjects, text.Count(status.TruncatedClusters, "cluster")))
}
