package sim

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"pennant.dev/pennant/api/v1alpha1"
	// The name history is taken.
	releases "pennant.dev/pennant/internal/delivery/history"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/delivery/prune"
	"pennant.dev/pennant/internal/protocol/bundle"
)

const (
	prunedUnapproved violation = "a change went over its pruneLimit without approval"
	heldNeedlessly   violation = "a change that deletes nothing was held by its pruneLimit"
)

type pruneLimit uint8

const (
	noPruneLimit pruneLimit = iota
	pruneNone
	pruneOne
)

func (l pruneLimit) allowed() int { return int(l - pruneNone) }

var pruneLimits = [...]*intstr.IntOrString{pruneNone: new(intstr.FromInt32(0)), pruneOne: new(intstr.FromInt32(1))}

func (l pruneLimit) toAPI() *intstr.IntOrString { return pruneLimits[l] }

var setPruneLimit = editPlacement(func(f *placementFiles, x operands) {
	f.pruneLimit = [...]pruneLimit{pruneNone, pruneNone, pruneOne, noPruneLimit}[x.choice%4]
})

// prunes stands in for the Releases, which outlive a crash, and notes what users were asked.
type prunes struct {
	// planned has every content that was ever planned, and accepted the ID of what each cluster was last seen to accept.
	planned  [numPlacements][]*pass.Rendered
	accepted [numPlacements][numClusters]string
	// asked has the content for which each digest was pending.
	asked map[string]content
}

// running implements pass.Running.
type running struct {
	r       *placementPass
	counter prune.Counter
}

// trackRunning follows the function of that name in controllers/hub/placement, and the recording of Releases.
func (r *placementPass) trackRunning() {
	known := &r.w.prunes
	for cluster, b := range r.in.Bundles {
		if run, accepted := releases.RunOf(b.Bundle, b.Statement, r.in.Now); accepted {
			if run.Ended() {
				run.Content = ""
			}
			known.accepted[r.id][clusterNamed(cluster)] = run.Content
		}
	}
	if r.in.PruneLimits().Set() {
		r.in.Running = &running{r: r}
	}
}

func (p *prunes) notePlan(id placementID, plan pass.Plan) {
	for _, rendered := range plan.Clusters {
		if !slices.Contains(p.planned[id], rendered) {
			p.planned[id] = append(p.planned[id], rendered)
		}
	}
}

func (s *running) Counter() *prune.Counter { return &s.counter }

func (s *running) Accepted(cluster string) (string, error) {
	return s.r.w.prunes.accepted[s.r.id][clusterNamed(cluster)], nil
}

func (s *running) Content(cluster, id string) (*pass.Rendered, error) {
	w := s.r.w
	if w.fault == runsWhatIsPlanned {
		planned, err := w.plans.plan(&s.r.in, &w.commitOf(s.r.in.Snapshot).tree)
		return planned.Clusters[cluster], err
	}
	for _, rendered := range w.prunes.planned[s.r.id] {
		if releases.ShortID(rendered.ContentID) == id && w.fault != runningContentLost {
			return rendered, nil
		}
	}
	return nil, errors.New("it was never planned")
}

// checkPruneGate allows the gate to ask only if some cluster has, or is about to have, an object that the change drops,
// or has a later statement than the hub, which then cannot know.
func (r *placementPass) checkPruneGate(decision pass.Decision) {
	if decision.Approval == nil || decision.Approval.Gate != v1alpha1.GatePrune {
		return
	}
	r.w.count(pruneHeld)
	folder := r.plannedFrom().folder(r.id)
	if r.w.prunes.asked == nil {
		r.w.prunes.asked = map[string]content{}
	}
	r.w.prunes.asked[decision.Approval.PlanDigest] = folder
	for _, b := range r.bundles {
		if b == nil {
			continue
		}
		if b.Status.Sequence > b.envelope.Sequence {
			return
		}
		for o := range b.envelope.content.objects().all() {
			if folder[o] == absent {
				return
			}
		}
	}
	r.w.fail(heldNeedlessly, "%s asks for %s", r.id, folder)
}

// checkPruneLimit allows new content to drop more objects than the limit only if other Placements have them at a commit
// in force, or a user has approved that very content.
func (r *placementPass) checkPruneLimit(c clusterID, signed *envelope, last *bundleObject) {
	if r.object == nil || r.object.spec.pruneLimit == noPruneLimit || last == nil ||
		signed.Action != bundle.Apply || signed.IsRollback() || signed.observes() || last.envelope.observes() {
		return
	}
	dropped, deleted := 0, 0
	for o := range last.envelope.content.objects().all() {
		if signed.content[o] == absent {
			dropped++
			if !r.othersHave(o) {
				deleted++
			}
		}
	}
	approves := func(a v1alpha1.Approval) bool {
		asked, found := r.w.prunes.asked[a.Spec.PlanDigest]
		return found && a.Spec.PlacementRef.Name == r.id.String() && asked == signed.content
	}
	switch allowed := r.object.spec.pruneLimit.allowed(); {
	case dropped <= allowed:
	case deleted <= allowed:
		r.w.count(moveNotHeld)
	case slices.ContainsFunc(r.api.approvals, approves):
		r.w.count(pruneApproved)
	default:
		r.w.fail(prunedUnapproved, "%s goes from %s to %s on %s", r.id, last.envelope.content, signed.content, c)
	}
}

func (r *placementPass) othersHave(o objectID) bool {
	for _, pinned := range r.in.Pinned {
		for other, files := range r.w.commitOf(pinned.Snapshot).placements {
			if placementID(other) != r.id && files.objects[o] {
				return true
			}
		}
	}
	return false
}
