package mirror

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/index"
)

// claimDelay gives an agent's properties time to arrive, so that one write stores them and the claim.
const claimDelay = 100 * time.Millisecond

// readCluster reads from the cache, or from the API server if a claim depends on the answer.
func (w *clusterWriter) readCluster(ctx context.Context, name string, session *DeliverySession) (*v1alpha1.SpokeCluster, error) {
	cached, err := index.Find[v1alpha1.SpokeCluster](ctx, w.cache, client.ObjectKey{Name: name})
	if cached == nil || err != nil || session == nil {
		return cached, err
	}
	if claimed := session.hasClaimed(cached); claimed && cached.Status.Replica == w.Replicas.Name() || !claimed && w.Replicas.Alone() {
		return cached, nil
	}
	return index.Find[v1alpha1.SpokeCluster](ctx, w.Live, client.ObjectKey{Name: name})
}

// updateClaim sets status.replica. A new session overwrites it once, so the newest connection wins.
// A session that later finds another name there is disconnected. The leader clears the name of a
// dead replica once its agents have stopped coming back, and orphaned is then true.
func (w *clusterWriter) updateClaim(ctx context.Context, cluster *v1alpha1.SpokeCluster, session *DeliverySession) (orphaned bool, err error) {
	switch holder := cluster.Status.Replica; {
	case session != nil && !session.hasClaimed(cluster):
		cluster.Status.Replica = w.Replicas.Name()
	case session != nil && holder != w.Replicas.Name():
		w.OnClaimLost(cluster.Name, session, holder)
		return false, errRetry // The retry runs without that session.
	case holder != "" && w.Replicas.Leads() && w.Replicas.Absent(holder):
		if wait := w.departures.of(holder).Wait(time.Now(), w.Replicas.Lease()); wait > 0 {
			w.queue.addAfter(cluster.Name, wait)
		} else if orphaned, err = w.Replicas.Gone(ctx, holder); orphaned {
			cluster.Status.Replica = ""
		}
	}
	return orphaned, err
}

// noteMove follows clusters from one replica to another. Either side may be nil.
func (w *clusterWriter) noteMove(before, after *v1alpha1.SpokeCluster) {
	if before == nil || after == nil {
		return
	}
	if from, to := before.Status.Replica, after.Status.Replica; from != "" && to != "" && from != to {
		w.departures.of(from).Arrived(time.Now())
	}
}

// queueOtherReplicasClusters queues the clusters that name another replica, which may be gone.
func (w *clusterWriter) queueOtherReplicasClusters(ctx context.Context) {
	var clusters v1alpha1.SpokeClusterList
	w.logCacheError(w.cache.List(ctx, &clusters, client.UnsafeDisableDeepCopy))
	other := func(replica string) bool { return replica != "" && replica != w.Replicas.Name() }
	for i := range clusters.Items {
		if cluster := &clusters.Items[i]; other(cluster.Status.Replica) || other(cluster.Status.RefusingReplica) {
			w.queue.add(cluster.Name)
		}
	}
}
