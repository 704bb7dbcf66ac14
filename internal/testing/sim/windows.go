package sim

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
)

const (
	changedOutsideWindow violation = "a cluster was changed outside its window"
	windowHeldRollback   violation = "a window held up a rollback"
)

// windowSpec is the one DeliveryWindow, which binds every cluster, and is in the first Fleet's folder. It is zero if there is none.
type windowSpec struct {
	// hourly allows the first two minutes of each local hour.
	hourly bool
	// freezeEnds is the Unix time until which it denies.
	freezeEnds int64
}

var windowKey = commits.Key{Kind: "DeliveryWindow", Name: "window"}

// timeZones differ by 5:45, so the two clusters are never in an hourly window together.
var timeZones = [numClusters]string{"", "Asia/Kathmandu"}

func (s windowSpec) String() string {
	switch {
	case s.hourly:
		return "DeliveryWindow: the first two minutes of each hour"
	case s.freezeEnds != 0:
		return "DeliveryWindow: a freeze until " + time.Unix(s.freezeEnds, 0).UTC().Format(time.DateTime)
	}
	return "DeliveryWindow: removed"
}

func (s windowSpec) toAPI() v1alpha1.DeliveryWindowSpec {
	all := v1alpha1.ClusterSelection{All: true}
	if s.hourly {
		return v1alpha1.DeliveryWindowSpec{Type: v1alpha1.WindowAllow, Clusters: all, Schedule: "0 * * * *", Duration: &metav1.Duration{Duration: 2 * time.Minute}}
	}
	return v1alpha1.DeliveryWindowSpec{Type: v1alpha1.WindowDeny, Clusters: all, From: new(metav1.Unix(1, 0)), Until: new(metav1.Unix(s.freezeEnds, 0))}
}

// closed uses none of the real code.
func (s windowSpec) closed(c clusterID, now time.Time) bool {
	if s.hourly {
		return (now.Unix()+int64(c)*45*60)%3600 >= 120
	}
	return now.Unix() < s.freezeEnds
}

// windowState is what the hub's API server has of windows, and what the invariants remember of skips.
type windowState struct {
	spec    windowSpec
	objects []v1alpha1.DeliveryWindow
	// shown has the change that each digest was first shown for, and skipped those that a user has let through.
	shown   map[string]change
	skipped []change
}

// change is what a Placement is to deliver, or that it is deleted.
type change struct {
	uid      types.UID
	folder   content
	deleting bool
}

func setWindow(w *world, x operands) bool {
	was := w.worktree.window
	w.worktree.window = [...]windowSpec{{hourly: true}, {freezeEnds: w.now.Add(time.Hour).Unix()}, {freezeEnds: w.now.Add(time.Minute).Unix()}, {}}[x.choice%4]
	return w.worktree.window != was
}

func skipWindow(w *world, x operands) bool {
	api := w.hub.api
	if api.placements[x.p] == nil || api.placements[x.p].Status.Window == nil {
		return false
	}
	digest := api.placements[x.p].Status.Window.PlanDigest
	w.logf("SKIP the window for %s", x.p)
	w.count(windowSkipped)
	api.window.skipped = append(api.window.skipped, api.window.shown[digest])
	api.approvals = append(api.approvals, v1alpha1.Approval{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: v1alpha1.ApprovalSpec{
		PlacementRef: v1alpha1.LocalReference{Name: x.p.String()}, Gate: v1alpha1.GateWindow, PlanDigest: digest, Skip: true,
	}})
	w.hub.placements[x.p].wake()
	return true
}

// windowEvents returns what to call before each commit or command. It does something in one history of six, and
// draws its own numbers, so that the other histories are as they would be without it.
func (s *scheduler) windowEvents(seed uint64) func() {
	if seed%6 != 0 {
		return func() {}
	}
	random := rand.New(rand.NewPCG(seed, 1))
	return func() {
		switch random.IntN(3) {
		case 0: // The next commit has it, along with other edits.
			s.take(step{event: setWindow, operands: operands{choice: uint8(random.IntN(4))}})
		case 1:
			s.try(skipWindow, s.operands())
		}
	}
}

// writeWindow is the first Fleet's server-side apply.
func (h *hub) writeWindow(t *task, spec windowSpec, stamps map[commits.Key]commits.Stamp) {
	if spec == (windowSpec{}) {
		return
	}
	if h.api.window.spec != spec {
		t.pause()
		h.w.logf("hub: Fleet %s writes the %s", fleetID(0), spec)
		h.api.setWindow(spec, []v1alpha1.DeliveryWindow{{Spec: spec.toAPI(), ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: windowKey.Name, UID: types.UID(h.api.nextVersion()),
			Labels: fleetLabels[0], Annotations: withAnnotation(nil, commits.AnnotationFleetUID, fleetID(0).String()),
		}}})
	}
	stamps[windowKey] = commits.StampOf(&h.api.window.objects[0])
}

