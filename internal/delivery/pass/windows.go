package pass

import (
	"maps"
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/delivery/window"
)

// alignWindows returns a namespace's windows as their Fleets' pinned commits have them. If they are not, that is no
// Obstacle, which would hold a rollback too. soon is true if their Fleet is about to finish.
func (in *Inputs) alignWindows(namespace string, latest commits.Latest) (_ window.Namespace, soon bool) {
	byName := map[string]*v1alpha1.DeliveryWindow{}
	for i := range in.Windows {
		if w := &in.Windows[i]; w.Namespace == namespace {
			byName[w.Name] = w
		}
	}
	planned := in.commit
	if planned != nil && in.Snapshot != nil && in.Snapshot != planned.Snapshot { // Its template is from another source.
		planned = nil
	}
	fleets := in.alignment()
	fleets.AlignWindows(namespace, byName, planned, latest)
	return window.Namespace{Name: namespace, Windows: slices.Collect(maps.Values(byName)), Awaited: fleets.Awaited}, fleets.FleetWriting
}

// findWindows gives the view its Windows, unless there are none. The mode Observe writes nothing, and so is not bound.
func (d *decider) findWindows() {
	if d.Placement == nil {
		return
	}
	d.view.ApprovedRemoval = d.Placement.Status.ApprovedRemoval
	if d.view.Frozen || d.Placement.Spec.Mode == v1alpha1.ModeObserve {
		return
	}
	fleet, soon := d.alignWindows(v1alpha1.FleetNamespace, d.Sources.LatestInFleet)
	var tenant window.Namespace
	var tenantSoon bool
	if d.Key.Namespace != v1alpha1.FleetNamespace {
		tenant, tenantSoon = d.alignWindows(d.Key.Namespace, d.Sources.Latest)
	}
	if len(fleet.Windows)+len(tenant.Windows) == 0 && fleet.Awaited == "" && tenant.Awaited == "" {
		return
	}
	var rules *window.Rules // Most passes have nothing to change, and compile nothing.
	windows := &rollout.Windows{On: func(cluster string, onlyFleet bool) window.State {
		if rules == nil {
			rules = window.For(d.Placement, fleet, tenant, d.Sets, d.Now)
		}
		d.RetrySoon = d.RetrySoon || soon || tenantSoon
		return rules.On(d.Clusters[cluster], onlyFleet)
	}}
	for a := range d.windowSkips {
		if a.Namespace == v1alpha1.FleetNamespace {
			windows.SkippedByFleet = append(windows.SkippedByFleet, a.Spec.PlanDigest)
		} else {
			windows.Skipped = append(windows.Skipped, a.Spec.PlanDigest)
		}
	}
	d.view.Windows = windows
}

// PlacementNamespace returns the namespace of the Placement that an Approval is about. Only one in fleet can name
// another than its own, so RBAC alone keeps a tenant from overriding the administrators' windows.
func PlacementNamespace(a *v1alpha1.Approval) string {
	if a.Namespace == v1alpha1.FleetNamespace && a.Spec.PlacementNamespace != "" {
		return a.Spec.PlacementNamespace
	}
	return a.Namespace
}

func (in *Inputs) windowSkips(yield func(*v1alpha1.Approval) bool) {
	for i := range in.Approvals {
		a := &in.Approvals[i]
		if a.Spec.Gate == v1alpha1.GateWindow && a.Spec.PlacementRef.Name == in.Key.Name && PlacementNamespace(a) == in.Key.Namespace && !yield(a) {
			return
		}
	}
}

// SkipsInFleet returns the Approvals in fleet that are about a tenant's Placement. That cannot own them.
func (in *Inputs) SkipsInFleet() []*v1alpha1.Approval {
	return slices.DeleteFunc(slices.Collect(in.windowSkips), func(a *v1alpha1.Approval) bool { return a.Namespace == in.Key.Namespace })
}

// windowSkipsInUse returns an action for each Approval that overrides the windows for the present change.
func (p *Pass) windowSkipsInUse(d Decision) (actions []v1alpha1.Action) {
	for a := range p.windowSkips {
		if p.view.Windows != nil && a.Spec.PlanDigest == rollout.WindowDigest(p.view.UID, p.view.Deleting, d.Rollout) {
			actions = append(actions, v1alpha1.Action{
				Type: v1alpha1.ActionSkip, Gate: v1alpha1.GateWindow, Time: a.CreationTimestamp, ID: string(a.UID),
				User: text.Line(a.Spec.User, maxUserBytes), Reason: text.Line(a.Spec.Reason, maxReasonBytes),
			})
		}
	}
	return actions
}
