package mirror

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/protocol/wire"
)

// Claim puts this replica's name in the SpokeCluster of an agent that has just connected.
func (m *Mirror) Claim(cluster string) { m.clusters.queue.addAfter(cluster, claimDelay) }

// RecordDelivery stores a report from a Deliver stream, and queues the statuses that it changes.
func (m *Mirror) RecordDelivery(cluster string, session *DeliverySession, report *wire.AgentReport) {
	for _, key := range session.record(cluster, report) {
		m.bundles.queue.add(key)
	}
	if report.GetProperties() != nil {
		m.clusters.queue.add(cluster)
	}
	m.repairs.Add(float64(report.GetRepairs()))
}

// Assign tells a session which Projections are about to be sent on its stream.
func (m *Mirror) Assign(ctx context.Context, cluster string, session *ProjectionSession, set *wire.ProjectionSet) {
	for _, dropped := range session.assign(set, func(assigned *wire.Projection) *counting { return m.countingFor(ctx, assigned) }) {
		m.problems.queueFor(ctx, dropped, cluster)
		m.tallies.queueProjection(dropped)
	}
	m.clusters.queueIfTruncationChanged(ctx, cluster)
}

// RecordProjection stores a report from a Project stream, and queues the objects that it changes.
// It fails if the report is invalid.
func (m *Mirror) RecordProjection(ctx context.Context, cluster string, session *ProjectionSession, report *wire.ProjectionReport) error {
	changed, err := session.record(cluster, report)
	if err != nil {
		return err
	}
	for _, key := range changed.objects {
		m.statuses.lag.reported(key, time.Now())
		m.statuses.queue.add(key)
	}
	for _, key := range changed.counted {
		if status, err := index.Find[v1alpha1.ProjectedStatus](ctx, m.cache, key.ObjectKey); status != nil || err != nil {
			m.statuses.queue.add(key)
		}
	}
	if changed.tally {
		m.tallies.queueProjection(client.ObjectKey{Namespace: report.GetNamespace(), Name: report.GetName()})
	}
	for _, key := range changed.copies {
		m.copies.queue.add(key)
	}
	if changed.kinds {
		m.queueStatusesOfCluster(ctx, cluster)
	}
	if changed.kinds || changed.truncation {
		m.problems.queueFor(ctx, client.ObjectKey{Namespace: report.GetNamespace(), Name: report.GetName()}, cluster)
		m.clusters.queueIfTruncationChanged(ctx, cluster)
	}
	return nil
}
