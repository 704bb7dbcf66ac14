package mirror

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/hub/enrolment"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/wire"
)

// clusterWriter writes the status of SpokeClusters.
type clusterWriter struct {
	*shared
	queue      *queue[string]
	departures departures
}

// write uses the resourceVersion as a lock, so it keeps the conditions that other controllers add,
// and other replicas' claims.
func (w *clusterWriter) write(ctx context.Context, name string) error {
	session, silent := w.Deliveries.Lookup(name)
	current, err := w.readCluster(ctx, name, session)
	if current == nil || err != nil {
		return err
	}
	cluster := current.DeepCopy()
	orphaned, err := w.updateClaim(ctx, cluster, session)
	if err == nil && w.Owns(cluster) {
		err = w.describeConnection(ctx, cluster, session, silent || orphaned)
	}
	if err != nil {
		return err
	}
	refused, err := w.showRefusal(ctx, cluster)
	if err != nil {
		return err
	}
	if !equality.Semantic.DeepEqual(current.Status, cluster.Status) {
		if err := w.Live.Status().Update(ctx, cluster); err != nil {
			return client.IgnoreNotFound(err)
		}
		w.recordEvents(current, cluster, refused)
	}
	if session != nil {
		session.markClaimed(cluster)
	}
	return nil
}

func (w *clusterWriter) describeConnection(ctx context.Context, cluster *v1alpha1.SpokeCluster, session *DeliverySession, silent bool) error {
	pinned, err := index.Find[v1alpha1.SpokeIdentity](ctx, w.cache, client.ObjectKey{Name: cluster.Name})
	if err != nil {
		return err
	}
	connected := condition.Connected(cluster) && !silent
	if session != nil && session.reportedProperties() != nil {
		connected, cluster.Status.Properties = true, cleanProperties(session.reportedProperties())
	}
	setClusterConditions(cluster, pinned != nil, connected)
	cluster.Status.TruncatedProjections = w.truncatedOn(cluster)
	return nil
}

func (w *clusterWriter) recordEvents(current, cluster *v1alpha1.SpokeCluster, refused enrolment.Refusal) {
	if shown := meta.FindStatusCondition(current.Status.Conditions, v1alpha1.ConditionJoinRefused); refused.Reason != "" && (shown == nil || shown.Message != refused.Message) {
		w.events.Eventf(cluster, nil, corev1.EventTypeWarning, refused.Reason, "Join", "Refused an agent: %s", refused.Message)
	}
	switch was, is := condition.Connected(current), condition.Connected(cluster); {
	case is && !was:
		w.events.Eventf(cluster, nil, corev1.EventTypeNormal, "Connected", "Connect", "The agent connected")
	case was && !is:
		w.events.Eventf(cluster, nil, corev1.EventTypeWarning, "Disconnected", "Connect", "The agent is silent or was revoked")
	}
}

func setClusterConditions(cluster *v1alpha1.SpokeCluster, joined, connected bool) {
	status := &cluster.Status.Observed
	state := condition.Ready.Because("Connected", "The agent is connected")
	switch {
	case !joined:
		state = condition.Reconciling.Because("NotJoined", "No agent has joined: run pennant join %s", cluster.Name)
	case !connected:
		state = condition.Unknown.Because(v1alpha1.ReasonOffline, "The agent is not connected; the cluster keeps what it runs")
	}
	state.Write(status, cluster.Generation)
	if joined {
		condition.Set(status, v1alpha1.ConditionJoined, metav1.ConditionTrue, "Joined", "The cluster's UID and keys are pinned")
	} else {
		condition.Set(status, v1alpha1.ConditionJoined, metav1.ConditionFalse, state.Reason, state.Message)
	}
	connection := metav1.ConditionFalse
	if state.Phase == condition.Ready {
		connection = metav1.ConditionTrue
	}
	condition.Set(status, v1alpha1.ConditionConnected, connection, state.Reason, state.Message)
}

// cleanProperties cuts reported properties to the schema's limits, so that no report can make the
// status unwritable.
func cleanProperties(reported *wire.ClusterProperties) *v1alpha1.ClusterProperties {
	const maxProviders = 16
	var providers []string
	for _, provider := range reported.GetProviders() {
		if provider = text.Line(provider, 63); len(providers) < maxProviders && !slices.Contains(providers, provider) {
			providers = append(providers, provider)
		}
	}
	return &v1alpha1.ClusterProperties{
		KubernetesVersion: text.Line(reported.GetKubernetesVersion(), 128),
		Nodes:             max(reported.GetNodes(), 0),
		Providers:         providers,
		APIs:              reported.GetApis(), // The session has cleaned them.
		AgentVersion:      text.Line(reported.GetAgentVersion(), 128),
	}
}

// showRefusal sets the JoinRefused condition. A refused agent may reach any replica, so the first
// replica to set the condition owns it, until that replica removes it or is gone.
func (w *clusterWriter) showRefusal(ctx context.Context, cluster *v1alpha1.SpokeCluster) (shown enrolment.Refusal, _ error) {
	refused := w.Refusals.Newest(cluster.Name)
	if owner := cluster.Status.RefusingReplica; owner != w.Replicas.Name() {
		if refused.Reason == "" && !w.Owns(cluster) {
			return enrolment.Refusal{}, nil
		}
		if owner != "" {
			if remove, err := w.Replicas.Gone(ctx, owner); !remove {
				return enrolment.Refusal{}, err
			}
		}
	}
	cluster.Status.RefusingReplica = ""
	if refused.Reason != "" {
		cluster.Status.RefusingReplica = w.Replicas.Name()
	}
	condition.SetIf(&cluster.Status.Observed, v1alpha1.ConditionJoinRefused, refused.Reason != "", refused.Reason, refused.Message)
	return refused, nil
}
