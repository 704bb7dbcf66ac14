package screen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/ops/overview"
	"pennant.dev/pennant/internal/ops/steer"
	"pennant.dev/pennant/internal/ops/ui/live"
)

const (
	itemsPerPage    = 50
	setsPerPage     = 20
	releasesPerPage = 10
	maxSteering     = 10
)

// Placements is the list of them. Its parameters are q, namespace, state and page.
type Placements struct {
	Page[*live.Placement]
	// Tally counts those that match, whatever their state.
	Tally      overview.Tally
	Namespaces []string
}

// NewPlacements lists those that need attention first.
func NewPlacements(view *live.View, at Location) *Placements {
	list, query := &Placements{Namespaces: Namespaces(view)}, parseSearch(at.Get("q"))
	var found []*live.Placement
	for _, p := range view.Placements {
		if cmp.Or(at.Get("namespace"), p.Namespace) == p.Namespace && query.selects(p.Labels) && query.matches(p.ID(), p.Step.Reason, p.Step.Message) {
			if list.Tally[p.Category()]++; at.wants(p.Category()) {
				found = append(found, p)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b *live.Placement) int { return cmp.Compare(b.Category(), a.Category()) })
	list.Page = paginate(found, itemsPerPage, at, "page")
	return list
}

// Placement is the screen of one. Its parameters are q, page and releases.
type Placement struct {
	*live.Placement
	Waits []Wait
	// Steering is the first maxSteering of SteeringCount suspensions and holds.
	Steering      []overview.Steering
	SteeringCount int
	// Offers are what the user may ask for now.
	Offers []steer.Request
	// MayApprove is true if the user may approve and skip, and MaySteer if they may do the rest.
	MayApprove, MaySteer, MayListReleases bool
	Sets                                  Page[Set]
	Releases                              Page[*v1alpha1.Release]
}

// Wait is something that a change waits for.
type Wait struct {
	Text string
	// Until is when it ends, if that is known.
	Until time.Time
}

// Set is the clusters on which a Placement is in the same state, for the same cause and with the same commit.
type Set struct {
	// Delivery is that of the first.
	*live.Delivery
	Clusters []string
}

// NewPlacement works the screen out.
func NewPlacement(view *live.View, p *live.Placement, at Location) *Placement {
	query := parseSearch(at.Get("q"))
	labels := make(map[string]map[string]string, len(view.Clusters))
	for _, cluster := range view.Clusters {
		labels[cluster.Name] = cluster.Labels
	}
	sets := alike(p, func(d *live.Delivery) bool {
		return query.selects(labels[d.Cluster]) && query.matches(d.Cluster, d.State, d.Message)
	})
	steering := append(overview.PlacementSteering(p.Placement), overview.InheritedSteering(p.Placement)...)
	s := &Placement{
		Placement: p, Waits: waitsOf(p), Steering: steering[:min(len(steering), maxSteering)], SteeringCount: len(steering),
		MayApprove: view.May("create", live.Approvals, p.Namespace), MaySteer: view.May("patch", live.Placements, p.Namespace),
		MayListReleases: view.May("list", live.Releases, p.Namespace),
		Sets:            paginate(sets, setsPerPage, at, "page"), Releases: paginate(view.Releases(p), releasesPerPage, at, "releases"),
	}
	for _, offer := range steer.Offered(p.Placement) {
		allowed := s.MaySteer
		if offer.Type == v1alpha1.ActionSkip {
			allowed = s.MayApprove
		}
		if offer.Window {
			allowed = view.May("create", live.Approvals, steer.WindowNamespace(p.Placement))
		}
		if allowed && offer.Cluster == "" { // One cluster is steered from its own screen.
			s.Offers = append(s.Offers, offer)
		}
	}
	return s
}

// alike gathers the wanted deliveries into sets, those that need attention most first.
func alike(p *live.Placement, wanted func(*live.Delivery) bool) (sets []Set) {
	positions := map[[2]string]int{}
	for i := range p.Deliveries {
		d := &p.Deliveries[i]
		if !wanted(d) {
			continue
		}
		key := [2]string{d.Cause, d.Revision}
		if d.Category == overview.Failing {
			key[1] = ""
		}
		if _, known := positions[key]; !known {
			positions[key], sets = len(sets), append(sets, Set{Delivery: d})
		}
		sets[positions[key]].Clusters = append(sets[positions[key]].Clusters, d.Cluster)
	}
	slices.SortStableFunc(sets, func(a, b Set) int {
		return cmp.Or(cmp.Compare(b.Category, a.Category), len(b.Clusters)-len(a.Clusters))
	})
	return sets
}

// Message returns the Placement's, without the summary of its stages that pennant status adds.
func Message(p *live.Placement) string { return ownMessage(p, p.Step.Message) }

func ownMessage(p *live.Placement, message string) string {
	return strings.TrimSuffix(message, " ["+overview.Stages(p.Status.Rollout)+"]")
}

func waitsOf(p *live.Placement) (waits []Wait) {
	add := func(format string, args ...any) { waits = append(waits, Wait{Text: fmt.Sprintf(format, args...)}) }
	status := cmp.Or(p.Status.Rollout, &v1alpha1.RolloutStatus{})
	if p.Suspended() {
		add("Someone to resume it")
	}
	switch {
	case v1alpha1.ScopeOf(p, v1alpha1.AnnotationHold).All:
		add("A retry, as it is held")
	case status.Phase == v1alpha1.RolloutHalted:
		add("A commit with a fix, a retry or a rollback")
	case status.Phase == v1alpha1.RolloutRolledBack:
		add("A commit with a fix, or a retry")
	case status.Phase == v1alpha1.RolloutRollingBack:
		add("Its clusters to return to their earlier content")
	}
	if pending := p.Status.PendingApproval; pending != nil && pending.Gate == v1alpha1.GateRemoval {
		add("An approval of the withdrawal")
	} else if pending != nil && pending.Gate == v1alpha1.GatePrune {
		add("An approval of what the change deletes")
	} else if pending != nil && pending.Gate == v1alpha1.GateFailover {
		add("An approval of the failover")
	} else if pending != nil {
		add("An approval of stage %s", pending.Gate)
	}
	if window := p.Status.Window; window != nil {
		wait := Wait{Text: fmt.Sprintf("A window, on %s: %s", Count(window.Clusters, "cluster"), window.Message)}
		if window.OpensAt != nil {
			wait.Until = window.OpensAt.Time
		}
		waits = append(waits, wait)
	}
	for _, stage := range status.Stages {
		switch counts := stage.Clusters; {
		case stage.Phase == v1alpha1.StageProgressing && counts.Ready+counts.Unknown < counts.Selected:
			add("%s of stage %s to turn healthy", Count(counts.Selected-counts.Ready-counts.Unknown, "cluster"), stage.Name)
		case stage.Phase == v1alpha1.StageBlocked:
			add("A cluster of stage %s that can take the change, or a skip", stage.Name)
		case stage.Phase == v1alpha1.StageSoaking && stage.SoakEnds != nil:
			waits = append(waits, Wait{"Stage " + stage.Name + " to stay healthy until its soak ends", stage.SoakEnds.Time})
		}
	}
	checking := alike(p, func(d *live.Delivery) bool { return d.State == rollout.ReasonChecking })
	for _, set := range checking[:min(len(checking), 3)] {
		add("Checks, on %s: %s", Count(len(set.Clusters), "cluster"), set.Message)
	}
	old := alike(p, func(d *live.Delivery) bool {
		return d.State == rollout.ReasonMoving || d.State == rollout.ReasonNoReplacement
	})
	for _, set := range old[:min(len(old), 3)] {
		add("A replacement for %s: %s", Count(len(set.Clusters), "cluster"), set.Message)
	}
	dependencies := alike(p, func(d *live.Delivery) bool { return d.State == rollout.ReasonWaitingForDependency })
	for _, set := range dependencies[:min(len(dependencies), 3)] {
		add("A dependency, on %s: %s", Count(len(set.Clusters), "cluster"), set.Message)
	}
	return waits
}
