package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pennant.dev/pennant/api/v1alpha1"
)

// progress is the part of a decision that moves the rollout on: which selected clusters get new content.
type progress struct {
	Placement
	*Decision
	selected []Cluster
	status   *v1alpha1.RolloutStatus
}

const causeRequested = "a rollback was requested"

func (d *Decision) rollOut(p Placement, selected []Cluster) {
	d.waiting, d.failed = map[string]Problem{}, map[string]Problem{}
	r := progress{Placement: p, Decision: d, selected: selected}
	r.status = r.resume()
	d.Rollout = r.status
	r.dropEndedTargets()
	r.resumeRollback()
	r.takeRollbackRequest()
	r.holdTargets()
	if p.Strategy == nil { // This may end a halt, so it comes before the gates, which pass over a stopped rollout.
		r.status.Stages = nil
		fire(r.status, stagesRemoved, "")
	}
	r.checkPruning()
	if p.Strategy == nil {
		r.allAtOnce()
	} else {
		r.countFailures()
		r.byStage()
	}
	r.showPruneHold()
	r.status.Settled = r.settled()
	r.sampleStoppedContent()
}

func (r progress) settled() bool {
	return len(r.Recheck) == 0 && !slices.ContainsFunc(r.selected, func(c Cluster) bool { return c.active() && (r.due(c) || r.changing(c)) })
}

// due reports whether the cluster is to be delivered to, once it is allowed.
func (r progress) due(c Cluster) bool { return r.needsDelivery(c) && !r.rejected(c, r.status) }

// updated reports whether this rollout gave the cluster its content.
func (r progress) updated(c Cluster) bool {
	return c.Issued.applies() && c.Issued.History.Rollout == r.status.ID
}

// resume returns the stored rollout if the plan is unchanged, and otherwise the one that replaces it.
func (r progress) resume() *v1alpha1.RolloutStatus {
	plan := digest(r.UID+" "+r.Attempt, r.selected, func(c Cluster) string {
		if r.Strategy == nil {
			return c.ContentID
		}
		return c.ContentID + " " + r.Strategy.Stages[c.Stage].Name
	})
	next := cmp.Or(r.Previous.DeepCopy(), &v1alpha1.RolloutStatus{})
	if next.PlanDigest != plan || next.SkipDigest == "" {
		next.SkipDigest = digest(next.SkipDigest+plan, nil, nil)
	}
	if next.PlanDigest == plan {
		return next
	}
	// An ID depends only on what is recorded, so a hub that dies before recording it finds it again.
	id := strings.TrimPrefix(digest(next.ID+plan, nil, nil), "sha256:")[:16]
	was := next.Phase
	stillStopped := isStopped(next) && next.Attempt == r.Attempt && !r.stoppedContentChanged(next.Stopped)
	next.PlanDigest, next.Attempt, next.Stages = plan, r.Attempt, nil
	if stillStopped {
		return next
	}
	fire(next, planChanged, "")
	// Without stages, a cluster that only joins starts no new rollout, so `pennant rollback` still undoes the last real change.
	changes := slices.ContainsFunc(r.selected, func(c Cluster) bool {
		return (r.needsDelivery(c) && (c.Issued.applies() || r.Strategy != nil)) || (c.Issued.applies() && c.Issued.History.Rollout == id)
	})
	switch unfinished := was == v1alpha1.RolloutHalted || (was == v1alpha1.RolloutProgressing && !next.Settled); {
	case unfinished && (r.Strategy != nil || r.partlyDelivered(next.ID)): // It keeps the ID, so that a rollback covers the clusters updated so far.
	case changes || was == "":
		next.ID = id
	case was != v1alpha1.RolloutProgressing:
		fire(next, finished, "")
	}
	return next
}

func (r progress) stopped() bool { return isStopped(r.status) }

func (r progress) allAtOnce() {
	for _, c := range r.selected {
		if r.due(c) && c.Joined && !c.Suspended && !c.Held && !r.stopped() && !r.outsideWindow(c) {
			r.deliver(c)
		}
		r.recheck(c)
	}
	unready := slices.ContainsFunc(r.selected, func(c Cluster) bool { return c.active() && !c.Ready() })
	if !unready && len(r.Deliver) == 0 {
		r.finish()
	}
}

// finish completes the rollout, unless a hold keeps it from every cluster that it is for.
func (r progress) finish() {
	if r.pruneHold == nil && (!r.Placement.Held || !slices.ContainsFunc(r.selected, r.needsDelivery)) {
		fire(r.status, finished, "")
	}
}

// deliver reports whether the Prune gate and the cluster's dependencies let it go ahead.
func (r progress) deliver(c Cluster) bool {
	if r.pruneHold != nil {
		return false
	}
	if c.Dependency != nil {
		r.waiting[c.Name] = *c.Dependency
		return false
	}
	r.Deliver = append(r.Deliver, c.Name)
	return true
}

func (r progress) wait(c Cluster, reason, format string, args ...any) {
	r.waiting[c.Name] = Problem{reason, fmt.Sprintf(format, args...)}
}
