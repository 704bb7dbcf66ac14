package sim

import (
	"maps"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/condition"
)

const namespace = v1alpha1.FleetNamespace

// hubAPI is the hub's API server. A write replaces an object, so whoever has read one keeps
// what it read, and a changed pointer is a conflict. A write also wakes the tasks that the real
// controllers' watches would.
type hubAPI struct {
	w          *world
	fleets     []v1alpha1.Fleet
	placements [numPlacements]*placementObject
	clusters   map[string]*v1alpha1.SpokeCluster
	bundles    [numPlacements][numClusters]*bundleObject
	approvals  []v1alpha1.Approval
	window     windowState
	// lastAccepted is each Fleet's status.lastAcceptedRevision.
	lastAccepted [numFleets]*commit
	versions     int
}

type placementObject struct {
	v1alpha1.Placement
	fleet     fleetID
	spec      placementSpec
	stamp     commits.Stamp
	finalizer bool
	// droppedBy is the commit for which its Fleet has deleted it.
	droppedBy *commit
}

type bundleObject struct {
	v1alpha1.Bundle
	envelope *envelope
	// report is the one that the status shows, if any.
	report *report
	// byReleasedAgent is true if the last report came from one, even if the cluster is offline now.
	byReleasedAgent bool
	// firstReady is when it was first Ready with its present content. Only the invariants read it.
	firstReady time.Time
}

// These never change, so all histories share them.
var (
	clusterSets = selection.Sets{v1alpha1.AllClusters: selection.DefaultSet()}
	identities  = map[string]*v1alpha1.SpokeIdentity{
		"east": {Spec: v1alpha1.SpokeIdentitySpec{ClusterUID: "east"}},
		"west": {Spec: v1alpha1.SpokeIdentitySpec{ClusterUID: "west"}},
	}
	prodClusters = &metav1.LabelSelector{MatchLabels: map[string]string{"env": "prod"}}
	canary       = []v1alpha1.Stage{{
		Name: "canary", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"name": "east"}},
		Soak: &metav1.Duration{Duration: 10 * time.Second},
	}}
	rollouts = [numStrategies]*v1alpha1.Rollout{
		manualApproval:     {Stages: []v1alpha1.Stage{{Name: "all", Approval: v1alpha1.ApprovalManual}}},
		canaryThenHalt:     {Stages: canary},
		canaryThenRollBack: {Stages: canary, FailurePolicy: v1alpha1.FailureRollback},
	}
	fleetLabels = [numFleets]map[string]string{labelsOf(0), labelsOf(1)}
)

func labelsOf(f fleetID) map[string]string {
	return map[string]string{v1alpha1.LabelFleet: f.String(), v1alpha1.LabelFleetNamespace: namespace}
}

func isProd(cluster *v1alpha1.SpokeCluster) bool { return cluster.Labels["env"] == "prod" }

// nextVersion counts a write, and returns a resource version or UID that is new.
func (a *hubAPI) nextVersion() string {
	a.versions++
	a.w.writes++
	return strconv.Itoa(a.versions)
}

// reason is that of a Placement's Ready condition, if it exists.
func (a *hubAPI) reason(p placementID) string {
	if a.placements[p] == nil {
		return ""
	}
	state, _ := condition.Read(a.placements[p].Status.Conditions, 0)
	return state.Reason
}

func (a *hubAPI) placementList() []*v1alpha1.Placement {
	list := make([]*v1alpha1.Placement, 0, numPlacements)
	for _, object := range a.placements {
		if object != nil {
			list = append(list, &object.Placement)
		}
	}
	return list
}

// updatePlacement changes a copy of a Placement, and stores that or, once nothing holds a deleted one, removes it.
func (a *hubAPI) updatePlacement(p placementID, change func(*placementObject)) {
	was, next := a.placements[p], new(*a.placements[p])
	change(next)
	a.placements[p] = next
	gone := next.DeletionTimestamp != nil && !next.finalizer
	if gone {
		a.placements[p] = nil
		a.w.logf("hub: Placement %s is gone", p)
	}
	if gone || next.Generation != was.Generation || next.fleet != was.fleet || !maps.Equal(next.Annotations, was.Annotations) {
		a.w.writes++
		next.stamp = commits.StampOf(next)
		a.w.hub.placements[p].wake()
		a.w.hub.fleets[was.fleet].wake()
		a.w.hub.fleets[next.fleet].wake()
	}
	if (gone || next.Generation != was.Generation) && len(was.Spec.DependsOn)+len(next.Spec.DependsOn) > 0 {
		for other, object := range a.placements {
			if object != nil && object.spec.dependsOn != nobody {
				a.w.hub.placements[other].wake()
			}
		}
	}
}

// applyPlacement is a Fleet's server-side apply.
func (a *hubAPI) applyPlacement(p placementID, f fleetID, spec placementSpec) {
	if a.placements[p] == nil {
		a.placements[p] = &placementObject{fleet: f}
		a.placements[p].ObjectMeta = metav1.ObjectMeta{Namespace: namespace, Name: p.String(), UID: types.UID(a.nextVersion())}
	}
	a.updatePlacement(p, func(object *placementObject) {
		if object.Generation == 0 || object.spec != spec {
			object.Generation++
		}
		object.fleet, object.spec, object.Spec = f, spec, spec.toAPI()
		object.Labels, object.Annotations = fleetLabels[f], withAnnotation(object.Annotations, commits.AnnotationFleetUID, f.String())
	})
}

func withAnnotation(annotations map[string]string, key, value string) map[string]string {
	changed := make(map[string]string, len(annotations)+1)
	maps.Copy(changed, annotations)
	changed[key] = value
	return changed
}

