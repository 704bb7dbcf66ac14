package gateway

import (
	"cmp"
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/text"
	"pennant.dev/pennant/internal/wire"
)

const maxProblems = 10

// writeProblems records on a Projection where it cannot be mirrored in full.
func (g *gateway) writeProblems(ctx context.Context, key client.ObjectKey) error {
	current, err := find[v1alpha1.Projection](ctx, g.client, key)
	if current == nil || err != nil {
		return err
	}
	var problems []v1alpha1.ClusterProblem
	var truncatedClusters int32
	for cluster, held := range g.projections.all() {
		problem, truncated := held.session.trouble(key)
		if truncated {
			truncatedClusters++
		}
		if problem != nil {
			problems = append(problems, v1alpha1.ClusterProblem{
				Cluster: cluster, Reason: cleanReason(problem.GetProblem()), Message: text.Line(problem.GetMessage(), wire.MaxMessageBytes),
			})
		}
	}
	slices.SortFunc(problems, func(a, b v1alpha1.ClusterProblem) int { return cmp.Compare(a.Cluster, b.Cluster) })
	problems = problems[:min(len(problems), maxProblems)]
	if slices.Equal(problems, current.Status.Problems) && truncatedClusters == current.Status.TruncatedClusters {
		return nil
	}
	updated := current.DeepCopy()
	updated.Status.Problems, updated.Status.TruncatedClusters = problems, truncatedClusters
	return client.IgnoreNotFound(g.client.Status().Patch(ctx, updated, client.MergeFrom(current)))
}
