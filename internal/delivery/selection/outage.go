package selection

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/condition"
)

const (
	// sameOutage is how long before a cluster another may have gone offline, and still count with it.
	sameOutage = 10 * time.Minute
	// firstConnection is how soon after joining a connection is taken for the first, and so for no return.
	firstConnection = time.Minute
)

// ConnectionSince returns when a cluster last connected or went offline. It is zero if the hub has never said.
func ConnectionSince(cluster *v1alpha1.SpokeCluster) time.Time {
	return transitionOf(cluster, v1alpha1.ConditionConnected)
}

func transitionOf(cluster *v1alpha1.SpokeCluster, conditionType string) time.Time {
	if found := meta.FindStatusCondition(cluster.Status.Conditions, conditionType); found != nil {
		return found.LastTransitionTime.Time
	}
	return time.Time{}
}

// Outages is when the clusters of the whole fleet went offline and came back. It leaves out those that are
// suspended or drained, as someone may have switched them off.
type Outages struct {
	connected int
	// left has a time for each offline cluster, and returned one for each that has connected again. Both are sorted.
	left, returned []time.Time
}

// OutagesOf reads the clusters' conditions.
func OutagesOf(clusters map[string]*v1alpha1.SpokeCluster) (o Outages) {
	for _, cluster := range clusters {
		since := ConnectionSince(cluster)
		switch {
		case cluster.Suspended(), cluster.Spec.Drain:
		case condition.Connected(cluster):
			o.connected++
			if since.Sub(transitionOf(cluster, v1alpha1.ConditionJoined)) > firstConnection {
				o.returned = append(o.returned, since)
			}
		case meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionJoined):
			o.left = append(o.left, since)
		}
	}
	slices.SortFunc(o.left, time.Time.Compare)
	slices.SortFunc(o.returned, time.Time.Compare)
	return o
}

// Many reports whether a cluster that has been offline since some time is one of many: at least two, and
// at least a tenth of the fleet, have been offline since then. Those that are back count too, or the
// last to return from a wide outage would look like a lone failure. Those that were lost long before
// count neither as lost nor as part of the fleet.
func (o Outages) Many(since time.Time) bool {
	offline := countFrom(o.left, since.Add(-sameOutage))
	lost := offline + countFrom(o.returned, since)
	return lost >= 2 && 10*lost >= o.connected+offline
}

func countFrom(sorted []time.Time, from time.Time) int {
	earlier, _ := slices.BinarySearchFunc(sorted, from, time.Time.Compare)
	return len(sorted) - earlier
}