func (s placementSpec) toAPI() (spec v1alpha1.PlacementSpec) {
	spec.Template.Path, spec.EmptyPolicy, spec.Rollout = templatePath, v1alpha1.EmptyPrune, rollouts[s.strategy]
	spec.Rollout = s.checks.addTo(spec.Rollout)
	spec.Clusters.All = !s.prodOnly
	spec.PruneLimit = s.pruneLimit.toAPI()
	if s.prodOnly {
		spec.Clusters.Selector = prodClusters
	}
	if s.observe {
		spec.Mode = v1alpha1.ModeObserve
	}
	if s.orphan {
		spec.DeletionPolicy = v1alpha1.DeletionOrphan
	}
	if s.dependsOn != nobody {
		spec.DependsOn = []v1alpha1.LocalReference{{Name: s.dependsOn.String()}}
	}
	return spec
}

func (a *hubAPI) annotate(p placementID, key, value string) {
	a.updatePlacement(p, func(object *placementObject) { object.Annotations = withAnnotation(object.Annotations, key, value) })
}

func (a *hubAPI) deletePlacement(p placementID, droppedBy *commit) {
	a.updatePlacement(p, func(object *placementObject) {
		object.DeletionTimestamp, object.droppedBy = &metav1.Time{Time: a.w.now}, droppedBy
		object.Generation++
	})
}

// updateCluster changes a copy of a SpokeCluster, and stores that.
func (a *hubAPI) updateCluster(c clusterID, change func(*v1alpha1.SpokeCluster)) {
	was := a.clusters[c.String()]
	next := new(*was)
	change(next)
	next.ResourceVersion = a.nextVersion()
	a.clusters = maps.Clone(a.clusters)
	a.clusters[c.String()] = next
	for p := range placementID(numPlacements) {
		if a.placements[p] != nil || next.Generation != was.Generation && a.bundles[p][c] != nil {
			a.w.hub.placements[p].wake()
		}
	}
}

func (a *hubAPI) clusterSpec(c clusterID) clusterSpec {
	cluster := a.clusters[c.String()]
	return clusterSpec{prod: isProd(cluster), suspended: cluster.Spec.Suspend}
}

// applyCluster is the first Fleet's server-side apply.
func (a *hubAPI) applyCluster(c clusterID, spec clusterSpec) {
	a.updateCluster(c, func(cluster *v1alpha1.SpokeCluster) {
		cluster.Labels, cluster.Annotations = labelsOf(0), withAnnotation(nil, commits.AnnotationFleetUID, fleetID(0).String())
		cluster.Labels["name"], cluster.Spec.TimeZone = c.String(), timeZones[c]
		if spec.prod {
			cluster.Labels["env"] = "prod"
		}
		if cluster.Spec.Suspend != spec.suspended {
			cluster.Spec.Suspend = spec.suspended
			cluster.Generation++
		}
	})
	a.w.hub.fleets[0].wake()
}

func (a *hubAPI) setConnected(c clusterID, connected bool) {
	status := metav1.ConditionFalse
	if connected {
		status = metav1.ConditionTrue
	}
	a.updateCluster(c, func(cluster *v1alpha1.SpokeCluster) {
		cluster.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionConnected, Status: status, LastTransitionTime: metav1.NewTime(a.w.now)}}
	})
}

func (a *hubAPI) fleetState(f fleetID) condition.State {
	state, _ := condition.Read(a.fleets[f].Status.Conditions, 1)
	return state
}

func (a *hubAPI) setFleetState(f fleetID, state condition.State) {
	was := a.fleetState(f)
	if was == state {
		return
	}
	a.w.writes++
	a.fleets = slices.Clone(a.fleets)
	a.fleets[f].Status.Observed = observed(state, 1, a.w.now)
	if was.Phase != state.Phase {
		a.w.hub.wakeEveryKey()
	}
}

// observed is what condition.State.Write would leave, with the world's time instead of the real one.
func observed(state condition.State, generation int64, since time.Time) v1alpha1.Observed {
	ready := metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: state.Reason,
		ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(since),
	}
	var stalled []metav1.Condition
	switch state.Phase {
	case condition.Ready:
		ready.Status = metav1.ConditionTrue
	case condition.Unknown:
		ready.Status = metav1.ConditionUnknown
	case condition.Stalled:
		stalled = []metav1.Condition{{Type: v1alpha1.ConditionStalled, Status: metav1.ConditionTrue}}
	}
	return v1alpha1.Observed{ObservedGeneration: generation, Conditions: append([]metav1.Condition{ready}, stalled...)}
}

// setBundle stores a Bundle, or with nil deletes it.
func (a *hubAPI) setBundle(p placementID, c clusterID, next *bundleObject) {
	was := a.bundles[p][c]
	a.bundles[p][c] = next
	a.w.writes++
	a.w.hub.placements[p].wake()
	if was == nil || next == nil || was.envelope != next.envelope {
		a.w.spokes[c].session.wake()
		for _, b := range []*bundleObject{was, next} {
			if b != nil {
				a.w.hub.wakeNamed(rollout.DependenciesOf(&b.Bundle))
			}
		}
	}
}

func (a *hubAPI) withdrawalsDependingOn(placement string) (found []v1alpha1.Bundle, _ error) {
	for _, bundles := range a.bundles {
		for _, b := range bundles {
			if b != nil && slices.Contains(rollout.DependenciesOf(&b.Bundle), placement) {
				found = append(found, b.Bundle)
			}
		}
	}
	return found, nil
}

func openBundles(bundles [numClusters]*bundleObject) map[string]*pass.Bundle {
	opened := make(map[string]*pass.Bundle, numClusters)
	for _, b := range bundles {
		if b != nil {
			opened[b.Spec.Cluster] = &pass.Bundle{Bundle: &b.Bundle, Statement: &b.envelope.Statement}
		}
	}
	return opened
}
