package rollout

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// Decision lists clusters by what to do for them.
type Decision struct {
	// Deliver gets the current content, and Resign the same content in a new statement.
	Deliver, Resign []string
	// RollBack gets its last healthy content or, if Target names one, that of a Release.
	RollBack []string
	// Remove gets a withdrawal or, if the Placement has Orphan set, an orphaning statement.
	Remove []string
	// Release has lost its grant, and gets an orphaning statement. Amend gets its present statement with the
	// grant's identity, and with drift repair on or off. No gate or suspension delays either.
	Release, Amend []string
	// Recheck gets its present statement with the checks that its stage has now.
	Recheck []string
	// DeleteBundle has its Bundle deleted, which changes nothing on the cluster.
	DeleteBundle []string
	// Held would get a withdrawal, once Approval is given.
	Held []string
	// Suspended would get a withdrawal, were the cluster or the Placement not frozen or held.
	Suspended []string
	// Staying would get a withdrawal, were the clusters that scheduling has chosen Ready. It is sorted.
	Staying []string
	// OutsideWindow would get a withdrawal, were it connected and its DeliveryWindows open.
	OutsideWindow []string
	// Window is set if DeliveryWindows hold any change. It and ApprovedRemoval are to be recorded.
	Window          *v1alpha1.WindowWait
	ApprovedRemoval *v1alpha1.ApprovedRemoval
	// Approval is the gate that waits: the first of the removal's, a failover's, the Prune gate and a stage's.
	Approval *v1alpha1.PendingApproval

	// Rollout is to be recorded, and given to the next decision as Previous.
	Rollout *v1alpha1.RolloutStatus
	// Prune is to be recorded, and given to the next decision as Pruning.Previous.
	Prune *v1alpha1.PruneStatus
	// pruneHold is why no cluster gets new content, or nil.
	pruneHold *Problem
	// Requested is the rollback that this decision has taken up, if any.
	Requested *v1alpha1.RollbackTarget
	// WakeAt is when time alone changes the decision; zero if it cannot.
	WakeAt time.Time
	// waiting and failed say, by cluster, why it has to wait or counts as failed.
	waiting, failed map[string]Problem
	// whyStaying is the same for all of Staying. Its message lacks a subject.
	whyStaying Problem
	// shortOfTarget has the clusters whose Bundle has yet to get the content of their rollback's target.
	shortOfTarget map[string]shortfall
	// windowHolds are the clusters that Window counts, and openings has the time in each of their messages.
	windowHolds []windowHold
	openings    map[string]time.Time
	// changeDigest caches windowDigest.
	changeDigest string
}

