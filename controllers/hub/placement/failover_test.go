package placement_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"filippo.io/age"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/ownership"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/hub/snapshots"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/ops/steer"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/testing/testcluster"
)

// aheadClock runs like the real one, so that requeues work, but can jump.
type aheadClock struct{ ahead atomic.Int64 }

func (c *aheadClock) Now() time.Time                  { return time.Now().Add(time.Duration(c.ahead.Load())) }
func (c *aheadClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }
func (c *aheadClock) jump(d time.Duration)            { c.ahead.Add(int64(d)) }

const failoverAfter = time.Hour

// sites is a hub with clusters of its own, and the Placement app on one of them.
type sites struct {
	*hub
	clock *aheadClock
	// begun is just before the hub first started.
	begun time.Time
	names []string
	app   *v1alpha1.Placement
}

func newSites(t *testing.T, edits ...func(*v1alpha1.Placement)) *sites {
	s := &sites{hub: newHub(t), clock: &aheadClock{}, names: []string{"site-1", "site-2", "site-3", "site-4"}}
	s.stop()
	for _, name := range s.names {
		for _, object := range []client.Object{&v1alpha1.SpokeCluster{}, &v1alpha1.SpokeIdentity{Spec: v1alpha1.SpokeIdentitySpec{
			ClusterUID: name, PublicKey: "unused", EncryptionKey: must(age.GenerateX25519Identity()).Recipient().String(),
		}}} {
			object.SetName(name)
			s.create(object)
			t.Cleanup(func() { s.check(admin.Delete(context.Background(), object)) })
		}
		s.setConnected(name, metav1.ConditionTrue, s.clock.Now())
	}
	s.options.Clock, s.options.OfflineAfter, s.begun = s.clock, 30*time.Second, s.clock.Now()
	s.start()
	s.push(map[string]string{"app": "app", "operator": "operator"})
	s.app = s.place("app", func(p *v1alpha1.Placement) {
		p.Spec.Clusters = v1alpha1.ClusterSelection{Names: s.names}
		p.Spec.Scheduling = &v1alpha1.Scheduling{Count: 1, FailoverAfter: &metav1.Duration{Duration: failoverAfter}}
		for _, edit := range edits {
			edit(p)
		}
	})
	return s
}

func (s *sites) setConnected(name string, status metav1.ConditionStatus, since time.Time) {
	s.t.Helper()
	var spoke v1alpha1.SpokeCluster
	s.check(admin.Get(s.t.Context(), client.ObjectKey{Name: name}, &spoke))
	spoke.Status.Conditions = []metav1.Condition{
		{Type: v1alpha1.ConditionJoined, Status: metav1.ConditionTrue, Reason: "Test", LastTransitionTime: spoke.CreationTimestamp},
		{Type: v1alpha1.ConditionConnected, Status: status, Reason: "Test", LastTransitionTime: metav1.NewTime(since)},
	}
	s.check(admin.Status().Update(s.t.Context(), &spoke))
}

// awaitCopies waits until this many Bundles apply the Placement, and returns their clusters.
func (s *sites) awaitCopies(n int) (clusters []string) {
	s.t.Helper()
	testcluster.Eventually(s.t, fmt.Sprint(n, " copies"), func() error {
		var list v1alpha1.BundleList
		s.check(admin.List(s.t.Context(), &list, client.InNamespace(s.ns), client.MatchingLabels{v1alpha1.LabelPlacement: "app"}))
		clusters = nil
		for _, b := range list.Items {
			if must(bundle.Peek(b.Spec.Envelope)).Action == bundle.Apply {
				clusters = append(clusters, b.Spec.Cluster)
			}
		}
		if len(clusters) != n {
			return fmt.Errorf("it runs on %v", clusters)
		}
		return nil
	})
	return clusters
}

func (s *sites) reportReady(cluster string) {
	s.t.Helper()
	s.reportReadyOf("app", cluster)
}

func (s *sites) reportReadyOf(placement, cluster string) {
	s.t.Helper()
	testcluster.Eventually(s.t, "a report of "+cluster, func() error {
		var b v1alpha1.Bundle
		if err := admin.Get(s.t.Context(), client.ObjectKey{Namespace: s.ns, Name: v1alpha1.BundleName(placement, cluster)}, &b); err != nil {
			return err
		}
		condition.Ready.Because(v1alpha1.ReasonHealthy, "").Write(&b.Status.Observed, b.Generation)
		b.Status.Sequence = must(bundle.Peek(b.Spec.Envelope)).Sequence
		b.Status.HealthySequence, b.Status.Leftovers = b.Status.Sequence, ownership.EncodeLeftovers(nil)
		return admin.Status().Update(s.t.Context(), &b)
	})
}

