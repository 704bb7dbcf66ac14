// Package summary sums up, on the hub, what a Projection has mirrored.
package summary

import (
	"fmt"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/condition"
	"pennant.dev/pennant/internal/text"
)

const namesInMessage = 5

// Input is what a Projection's status is derived from.
type Input struct {
	// Clusters are those that it mirrors, sorted by name.
	Clusters []*v1alpha1.SpokeCluster
	Statuses []v1alpha1.ProjectedStatus
}

// Write sets the Projection's counts and conditions. Ready says that mirroring
// works, not that the mirrored objects are healthy.
func Write(projection *v1alpha1.Projection, in Input) {
	status := &projection.Status
	status.Objects = v1alpha1.ObjectCounts{}
	connected := map[string]bool{}
	var offline []string
	for _, cluster := range in.Clusters {
		if connected[cluster.Name] = condition.Connected(cluster); !connected[cluster.Name] {
			offline = append(offline, cluster.Name)
		}
	}
	for i := range in.Statuses {
		// The counts change with the cluster, ahead of its ProjectedStatuses.
		if mirrored := &in.Statuses[i]; connected[mirrored.Spec.Cluster] {
			status.Objects.Add(mirrored.Status.Health)
		} else {
			status.Objects.Add(v1alpha1.HealthUnknown)
		}
	}

	tally := fmt.Sprintf("%s from %s", text.Count(status.Objects.Total, "object"), text.Count(len(in.Clusters), "cluster"))
	if len(offline) > 0 {
		tally += "; offline: " + text.Sample(offline, namesInMessage)
	}
	state := condition.Ready.Because("Mirroring", "%s", tally)
	switch {
	case len(in.Clusters) == 0 && projection.Spec.PlacementRef != nil:
		state = condition.Reconciling.Because("NoClusters", "Placement %s has not been delivered to any cluster", projection.Spec.PlacementRef.Name)
	case len(in.Clusters) == 0:
		state = condition.Reconciling.Because("NoClusters", "No SpokeCluster matches spec.clusters")
	case len(offline) == len(in.Clusters):
		state = condition.Unknown.Because(v1alpha1.ReasonOffline, "%s", tally)
	case len(status.Problems) > 0:
		first := status.Problems[0]
		state = condition.Reconciling.Because(first.Reason, "%s: %s (%s)", first.Cluster, first.Message, tally)
	}
	state.Write(&status.Observed, projection.Generation)
	condition.SetIf(&status.Observed, v1alpha1.ConditionTruncated, status.TruncatedClusters > 0, "TooManyObjects",
		fmt.Sprintf("More than maxObjects (%d) objects match on %s", projection.Spec.MaxObjects, text.Count(status.TruncatedClusters, "cluster")))
}
