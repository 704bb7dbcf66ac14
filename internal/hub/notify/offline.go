package notify

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/delivery/rollout"
)

// followOffline announces the clusters that have gone offline. They get one message for the whole Notification, as one
// cluster may have hundreds of Placements.
func (d *decider) followOffline(placements []placement) {
	told := d.in.Notification.Status.Offline
	if d.Offline = told; d.full() {
		return
	}
	listed, complete := sets.New[string](), true
	if d.spec.Wants(v1alpha1.EventClusterOffline) {
		for _, p := range placements {
			listed.Insert(p.offline()...)
			complete = complete && p.planned()
		}
	}
	offline := sets.New[string]()
	for _, cluster := range told {
		if (listed.Has(cluster) || !complete) && d.in.Disconnected(cluster) {
			offline.Insert(cluster)
		}
	}
	var added []string
	due := false
	for _, cluster := range sets.List(listed.Difference(offline)) {
		if offline.Len()+len(added) < maxOffline && d.in.Disconnected(cluster) {
			added = append(added, cluster)
			// Clusters that go together are noticed one by one, so all wait for the first.
			due = d.lasted(timer{cluster: cluster, event: v1alpha1.EventClusterOffline}, briefly) || due
		}
	}
	if due {
		offline.Insert(added...)
		d.queue(v1alpha1.EventClusterOffline, d.aboutOffline(placements, added))
	} else if len(told) > 0 && offline.Len() == 0 {
		d.resolve(v1alpha1.EventClusterOffline, v1alpha1.NotificationMessage{Incident: d.offlineIncident(), Cause: "No cluster is offline any more"})
	}
	d.Offline = sets.List(offline)
}

// offline returns the clusters that may be offline. The verdict on one that awaits a rollback does not say.
func (p placement) offline() []string {
	return p.clustersWith(v1alpha1.ReasonOffline, rollout.ReasonAwaitingFailover, rollout.ReasonRollingBack, rollout.ReasonRollbackIncomplete).UnsortedList()
}

// aboutOffline returns a message about the first Placement on any of the clusters, that names the others.
func (d *decider) aboutOffline(placements []placement, clusters []string) v1alpha1.NotificationMessage {
	message := v1alpha1.NotificationMessage{Event: v1alpha1.EventClusterOffline}
	var affected []string
	isOffline := sets.New(clusters...).Has
	for _, p := range placements {
		if slices.ContainsFunc(p.offline(), isOffline) {
			if len(affected) == 0 {
				message = d.about(p, v1alpha1.EventClusterOffline)
			}
			affected = append(affected, p.Name)
		}
	}
	message.Incident, message.Reason = d.offlineIncident(), v1alpha1.ReasonOffline
	message.Cause = cause(fmt.Sprintf("Offline: %s. Each keeps what it runs, and gets no change of: %s",
		text.Sample(clusters, namesInMessage), text.Sample(affected, namesInMessage)))
	message.Command = fmt.Sprintf("pennant status --cluster %s -n %s", clusters[0], d.in.Notification.Namespace)
	return message
}

func (d *decider) offlineIncident() string {
	return d.incident(v1alpha1.Announced{Name: "clusters", UID: short(string(d.in.Notification.UID))}, v1alpha1.EventClusterOffline)
}
