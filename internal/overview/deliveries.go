package overview

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/bundle"
	"pennant.dev/pennant/internal/condition"
	"pennant.dev/pennant/internal/rollout"
	"pennant.dev/pennant/internal/selection"
)

// ReasonNotSelected is the state of a Delivery that is not meant to happen.
const ReasonNotSelected = "NotSelected"

// Delivery is where one Placement stands on one cluster.
type Delivery struct {
	Placement string `json:"placement"`
	Cluster   string `json:"cluster"`
	// State is a condition reason, such as Healthy.
	State string `json:"state"`
	// Revision is that of the content that the cluster has accepted.
	Revision string `json:"revision,omitempty"`
	Message  string `json:"message"`
}

// Deliveries explains each of the namespace's Placements on each of the clusters,
// with those that need attention first.
func (n *Namespace) Deliveries(clusters []v1alpha1.SpokeCluster, sets selection.Sets, bundles []v1alpha1.Bundle) []Delivery {
	byName := make(map[string]*v1alpha1.Bundle, len(bundles))
	for i := range bundles {
		byName[bundles[i].Name] = &bundles[i]
	}
	var deliveries []Delivery
	for i := range n.Placements {
		placement := &n.Placements[i]
		selector, _ := selection.Compile(placement.Spec.Clusters, sets) // if invalid it selects none, and its status says why
		for j := range clusters {
			cluster := &clusters[j]
			delivery := Delivery{Placement: placement.Name, Cluster: cluster.Name}
			b := byName[v1alpha1.BundleName(placement.Name, cluster.Name)]
			if b != nil {
				delivery.Revision = b.Status.Revision
			}
			delivery.State, delivery.Message = explain(placement, cluster, selector, b)
			deliveries = append(deliveries, delivery)
		}
	}
	calm := map[string]int{v1alpha1.ReasonOffline: 1, rollout.ReasonNotJoined: 1, v1alpha1.ReasonHealthy: 2, ReasonNotSelected: 3}
	slices.SortStableFunc(deliveries, func(a, b Delivery) int { return cmp.Compare(calm[a.State], calm[b.State]) })
	return deliveries
}

func explain(placement *v1alpha1.Placement, cluster *v1alpha1.SpokeCluster, selector selection.Selector, b *v1alpha1.Bundle) (state, message string) {
	if i := slices.IndexFunc(placement.Status.Problems, func(p v1alpha1.ClusterProblem) bool { return p.Cluster == cluster.Name }); i >= 0 {
		return placement.Status.Problems[i].Reason, placement.Status.Problems[i].Message
	}
	overall, _ := condition.Read(placement.Status.Conditions, placement.Generation)
	selected := selector.Matches(cluster)
	if b != nil {
		selected, _ = selector.Keeps(cluster)
	}
	switch {
	case !selected && b == nil:
		return ReasonNotSelected, selector.WhyNot(cluster)
	case !selected && placement.Status.PendingApproval != nil:
		return rollout.ReasonAwaitingApproval, "It keeps running until its withdrawal is approved. " + selector.WhyNot(cluster)
	case !selected:
		return rollout.ReasonWithdrawing, selector.WhyNot(cluster)
	case !condition.Connected(cluster):
		connection, _ := condition.Read(cluster.Status.Conditions, cluster.Generation)
		return cmp.Or(connection.Reason, rollout.ReasonNotJoined), connection.Message
	case b == nil:
		return v1alpha1.ReasonProgressing, "Nothing has been signed yet. " + overall.Message
	}
	reported, current := condition.Read(b.Status.Conditions, b.Generation)
	if !current {
		return v1alpha1.ReasonProgressing, "Waiting for the agent"
	}
	if problems := placement.Status.Problems; reported.Phase == condition.Ready && overall.Phase == condition.Stalled && len(problems) < int(placement.Status.Clusters.Failed) {
		// The Placement's sample is full, so this cluster may be one that failed to render.
		return reported.Reason, reported.Message + " (at its last signed content; run pennant render to see whether newer content fails here)"
	}
	return reported.Reason, reported.Message
}

// Withdrawals returns a Step for each withdrawal of a deleted Placement that a
// connected cluster has yet to carry out.
func (n *Namespace) Withdrawals(ctx context.Context, hub client.Reader) ([]Step, error) {
	deleted := &metav1.LabelSelector{}
	if len(n.Placements) > 0 {
		existing := metav1.LabelSelectorRequirement{Key: v1alpha1.LabelPlacement, Operator: metav1.LabelSelectorOpNotIn}
		for i := range n.Placements {
			existing.Values = append(existing.Values, n.Placements[i].Name)
		}
		deleted.MatchExpressions = append(deleted.MatchExpressions, existing)
	}
	selector, err := metav1.LabelSelectorAsSelector(deleted)
	if err != nil {
		return nil, err
	}
	var bundles v1alpha1.BundleList
	if err := hub.List(ctx, &bundles, client.InNamespace(n.Name), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, err
	}
	var steps []Step
	for i := range bundles.Items {
		b := &bundles.Items[i]
		state, current := condition.Read(b.Status.Conditions, b.Generation)
		statement, err := bundle.Peek(b.Spec.Envelope)
		if err != nil || statement.Action == bundle.Apply || state.Phase == condition.Unknown {
			continue
		}
		pending := condition.Reconciling.Because(rollout.ReasonWithdrawing, "Withdrawing from %s", b.Spec.Cluster)
		if current && state.Phase == condition.Stalled {
			pending.Message += ": " + state.Message
		}
		steps = append(steps, Step{"Bundle", b.Name, pending})
	}
	return steps, nil
}
