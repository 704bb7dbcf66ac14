package gateway

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/condition"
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
	var clusters v1alpha1.SpokeClusterList
	if err := g.cache.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	var problems []v1alpha1.ClusterProblem
	var truncatedClusters, unheard int32
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		session, silent := g.projections.lookup(cluster.Name)
		found := trouble{heard: silent || !condition.Connected(cluster)}
		if session != nil {
			found = session.trouble(key)
		}
		// After a reconnect or a restart of the hub, what was written stands until
		// the cluster has had its say.
		written := slices.IndexFunc(current.Status.Problems, func(p v1alpha1.ClusterProblem) bool { return p.Cluster == cluster.Name })
		if !found.heard && written >= 0 {
			problems = append(problems, current.Status.Problems[written])
		} else if found.reason != "" {
			problems = append(problems, v1alpha1.ClusterProblem{
				Cluster: cluster.Name, Reason: cleanReason(found.reason), Message: text.Line(found.message, wire.MaxMessageBytes),
			})
		}
		if found.truncated {
			truncatedClusters++
		} else if !found.heard {
			unheard++
		}
	}
	truncatedClusters = max(truncatedClusters, min(current.Status.TruncatedClusters, truncatedClusters+unheard))
	slices.SortFunc(problems, func(a, b v1alpha1.ClusterProblem) int { return cmp.Compare(a.Cluster, b.Cluster) })
	problems = problems[:min(len(problems), maxProblems)]
	if slices.Equal(problems, current.Status.Problems) && truncatedClusters == current.Status.TruncatedClusters {
		return nil
	}
	updated := current.DeepCopy()
	updated.Status.Problems, updated.Status.TruncatedClusters = problems, truncatedClusters
	return client.IgnoreNotFound(g.client.Status().Patch(ctx, updated, client.MergeFrom(current)))
}

// trouble is what keeps a Projection from being mirrored in full on one cluster.
type trouble struct {
	reason, message string
	truncated       bool
	// heard is false while there may be more.
	heard bool
}

// trouble names the first kind that cannot be watched, or else the first object
// that cannot be upsynced.
func (s *projectionSession) trouble(projection client.ObjectKey) trouble {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.mirrors[projection]
	if m == nil {
		return trouble{heard: s.mirrors != nil}
	}
	unreported := func(kind kindKey) bool { return m.kinds[kind] == nil }
	m.heard = m.heard || len(m.uncopied) == 0 && !slices.ContainsFunc(m.asked, unreported)
	found := trouble{truncated: m.truncated, heard: m.heard}
	if i := slices.IndexFunc(m.asked, func(kind kindKey) bool { return m.kinds[kind].GetProblem() != "" }); i >= 0 {
		found.reason, found.message = m.kinds[m.asked[i]].GetProblem(), m.kinds[m.asked[i]].GetMessage()
	} else if len(m.copyProblems) > 0 {
		first := m.copyProblems[slices.Min(slices.Collect(maps.Keys(m.copyProblems)))]
		found.reason, found.message = first.Reason, first.Message
	}
	return found
}
