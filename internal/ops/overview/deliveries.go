package overview

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/condition"
)

// States of a Delivery, beside the reasons that the hub gives.
const (
	// ReasonNotSelected is that of one which is not meant to happen.
	ReasonNotSelected = "NotSelected"
	// ReasonUnconfirmed is that of a cluster which may be among those that the hub counts as not ready, and does not name.
	ReasonUnconfirmed = "Unconfirmed"
)

// Delivery is where one Placement stands on one cluster.
type Delivery struct {
	Namespace string `json:"namespace"`
	Placement string `json:"placement"`
	Cluster   string `json:"cluster"`
	// State is a condition reason, such as Healthy.
	State string `json:"state"`
	// Revision is that of the content that the cluster has accepted.
	Revision string `json:"revision,omitempty"`
	Message  string `json:"message"`
	// OpensAt is when its DeliveryWindows next open, if it waits for that and it is known.
	OpensAt time.Time `json:"opensAt,omitzero"`
}

// Deliveries explains each of the namespace's Placements on each of the clusters,
// with those that need attention first.
func (n *Namespace) Deliveries(clusters []v1alpha1.SpokeCluster, sets selection.Sets, bundles []v1alpha1.Bundle) (deliveries []Delivery) {
	grants, byPlacement := sets.GrantsOf(n.Name), indexBundles(bundles)
	for i := range n.Placements {
		placement := &n.Placements[i]
		judged := verdictsOf(placement)
		selector, invalid := selection.Compile(placement.Spec.Clusters, sets)
		for j := range clusters {
			cluster := &clusters[j]
			b := byPlacement[placement.Name][cluster.Name]
			state := explain(judged, cluster, selector, b)
			if invalid != nil {
				state = rollout.Problem{Reason: "InvalidPlacement", Message: fmt.Sprintf("It keeps what it runs: spec.clusters: %v", invalid)}
			}
			if _, err := grants.On(cluster); errors.Is(err, selection.ErrNotGranted) {
				state = rollout.Problem{Reason: ReasonNotSelected, Message: err.Error()}
			}
			deliveries = append(deliveries, newDelivery(placement, cluster.Name, b, state))
		}
	}
	SortDeliveries(deliveries)
	return deliveries
}

// ReportedDeliveries is Deliveries for a tenant, who may not read the clusters: it has only those that a Placement
// has signed for, or has a verdict on. If only is set, it leaves out all other clusters.
func (n *Namespace) ReportedDeliveries(bundles []v1alpha1.Bundle, only string) (deliveries []Delivery) {
	byPlacement := indexBundles(bundles)
	for i := range n.Placements {
		placement := &n.Placements[i]
		for delivery := range Reported(placement, slices.Collect(maps.Values(byPlacement[placement.Name]))) {
			if only == "" || delivery.Cluster == only {
				deliveries = append(deliveries, delivery)
			}
		}
	}
	SortDeliveries(deliveries)
	return deliveries
}

// Reported yields the ReportedDeliveries of one Placement by cluster, each with its Bundle or nil. It is quickest if the
// Bundles are in that order too.
func Reported(placement *v1alpha1.Placement, bundles []*v1alpha1.Bundle) iter.Seq2[Delivery, *v1alpha1.Bundle] {
	byCluster := func(a, b *v1alpha1.Bundle) int { return strings.Compare(a.Spec.Cluster, b.Spec.Cluster) }
	if !slices.IsSortedFunc(bundles, byCluster) {
		bundles = slices.SortedStableFunc(slices.Values(bundles), byCluster)
	}
	return func(yield func(Delivery, *v1alpha1.Bundle) bool) {
		judged := verdictsOf(placement)
		for bundles, names := bundles, slices.Sorted(maps.Keys(judged.byCluster)); len(bundles)+len(names) > 0; {
			var cluster string
			if len(names) == 0 || len(bundles) > 0 && bundles[0].Spec.Cluster <= names[0] {
				cluster = bundles[0].Spec.Cluster
			} else {
				cluster = names[0]
			}
			if len(names) > 0 && names[0] == cluster {
				names = names[1:]
			}
			var b *v1alpha1.Bundle
			for len(bundles) > 0 && bundles[0].Spec.Cluster == cluster {
				b, bundles = bundles[0], bundles[1:]
			}
			state, named := judged.on(cluster, b)
			if !named {
				state = judged.unnamed(b)
			}
			if !yield(newDelivery(placement, cluster, b, state), b) {
				return
			}
		}
	}
}

