package sim

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/kube/condition"
)

func (f fleetID) key() types.NamespacedName {
	return types.NamespacedName{Namespace: namespace, Name: f.String()}
}

func (p placementID) key() commits.Key { return commits.Key{Kind: "Placement", Name: p.String()} }

// The states of a Fleet.
var (
	synced           = condition.State{Phase: condition.Ready, Reason: "Synced"}
	waitingForSource = condition.State{Phase: condition.Unknown, Reason: "WaitingForSource"}
	handingOver      = condition.State{Phase: condition.Reconciling, Reason: commits.ReasonHandingOver}
	refusing         = condition.State{Phase: condition.Stalled, Reason: "CommitRefused"}
)

// syncFleet follows controllers/hub/fleet: it puts the newest commit in force or, if that is refused, the last good one.
func (h *hub) syncFleet(t *task, f fleetID) {
	latest := h.fetched
	state := waitingForSource
	if latest != nil {
		state = h.enforce(t, f, latest, false)
	}
	if lastGood := h.api.lastAccepted[f]; state == refusing && lastGood != nil && lastGood != latest {
		h.w.count(commitRefused)
		h.enforce(t, f, lastGood, true)
	}
	t.pause()
	h.api.setFleetState(f, state)
	t.polls = state == refusing || state == handingOver
}

// enforce writes a commit's objects, pins it, and deletes what it has dropped.
func (h *hub) enforce(t *task, f fleetID, target *commit, superseded bool) condition.State {
	if state := h.check(f, target); state != synced {
		return state
	}
	stamps := h.writeCommit(t, f, target)
	h.api.lastAccepted[f] = target

	others := commits.Alignment{Pinned: h.pins.All()}
	t.pause()
	var dropped [numPlacements]*placementObject
	fates := map[commits.Key]commits.Fate{}
	for p := range placementID(numPlacements) {
		if object := h.api.placements[p]; object != nil && object.fleet == f && object.DeletionTimestamp == nil && stamps[p.key()] == "" {
			dropped[p], fates[p.key()] = object, commits.Undecided
		}
	}
	dropsWindow := f == 0 && h.api.window.objects != nil && stamps[windowKey] == ""
	if dropsWindow {
		fates[windowKey] = commits.Undecided
	}
	var awaited string
	if len(fates) > 0 {
		others.Fleets = h.api.fleets
		var fate commits.Fate
		fate, awaited = commits.FateOf(f.String(), slices.Collect(maps.Keys(fates)), others.Lagging(namespace, h.latest))
		for key := range fates {
			fates[key] = fate
		}
	}
	h.pins.Pin(f.key(), &commits.Commit{
		FleetUID: h.api.fleets[f].UID, FleetGeneration: 1, Snapshot: &target.snapshot, Superseded: superseded, Stamps: stamps, Dropped: fates,
	})
	if awaited != "" {
		return handingOver
	}
	if dropsWindow {
		t.pause()
		h.api.setWindow(windowSpec{}, nil)
	}
	for p, object := range dropped {
		if object == nil {
			continue
		}
		t.pause()
		if live := h.api.placements[p]; live != nil && live.UID == object.UID && live.DeletionTimestamp == nil {
			h.w.logf("hub: Fleet %s deletes Placement %s", f, placementID(p))
			h.api.deletePlacement(placementID(p), target)
		}
	}
	return synced
}

// check returns synced unless a Fleet's folder is broken, or has a Placement that the other Fleet has not let go of.
func (h *hub) check(f fleetID, target *commit) condition.State {
	if target.brokenFleets[f] {
		return refusing
	}
	for p := range placementID(numPlacements) {
		files, live := target.placements[p], h.api.placements[p]
		if !files.exists || files.fleet != f || live == nil || live.fleet == f {
			continue
		}
		switch pinned := h.pins.All()[live.fleet.key()]; {
		case pinned != nil && !pinned.Has(p.key()):
		case h.api.fleetState(live.fleet) == synced && (pinned == nil || pinned.Snapshot != &h.fetched.snapshot):
			return handingOver
		default:
			return refusing
		}
	}
	return synced
}

// writeCommit writes the objects that differ, one at a time, and returns the stamps of all.
func (h *hub) writeCommit(t *task, f fleetID, target *commit) map[commits.Key]commits.Stamp {
	stamps := map[commits.Key]commits.Stamp{}
	for p := range placementID(numPlacements) {
		files := target.placements[p]
		if !files.exists || files.fleet != f {
			continue
		}
		if live := h.api.placements[p]; live == nil || live.fleet != f || live.spec != files.placementSpec {
			t.pause()
			if live != nil && live.fleet != f {
				h.w.count(placementChangedFleet)
			}
			h.w.logf("hub: Fleet %s writes Placement %s of commit %d", f, p, target.number)
			h.api.applyPlacement(p, f, files.placementSpec)
		}
		stamps[p.key()] = h.api.placements[p].stamp
	}
	if f != 0 {
		return stamps
	}
	h.writeWindow(t, target.window, stamps)
	for _, s := range h.w.spokes {
		if h.api.clusters[s.id.String()].Labels == nil || h.api.clusterSpec(s.id) != target.clusters[s.id] {
			t.pause()
			h.api.applyCluster(s.id, target.clusters[s.id])
		}
		stamps[commits.Key{Kind: "SpokeCluster", Name: s.id.String()}] = commits.StampOf(h.api.clusters[s.id.String()])
	}
	return stamps
}
