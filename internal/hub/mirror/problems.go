package mirror

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/wire"
)

const maxProblems = 10

// problemWriter writes status.problems and status.truncatedClusters of Projections.
type problemWriter struct {
	*shared
	queue *queue[client.ObjectKey]
}

// write lists the clusters where a Projection cannot be mirrored in full. Each replica writes the
// entries of its own clusters, and the leader counts the truncated clusters.
func (w *problemWriter) write(ctx context.Context, key client.ObjectKey) error {
	current, err := index.Find[v1alpha1.Projection](ctx, w.client, key)
	if current == nil || err != nil {
		return err
	}
	var clusters v1alpha1.SpokeClusterList
	if err := w.cache.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	problems, truncated := w.problemsOf(current, clusters.Items), current.Status.TruncatedClusters
	if w.Replicas.Leads() {
		truncated = countTruncated(clusters.Items, key)
	}
	if slices.Equal(problems, current.Status.Problems) && truncated == current.Status.TruncatedClusters {
		return nil
	}
	updated := current.DeepCopy()
	updated.Status.Problems, updated.Status.TruncatedClusters = problems, truncated
	return client.IgnoreNotFound(w.client.Status().Patch(ctx, updated, client.MergeFromWithOptions(current, client.MergeFromWithOptimisticLock{})))
}

func (w *problemWriter) problemsOf(projection *v1alpha1.Projection, clusters []v1alpha1.SpokeCluster) (problems []v1alpha1.ClusterProblem) {
	written := map[string]v1alpha1.ClusterProblem{}
	for _, problem := range projection.Status.Problems {
		written[problem.Cluster] = problem
	}
	for i := range clusters {
		cluster := &clusters[i]
		var found clusterProblem
		if w.Owns(cluster) {
			session, silent := w.Projections.Lookup(cluster.Name)
			found.complete = silent || !condition.Connected(cluster)
			if session != nil {
				found = session.problem(client.ObjectKeyFromObject(projection))
			}
		}
		// After a reconnect or a restart of the hub, keep the stored problem until the agent's reports are
		// complete.
		if problem, wasWritten := written[cluster.Name]; wasWritten && !found.complete {
			problems = append(problems, problem)
		} else if found.reason != "" {
			problems = append(problems, v1alpha1.ClusterProblem{
				Cluster: cluster.Name, Reason: cleanReason(found.reason), Message: text.Line(found.message, wire.MaxMessageBytes),
			})
		}
		delete(written, cluster.Name)
	}
	if !w.Owns(nil) {
		problems = slices.AppendSeq(problems, maps.Values(written))
	}
	slices.SortFunc(problems, func(a, b v1alpha1.ClusterProblem) int { return cmp.Compare(a.Cluster, b.Cluster) })
	return problems[:min(len(problems), maxProblems)]
}

// clusterProblem is why a Projection cannot be mirrored in full on one cluster.
type clusterProblem struct {
	reason, message string
	// complete is false while reports or copies are still outstanding.
	complete bool
}

// problem returns the first kind that cannot be watched, or else the first object that cannot be upsynced.
func (s *ProjectionSession) problem(projection client.ObjectKey) clusterProblem {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.projections[projection]
	if p == nil {
		return clusterProblem{complete: s.projections != nil}
	}
	p.complete = p.complete || len(p.uncopied) == 0 && p.allKindsReported()
	found := clusterProblem{complete: p.complete}
	if i := slices.IndexFunc(p.requestedKinds, func(kind kindKey) bool { return p.kinds[kind].GetProblem() != "" }); i >= 0 {
		found.reason, found.message = p.kinds[p.requestedKinds[i]].GetProblem(), p.kinds[p.requestedKinds[i]].GetMessage()
	} else if len(p.copyProblems) > 0 {
		first := p.copyProblems[slices.Min(slices.Collect(maps.Keys(p.copyProblems)))]
		found.reason, found.message = first.Reason, first.Message
	}
	return found
}

// allKindsReported is true once the agent has listed every kind, or failed to.
func (p *projectionState) allKindsReported() bool {
	return !slices.ContainsFunc(p.requestedKinds, func(kind kindKey) bool { return p.kinds[kind] == nil })
}

// queueTruncated queues the Projections whose count of truncated clusters a change to a SpokeCluster
// affects. Either side may be nil.
func (w *problemWriter) queueTruncated(before, after *v1alpha1.SpokeCluster) {
	var was, is []string
	if before != nil {
		was = before.Status.TruncatedProjections
	}
	if after != nil {
		is = after.Status.TruncatedProjections
	}
	if slices.Equal(was, is) {
		return
	}
	for _, projection := range slices.Concat(was, is) {
		namespace, name, _ := strings.Cut(projection, "/")
		w.queue.add(client.ObjectKey{Namespace: namespace, Name: name})
	}
}

func countTruncated(clusters []v1alpha1.SpokeCluster, projection client.ObjectKey) (count int32) {
	name := projection.String()
	for i := range clusters {
		if slices.Contains(clusters[i].Status.TruncatedProjections, name) {
			count++
		}
	}
	return count
}

func (w *problemWriter) queueAll(ctx context.Context) {
	var projections v1alpha1.ProjectionList
	w.logCacheError(w.cache.List(ctx, &projections, client.UnsafeDisableDeepCopy))
	for i := range projections.Items {
		w.queue.addLast(client.ObjectKeyFromObject(&projections.Items[i]))
	}
}

// queueFor queues a Projection only if a cluster has or had a problem with it, since a write reads every cluster. If a
// write under way lists the cluster, its event queues the Projection again.
func (w *problemWriter) queueFor(ctx context.Context, key client.ObjectKey, cluster string) {
	projection, err := index.Find[v1alpha1.Projection](ctx, w.cache, key)
	if w.logCacheError(err); projection == nil {
		return
	}
	session, _ := w.Projections.Lookup(cluster)
	if session != nil && session.problem(key).reason != "" ||
		slices.ContainsFunc(projection.Status.Problems, func(p v1alpha1.ClusterProblem) bool { return p.Cluster == cluster }) {
		w.queue.add(key)
	}
}

// queueAllFor is queueFor for every Projection.
func (w *problemWriter) queueAllFor(ctx context.Context, cluster string) {
	var projections v1alpha1.ProjectionList
	w.logCacheError(w.cache.List(ctx, &projections, client.UnsafeDisableDeepCopy))
	for i := range projections.Items {
		w.queueFor(ctx, client.ObjectKeyFromObject(&projections.Items[i]), cluster)
	}
}