// Decide returns the next steps. It withdraws only from an attached cluster, and only if that is no longer
// selected or the Placement is deleted on purpose. A missing object or a failure never causes a withdrawal.
func Decide(p Placement) Decision {
	p.Previous = asDecided(p.Previous)
	d := Decision{Rollout: p.Previous, Prune: p.Pruning.Previous}
	var leaving []Cluster
	selected := make([]Cluster, 0, len(p.Clusters))
	for _, c := range p.Clusters {
		if c.Selected && !p.Deleting {
			selected = append(selected, c)
			d.wakeForHealth(c.Issued, p.Now)
		}
		switch nextStep(p, c) {
		case resign:
			d.Resign = append(d.Resign, c.Name)
		case resignRemoval:
			d.Remove = append(d.Remove, c.Name)
		case release:
			d.Release = append(d.Release, c.Name)
		case deleteBundle:
			d.DeleteBundle = append(d.DeleteBundle, c.Name)
		case leaveLater:
			d.Suspended = append(d.Suspended, c.Name)
		case leave:
			leaving = append(leaving, c)
		}
	}
	if p.AtRest != nil {
		d.rest(p, selected)
	} else if !p.Frozen && !p.Deleting && !p.Gone {
		d.rollOut(p, selected)
	}
	d.rollBack(p, selected)
	leaving = d.move(p, selected, leaving)
	d.rollBackOldCopies(p)
	d.Resign = without(d.Resign, d.RollBack)
	d.Recheck = without(d.Recheck, slices.Concat(d.Resign, d.RollBack, d.Release))
	d.DeleteBundle = without(d.DeleteBundle, d.Deliver)

	into, approved := &d.Remove, false
	shrinksToNone := !p.Deleting && len(selected) == 0
	// Those that leave later count too, or suspending one would let the others through.
	if len(leaving) > 0 && !p.Orphan && (len(leaving)+len(d.Suspended)+len(d.Staying) > p.RemovalLimit || shrinksToNone) {
		gate := v1alpha1.PendingApproval{Gate: v1alpha1.GateRemoval, PlanDigest: removalDigest(p, leaving)}
		if approved = slices.Contains(p.Approved, gate) || d.removalStillApproved(p, len(leaving)+len(d.Suspended)); !approved {
			into, d.Approval = &d.Held, &gate
		}
	}
	if into == &d.Remove {
		leaving = d.removeInsideWindows(p, leaving, approved)
	}
	d.sumUpWindows(p)
	for _, c := range leaving {
		*into = append(*into, c.Name)
	}
	for _, c := range p.Clusters {
		if c.NeedsAmending && c.Joined {
			d.Amend = append(d.Amend, c.Name)
		}
	}
	// Any other new statement is amended too.
	d.Amend = without(d.Amend, slices.Concat(d.Deliver, d.Resign, d.Recheck, d.RollBack, d.Remove, d.DeleteBundle))
	return d
}

func without(names, others []string) []string {
	if len(names) == 0 {
		return names
	}
	drop := sets.New(others...)
	if names = slices.DeleteFunc(names, drop.Has); len(names) == 0 {
		return nil
	}
	return names
}

// step is what a cluster needs apart from new content.
type step int

const (
	keep step = iota
	resign
	leave
	leaveLater
	resignRemoval
	release
	deleteBundle
)

func nextStep(p Placement, c Cluster) step {
	wanted := c.Selected && !p.Deleting
	frozen := p.Frozen || c.Suspended || c.Held
	issued := c.Issued
	switch {
	case issued == nil:
		return keep
	case !c.Joined:
		return deleteBundle // the cluster has left the hub, and keeps what it runs
	case c.Revoked && issued.Action != bundle.Orphan && (!issued.removes() || !issued.ready()):
		return release
	case issued.removes() && issued.ready():
		return deleteBundle // the agent has finished the removal
	case issued.Action == bundle.Orphan && wanted && !issued.AgentAhead:
		return deleteBundle // selected again: cancel the orphaning, even if there is no content yet
	case !c.Attached && !issued.removes() && p.Deleting && !p.Frozen:
		return deleteBundle // a detached cluster keeps what it runs
	case !c.Attached:
		return keep
	case wanted && !frozen && c.Current() && !p.needsDelivery(c) && (issued.NeedsResign || issued.History.Rejected != ""):
		return resign
	case wanted, p.Gone && !issued.removes():
		return keep
	case !issued.removes() && frozen:
		return leaveLater
	case !issued.removes():
		return leave
	case !frozen && (issued.NeedsResign || (p.Orphan && issued.Action == bundle.Withdraw)):
		return resignRemoval
	}
	return keep
}

// removalDigest covers when each cluster got its content, so that an Approval
// cannot serve again once those clusters have had the Placement back.
func removalDigest(p Placement, leaving []Cluster) string {
	return digest(p.UID+fmt.Sprint(p.Deleting), leaving, func(c Cluster) string { return fmt.Sprint(c.Issued.Sequence) })
}

func digest(prefix string, clusters []Cluster, describe func(Cluster) string) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q\n", prefix)
	var line []byte
	for _, c := range clusters {
		line = append(append(append(append(line[:0], c.Name...), ' '), describe(c)...), '\n')
		sum.Write(line)
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}