// awaitVerdict waits for a reason of one cluster, and leaves the Placement in app.
func (s *sites) awaitVerdict(cluster, reason string) {
	s.t.Helper()
	testcluster.Eventually(s.t, cluster+" is "+reason, func() error {
		s.app = &v1alpha1.Placement{}
		s.check(admin.Get(s.t.Context(), client.ObjectKey{Namespace: s.ns, Name: "app"}, s.app))
		current := s.app.Status.ObservedGeneration == s.app.Generation
		if !current || !slices.ContainsFunc(s.app.Status.Verdicts, func(v v1alpha1.Verdict) bool { return v.Reason == reason && slices.Contains(v.Clusters, cluster) }) {
			return fmt.Errorf("the verdicts are %+v", s.app.Status.Verdicts)
		}
		return nil
	})
}

func besides(names []string, others ...string) string {
	return names[slices.IndexFunc(names, func(name string) bool { return !slices.Contains(others, name) })]
}

func TestFailoverReturnAndMassLoss(t *testing.T) {
	s := newSites(t)
	first := s.awaitCopies(1)[0]
	s.reportReady(first)

	// A lone cluster is replaced when its time runs out, with no event to say so.
	s.clock.jump(24 * time.Hour)
	s.setConnected(first, metav1.ConditionFalse, s.clock.Now().Add(2*time.Second-failoverAfter))
	second := besides(s.awaitCopies(2), first)
	s.awaitVerdict(first, rollout.ReasonMoving)

	// It returns healthy, and has lost its place even to a hub that starts afresh.
	s.stop()
	s.setConnected(first, metav1.ConditionTrue, s.clock.Now())
	s.start()
	s.change(s.app, func(p *v1alpha1.Placement) { p.Spec.RemovalLimit = new(int32(9)) }) // to tell the new hub's status
	if s.awaitVerdict(first, rollout.ReasonMoving); !slices.Equal(s.app.Status.FailedOver, []string{first}) {
		t.Fatalf("status.failedOver is %v", s.app.Status.FailedOver)
	}
	s.reportReady(second)
	s.awaitVerdict(first, rollout.ReasonWithdrawing)

	// Two of five are many. The one that runs nothing goes first, so that the hub never sees the other alone.
	s.clock.jump(24 * time.Hour)
	lostAt := s.clock.Now().Add(-2 * failoverAfter)
	s.setConnected(first, metav1.ConditionFalse, lostAt)
	s.setConnected(second, metav1.ConditionFalse, lostAt)
	s.awaitVerdict(second, rollout.ReasonAwaitingFailover)
	s.awaitCopies(1)
	earlier := *s.app.Status.PendingApproval

	// An Approval of that outage does not serve for the next.
	s.setConnected(second, metav1.ConditionTrue, lostAt.Add(time.Second))
	s.awaitReason("app", v1alpha1.ReasonHealthy)
	s.create(&v1alpha1.Approval{ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: "earlier"}, Spec: v1alpha1.ApprovalSpec{
		PlacementRef: v1alpha1.LocalReference{Name: "app"}, Gate: earlier.Gate, PlanDigest: earlier.PlanDigest,
	}})
	s.setConnected(second, metav1.ConditionFalse, lostAt.Add(time.Minute))
	if s.awaitVerdict(second, rollout.ReasonAwaitingFailover); *s.app.Status.PendingApproval == earlier {
		t.Fatalf("both outages have the gate %v", earlier)
	}
	affected, err := steer.Affected(t.Context(), admin, s.app, steer.Request{Type: v1alpha1.ActionApprove})
	if err != nil || !slices.Equal(affected, []string{second}) {
		t.Errorf("an approval affects %v: %v", affected, err)
	}
	result, err := steer.Steerer{Hub: admin}.Approve(t.Context(), s.app, "")
	if err != nil || !strings.Contains(result.Message, "Failing over from "+second) {
		t.Fatalf("approving gives %+v: %v", result, err)
	}
	s.reportReady(besides(s.awaitCopies(2), second))
	s.awaitVerdict(second, rollout.ReasonWithdrawing)
}