// SortDeliveries puts those that need attention first, and otherwise keeps the order.
func SortDeliveries(deliveries []Delivery) {
	calm := map[string]int{v1alpha1.ReasonOffline: 1, rollout.ReasonNotJoined: 1, ReasonUnconfirmed: 2, v1alpha1.ReasonHealthy: 3, ReasonNotSelected: 4}
	slices.SortStableFunc(deliveries, func(a, b Delivery) int { return cmp.Compare(calm[a.State], calm[b.State]) })
}

// indexBundles returns Bundles by Placement, and then by cluster.
func indexBundles(bundles []v1alpha1.Bundle) map[string]map[string]*v1alpha1.Bundle {
	index := map[string]map[string]*v1alpha1.Bundle{}
	for i := range bundles {
		b := &bundles[i]
		if index[b.Spec.Placement] == nil {
			index[b.Spec.Placement] = map[string]*v1alpha1.Bundle{}
		}
		index[b.Spec.Placement][b.Spec.Cluster] = b
	}
	return index
}

func newDelivery(placement *v1alpha1.Placement, cluster string, b *v1alpha1.Bundle, state rollout.Problem) Delivery {
	delivery := Delivery{Namespace: placement.Namespace, Placement: placement.Name, Cluster: cluster, State: state.Reason, Message: state.Message}
	if b != nil {
		delivery.Revision = b.Status.Revision
	}
	if state.Reason == rollout.ReasonWaitingForWindow {
		delivery.OpensAt = openingOf(placement, cluster)
	}
	return delivery
}

// explain returns the hub's verdict on a cluster, and adds why the cluster is not selected. b may be nil.
func explain(judged verdicts, cluster *v1alpha1.SpokeCluster, selector selection.Selector, b *v1alpha1.Bundle) rollout.Problem {
	placement := judged.placement
	selected := selector.Matches(cluster)
	if b != nil {
		selected, _ = selector.Keeps(cluster)
	}
	verdict, named := judged.on(cluster.Name, b)
	switch gate := placement.Status.PendingApproval; {
	case named && b != nil && !selected:
		verdict.Message += ". " + selector.WhyNot(cluster)
		return verdict
	case named:
		return verdict
	case !selected && b == nil:
		return rollout.Problem{Reason: ReasonNotSelected, Message: selector.WhyNot(cluster)}
	case !selected && gate != nil && gate.Gate == v1alpha1.GateRemoval: // The first release names no such cluster.
		return rollout.Problem{Reason: rollout.ReasonAwaitingApproval, Message: "It keeps running until its withdrawal is approved. " + selector.WhyNot(cluster)}
	case !selected:
		return rollout.Problem{Reason: rollout.ReasonWithdrawing, Message: selector.WhyNot(cluster)}
	case b == nil && placement.Spec.Scheduling != nil && cluster.Spec.Drain:
		return rollout.Problem{Reason: ReasonNotSelected, Message: "It is drained, so spec.scheduling does not choose it"}
	case b == nil && placement.Spec.Scheduling != nil:
		return rollout.Problem{Reason: ReasonNotSelected, Message: fmt.Sprintf("It is eligible, but spec.scheduling has not chosen it (count: %d)", placement.Spec.Scheduling.Count)}
	case !condition.Connected(cluster):
		connection, _ := condition.Read(cluster.Status.Conditions, cluster.Generation)
		return rollout.Problem{Reason: cmp.Or(connection.Reason, rollout.ReasonNotJoined), Message: connection.Message}
	}
	return judged.unnamed(b)
}
