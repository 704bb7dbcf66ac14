package pass

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/sources"
)

// tenantsChange returns the inputs of a tenant's Placement with new content. The administrators' Fleet has pinned a
// freeze, which starts tomorrow.
func tenantsChange() *Inputs {
	in := pruning(nil, condition.Ready.Because(v1alpha1.ReasonHealthy, ""))
	in.Key, in.plan.Clusters[edge].ContentID, in.strategy = types.NamespacedName{Namespace: "team", Name: "web"}, "v3", nil
	in.Fleets = []v1alpha1.Fleet{{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "admin", UID: "admin"}}}
	in.Windows = []v1alpha1.DeliveryWindow{{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "fleet", Name: "freeze", Annotations: map[string]string{commits.AnnotationFleetUID: "admin"},
			Labels: map[string]string{v1alpha1.LabelFleet: "admin", v1alpha1.LabelFleetNamespace: "fleet"},
		},
		Spec: v1alpha1.DeliveryWindowSpec{
			Type: v1alpha1.WindowDeny, Clusters: v1alpha1.ClusterSelection{All: true},
			From: &metav1.Time{Time: in.Now.Add(24 * time.Hour)}, Until: &metav1.Time{Time: in.Now.Add(48 * time.Hour)},
		},
	}}
	pinWindows(in, map[commits.Key]commits.Stamp{{Kind: "DeliveryWindow", Name: "freeze"}: commits.StampOf(&in.Windows[0])}, nil)
	return in
}

func pinWindows(in *Inputs, stamps map[commits.Key]commits.Stamp, dropped map[commits.Key]commits.Fate) {
	pins, snapshot := commits.NewPins(), new(sources.Snapshot)
	pins.Pin(types.NamespacedName{Namespace: "fleet", Name: "admin"}, &commits.Commit{FleetUID: "admin", Snapshot: snapshot, Stamps: stamps, Dropped: dropped})
	in.Pinned, in.Sources.LatestInFleet = pins.All(), func(v1alpha1.SourceReference) *sources.Snapshot { return snapshot }
}

func TestATenantsChangeUnderTheAdministratorsWindows(t *testing.T) {
	const unsynced, frozen = "Fleet fleet/admin hold changes until it has been synced", "fleet/freeze holds changes until"
	tomorrow := func(in *Inputs) { in.Now = in.Now.Add(25 * time.Hour) }
	skippedIn := func(namespace, placementNamespace string) func(*Inputs) {
		return func(in *Inputs) {
			tomorrow(in)
			d := decider{Pass: New(in)}
			d.findWindows()
			in.Approvals = []v1alpha1.Approval{{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: v1alpha1.ApprovalSpec{
				PlacementRef: v1alpha1.LocalReference{Name: "web"}, PlacementNamespace: placementNamespace, Gate: v1alpha1.GateWindow, PlanDigest: rollout.Decide(d.view).Window.PlanDigest,
			}}}
		}
	}
	brokenIn := func(namespace string) func(*Inputs) {
		return func(in *Inputs) {
			in.Windows = append(in.Windows, v1alpha1.DeliveryWindow{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "broken"}})
		}
	}
	for name, c := range map[string]struct {
		edit   func(*Inputs)
		heldBy string
	}{
		"before the freeze":   {func(*Inputs) {}, ""},
		"during it":           {tomorrow, frozen},
		"in the mode Observe": {func(in *Inputs) { tomorrow(in); in.Placement.Spec.Mode = v1alpha1.ModeObserve }, ""},
		"after a restart":     {func(in *Inputs) { in.Pinned = nil }, unsynced},
		"edited by hand":      {func(in *Inputs) { in.Windows[0].Generation++ }, unsynced},
		"deleted by hand":     {func(in *Inputs) { in.Windows = nil }, unsynced},
		"written, and no pin": {func(in *Inputs) { pinWindows(in, nil, nil) }, unsynced},
		"with a commit to sync": {func(in *Inputs) {
			in.Sources.LatestInFleet = func(v1alpha1.SourceReference) *sources.Snapshot { return nil }
		}, unsynced},
		"skipped in fleet":       {skippedIn("fleet", "team"), ""},
		"skipped by the tenant":  {skippedIn("team", "team"), frozen},
		"skipped by another":     {skippedIn("other", "team"), frozen},
		"skipped for a namesake": {skippedIn("fleet", ""), frozen},
		"its own is broken":      {brokenIn("team"), "team/broken"},
		"another's is broken":    {brokenIn("other"), ""},
		"dropped from git": {func(in *Inputs) {
			tomorrow(in)
			pinWindows(in, nil, map[commits.Key]commits.Fate{{Kind: "DeliveryWindow", Name: "freeze"}: commits.Deleted})
		}, ""},
	} {
		in := tenantsChange()
		c.edit(in)
		d := decider{Pass: New(in)}
		d.findWindows()
		got := rollout.Decide(d.view)
		if (len(got.Deliver) == 1) != (c.heldBy == "") || got.Window != nil && !strings.Contains(got.Window.Message, c.heldBy) || in.Frozen() {
			t.Errorf("%s: it delivers to %v, and waits for %+v", name, got.Deliver, got.Window)
		}
	}
}

func TestATenantIsRetriedWhileAFleetThatHandsOverSyncs(t *testing.T) {
	in := tenantsChange()
	condition.Reconciling.Because(commits.ReasonHandingOver, "").Write(&in.Fleets[0].Status.Observed, 0)
	in.Sources.LatestInFleet = func(v1alpha1.SourceReference) *sources.Snapshot { return nil }
	d := decider{Pass: New(in)}
	d.findWindows()
	if got := rollout.Decide(d.view); got.Window == nil || !d.RetrySoon {
		t.Errorf("it waits for %+v, and RetrySoon is %t", got.Window, d.RetrySoon)
	}
}

// completeRelease is one whose content is "v1".
type completeRelease struct{ ran bool }

func (r completeRelease) Content(int64, string) (id string, ran, complete bool, _ error) {
	return "v1", r.ran, true, nil
}

func (completeRelease) Render(int64, string) (*Rendered, string, error) {
	return &Rendered{ContentID: "v1"}, "", nil
}

func TestAFreezeHoldsARollbackOnlyToContentThatTheClusterNeverRan(t *testing.T) {
	for _, ran := range []bool{true, false} {
		in := tenantsChange()
		in.Now, in.Releases = in.Now.Add(25*time.Hour), completeRelease{ran}
		d := decider{Pass: New(in)}
		d.findWindows()
		d.view.RollbackRequest = rollout.RollbackRequest(rollout.Decide(d.view).Rollout.PlanDigest, v1alpha1.RollbackTarget{Release: 1}, in.Now)
		if got := rollout.Decide(d.view); got.Requested == nil || (len(got.RollBack) == 1) != ran || (got.Window == nil) != ran {
			t.Errorf("with ran %t, it rolls back %v, and waits for %+v", ran, got.RollBack, got.Window)
		}
	}
}