// While other agents keep coming back from a restart, an absent cluster is marked offline only after five minutes.
func TestAClusterThatNeverReturnsFromARestartNeedsApproval(t *testing.T) {
	s := newSites(t)
	first := s.awaitCopies(1)[0]
	s.clock.jump(24 * time.Hour)
	s.setConnected(first, metav1.ConditionFalse, s.begun.Add(5*time.Minute))
	s.awaitVerdict(first, rollout.ReasonAwaitingFailover)
}

func TestAMoveIsNoWayAroundAHeldPrune(t *testing.T) {
	s := newSites(t, func(p *v1alpha1.Placement) { p.Spec.PruneLimit = new(intstr.FromInt32(0)) })
	first := s.awaitCopies(1)[0]
	s.reportReady(first)
	s.awaitReason("app", v1alpha1.ReasonHealthy)
	s.push(map[string]string{"app": "renamed"})
	s.awaitMessage("app", "pruneLimit is 0")
	s.check(admin.Patch(t.Context(), &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: first}}, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"drain":true}}`))))
	s.awaitVerdict(first, rollout.ReasonMoving)
	if pending := s.app.Status.PendingApproval; pending == nil || pending.Gate != v1alpha1.GatePrune {
		t.Fatalf("the pending approval is %v", pending)
	}
	s.awaitCopies(1)

	// After a restart, what the old copy runs is in no plan.
	s.stop()
	s.options.Snapshots = snapshots.New()
	s.push(map[string]string{"app": "renamed"})
	s.start()
	s.awaitMessage("app", "the hub cannot tell what "+first+" runs")
	s.awaitCopies(1)
	s.approveRemoval(s.app)
	s.reportReady(besides(s.awaitCopies(2), first))
	s.awaitVerdict(first, rollout.ReasonWithdrawing)
}

func TestAHeldPruneEndsDuringAMoveOnceAnotherPlacementTakesTheObjects(t *testing.T) {
	s := newSites(t, func(p *v1alpha1.Placement) { p.Spec.PruneLimit = new(intstr.FromInt32(0)) })
	first := s.awaitCopies(1)[0]
	s.reportReady(first)
	s.awaitReason("app", v1alpha1.ReasonHealthy)
	s.push(map[string]string{"app": "renamed", "heir": "app"})
	s.awaitMessage("app", "pruneLimit is 0")
	s.check(admin.Patch(t.Context(), &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: first}}, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"drain":true}}`))))
	s.awaitVerdict(first, rollout.ReasonMoving)
	s.awaitCopies(1)
	s.place("heir", func(p *v1alpha1.Placement) { p.Spec.Clusters = v1alpha1.ClusterSelection{Names: []string{first}} })
	s.awaitCopies(2)
}

func TestADependencyOutlivesAnOldCopy(t *testing.T) {
	only := func(names ...string) func(*v1alpha1.Placement) {
		return func(p *v1alpha1.Placement) { p.Spec.Clusters = v1alpha1.ClusterSelection{Names: names} }
	}
	s := newSites(t, after("operator"), only("site-1"))
	operator := s.place("operator", only("site-1", "site-2"))
	s.reportReadyOf("operator", "site-1")
	s.reportReadyOf("operator", "site-2")
	s.reportReady("site-1")
	s.change(s.app, only("site-2"))
	s.awaitVerdict("site-1", rollout.ReasonMoving)
	s.change(operator, only("site-2"))
	testcluster.Eventually(t, "the operator's withdrawal keeps its object for the old copy", func() error {
		var b v1alpha1.Bundle
		s.check(admin.Get(t.Context(), client.ObjectKey{Namespace: s.ns, Name: "operator.site-1"}, &b))
		statement := must(bundle.Peek(b.Spec.Envelope))
		if statement.Action == bundle.Withdraw && keeps("operator", ownership.DependentName("app"))(statement) {
			return nil
		}
		if statement.Action == bundle.Withdraw { // The hub decides what is kept once the agent has listed its leftovers.
			condition.Reconciling.Because(v1alpha1.ReasonProgressing, "").Write(&b.Status.Observed, b.Generation)
			b.Status.Sequence, b.Status.Leftovers = statement.Sequence, ownership.EncodeLeftovers([]bundle.ObjectKey{{Kind: "ConfigMap", Name: "operator"}})
			s.check(ignoreConflict(admin.Status().Update(t.Context(), &b)))
		}
		return fmt.Errorf("it is %+v", statement)
	})
}

func ignoreConflict(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return err
}