func (a *hubAPI) setWindow(spec windowSpec, objects []v1alpha1.DeliveryWindow) {
	a.w.writes++
	a.window.spec, a.window.objects = spec, objects
	a.w.hub.fleets[0].wake()
	a.w.hub.wakeEveryKey()
}

func (r *placementPass) gatherWindows() {
	r.in.Windows, r.in.Sources.LatestInFleet = r.api.window.objects, r.latest
	switch r.w.fault {
	case timeZonesIgnored, closedWindowSuspends:
		r.in.Clusters = maps.Clone(r.in.Clusters)
		for name, cluster := range r.in.Clusters {
			cluster = cluster.DeepCopy()
			if r.w.fault == timeZonesIgnored {
				cluster.Spec.TimeZone = ""
			} else if r.api.window.spec.closed(clusterNamed(name), r.w.now) {
				cluster.Spec.Suspend = true
			}
			r.in.Clusters[name] = cluster
		}
	case skipOutlivesItsChange:
		r.in.Approvals = slices.Clone(r.in.Approvals)
		for i, a := range r.in.Approvals {
			if a.Spec.Gate == v1alpha1.GateWindow && r.object != nil && r.object.Status.Window != nil {
				r.in.Approvals[i].Spec.PlanDigest = r.object.Status.Window.PlanDigest
			}
		}
	}
}

// checkWindows holds a decision against the window of the commit that the first Fleet had pinned for the pass.
func (r *placementPass) checkWindows(decision pass.Decision) {
	first := r.in.Pinned[fleetID(0).key()]
	if r.object == nil || r.in.Frozen() || first == nil {
		return
	}
	state, pinned := &r.api.window, r.w.commitOf(first.Snapshot)
	if pinned.window == (windowSpec{}) && decision.Window == nil {
		return
	}
	now := change{uid: r.object.UID, deleting: r.in.Deleting()}
	// A change that selects no cluster, or does not render, delivers nothing, whatever its folder holds.
	if slices.ContainsFunc(r.w.spokes, func(s *spoke) bool { return r.renders(s.id) }) {
		now.folder = r.plannedFrom().folder(r.id)
	}
	if decision.Window != nil {
		if state.shown == nil {
			state.shown = map[string]change{}
		}
		if _, known := state.shown[decision.Window.PlanDigest]; !known {
			state.shown[decision.Window.PlanDigest] = now
		}
	}
	for _, draft := range decision.Drafts {
		c := clusterNamed(draft.Cluster.Name)
		closed, offline := pinned.window.closed(c, r.in.Now), !condition.Connected(r.in.Clusters[draft.Cluster.Name])
		bound := pinned.window.hourly || closed
		if changes(draft, r.bundles[c]) && (closed || bound && offline) && !slices.Contains(state.skipped, now) {
			r.w.fail(changedOutsideWindow, "%s signs for %s at %s, under the %s", r.id, c, r.in.Now.UTC().Format(time.DateTime), pinned.window)
		}
	}
	for _, s := range r.w.spokes {
		b := r.bundles[s.id]
		if !pinned.window.closed(s.id, r.in.Now) || pinned.clusters[s.id].suspended || r.in.Current(s.id.String()) == nil || decision.Rollout == nil {
			continue
		}
		history := b.envelope.History
		if decision.Rollout.Phase != v1alpha1.RolloutRolledBack || history.Rollout != decision.Rollout.ID || history.Fallback == "" || history.Rejected != "" {
			continue
		}
		r.w.count(rolledBackOutsideWindow)
		if !slices.Contains(decision.RollBack, s.id.String()) {
			r.w.fail(windowHeldRollback, "%s is not rolled back on %s", r.id, s.id)
		}
	}
}

func (r *placementPass) renders(c clusterID) bool {
	source := r.plannedFrom()
	selected := !r.object.spec.prodOnly || isProd(r.in.Clusters[c.String()])
	return selected && !r.in.Deleting() && !source.placements[r.id].broken
}

// changes reports whether a statement has a cluster write other content than its last, or withdraw. A rollback does not count.
func changes(draft pass.Draft, last *bundleObject) bool {
	switch {
	case draft.Mode == v1alpha1.ModeObserve, draft.Action == bundle.Orphan, draft.History.Rejected != "":
		return false
	case last == nil:
		return true
	}
	return draft.Action != last.envelope.Action || draft.ContentID != last.envelope.ContentID
}
