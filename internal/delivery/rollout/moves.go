package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/condition"
)

// When a scheduled Placement moves, the cluster that it leaves is no longer selected, but keeps its Bundle until the
// chosen clusters can do without it. Like a held withdrawal, this old copy gets no new content, and is in no stage or count.

// Reasons of a scheduled Placement's clusters.
const (
	// ReasonMoving is that of an old copy that waits for a chosen cluster to be Ready.
	ReasonMoving = "Moving"
	// ReasonNoReplacement is that of an old copy for which no other cluster can be chosen.
	ReasonNoReplacement = "NoReplacement"
	// ReasonAwaitingFailover is that of an offline cluster that is replaced once that is approved.
	ReasonAwaitingFailover = "AwaitingFailover"
)

// Schedule is what the decision reads of a Placement with spec.scheduling.
type Schedule struct {
	// Copies is how many old copies stay while no chosen cluster is Ready. One fewer stays for each that is.
	Copies int
	// Surplus are the clusters that are not chosen only because there are too many.
	Surplus sets.Set[string]
	// Drained and Lost have Bundles, and are to be replaced. Those that are selected have nowhere to go.
	Drained, Lost sets.Set[string]
	// Failover is nil unless one waits for approval.
	Failover *HeldFailover
}

// HeldFailover is the replacement of offline clusters, which the hub does not dare by itself.
type HeldFailover struct {
	Gate v1alpha1.PendingApproval
	// Clusters are sorted.
	Clusters []string
	// Why completes "needs approval, as".
	Why string
}

// CopyHealth ranks what a cluster runs. i may be nil.
func (i *Issued) CopyHealth(connected bool) selection.CopyHealth {
	switch {
	case !connected || !i.applies() || !i.ready():
		return selection.CopyDown
	case i.failedChecks():
		return selection.CopyFailing
	case !i.good():
		return selection.CopyStarting
	}
	return selection.CopyHealthy
}

// move fills in Staying, asks for the approval of a failover, and returns those of leaving that may go.
func (d *Decision) move(p Placement, selected, leaving []Cluster) []Cluster {
	s := p.Schedule
	if s == nil || p.Frozen || p.Deleting {
		return leaving
	}
	if s.Failover != nil {
		d.Approval = &s.Failover.Gate
	}
	// Orphaning stops nothing. A selection that shrinks to none is no move, and has a gate of its own.
	if p.Orphan || len(selected) == 0 || len(leaving) == 0 {
		return leaving
	}
	var unready []string
	for _, c := range selected {
		if !d.canTakeOver(p, c) {
			unready = append(unready, c.Name)
		}
	}
	// Scheduling keeps the healthiest, so a surplus copy whose health is known is no better than any that is chosen.
	old := slices.DeleteFunc(slices.Clone(leaving), func(c Cluster) bool {
		return s.Surplus.Has(c.Name) && c.Connected && c.Issued.applies() && c.Issued.Report != nil
	})
	slices.SortStableFunc(old, func(a, b Cluster) int {
		return cmp.Compare(b.Issued.CopyHealth(b.Connected), a.Issued.CopyHealth(a.Connected))
	})
	short := max(s.Copies-(len(selected)-len(unready)), 0)
	staying := sets.New[string]()
	for _, c := range old[:min(short, len(old))] {
		staying.Insert(c.Name)
	}
	d.Staying = sets.List(staying)
	d.whyStaying = Problem{ReasonMoving, "keeps running until the Placement is Ready on " + text.Sample(unready, namesInMessage)}
	if len(selected) < s.Copies {
		d.whyStaying = Problem{ReasonNoReplacement, "keeps running, as no other cluster can take its place: connect or select one, or lower spec.scheduling.count"}
	}
	return slices.DeleteFunc(leaving, func(c Cluster) bool { return staying.Has(c.Name) })
}

// canTakeOver reports whether a chosen cluster lets an old copy go. As for a stage, it must have been healthy for
// minHealthyTime without a break, up to now, and since the hub has been hearing from it.
func (d *Decision) canTakeOver(p Placement, c Cluster) bool {
	if !c.Connected || !c.Ready() || slices.Contains(d.RollBack, c.Name) {
		return false
	}
	at := Stage{}.passesAt(c)
	if p.Now.Before(at) {
		d.wakeAt(at)
		return false
	}
	return true
}

func (d Decision) stays(cluster string) bool {
	_, found := slices.BinarySearch(d.Staying, cluster)
	return found
}

// isOldCopy reports whether a cluster that is not chosen goes on running, for its replacement, a hold or a suspension.
func (d Decision) isOldCopy(p Placement, cluster string) bool {
	_, suspended := slices.BinarySearch(d.Suspended, cluster)
	return p.Schedule != nil && suspended || d.stays(cluster)
}

// rollBackOldCopies has them follow a rollback of the whole Placement, as they may be all that serves.
func (d *Decision) rollBackOldCopies(p Placement) {
	if p.Schedule != nil {
		d.rollBack(p, slices.DeleteFunc(slices.Clone(p.Clusters), func(c Cluster) bool { return !d.isOldCopy(p, c.Name) }))
	}
}

// lostUnproven reports whether a stage's cluster was failed over before it had proven this rollout's change. The change
// may be what took it down, so the stage must not pass for being empty.
func (r progress) lostUnproven(stage Stage) (found bool) {
	if r.Schedule == nil {
		return false
	}
	for _, c := range r.Clusters {
		lost := r.Schedule.Lost.Has(c.Name) && r.Strategy.Stages[c.Stage].Name == stage.Name && r.updated(c)
		if !lost || c.Issued.proven() && c.Issued.HealthyFor >= stage.Soak {
			continue
		}
		found = true
		if c.Issued.ready() && r.Now.Before(stage.passesAt(c)) {
			r.wakeAt(stage.passesAt(c))
		}
	}
	return found
}

func judgeStaying(p Placement, d Decision, c Cluster) verdict {
	cause := "It is no longer chosen"
	switch {
	case p.Schedule.Lost.Has(c.Name):
		cause = "It is failed over"
	case p.Schedule.Drained.Has(c.Name):
		cause = "It is drained"
	}
	return verdict{c.Name, moving, Problem{d.whyStaying.Reason, cause + ", and " + d.whyStaying.Message}}
}

// movingState is that of a Placement whose most urgent verdict is on an old copy.
func movingState(worst verdict, tally string) condition.State {
	phase := condition.Reconciling
	if worst.Reason == ReasonNoReplacement {
		phase = condition.Stalled
	}
	return phase.Because(worst.Reason, "%s: %s (%s)", worst.cluster, worst.Message, tally)
}

// awaitsFailover takes nil for a Placement without scheduling.
func (s *Schedule) awaitsFailover(cluster string) bool {
	if s == nil || s.Failover == nil {
		return false
	}
	_, found := slices.BinarySearch(s.Failover.Clusters, cluster)
	return found
}

func (f *HeldFailover) state(tally string) condition.State {
	return condition.Stalled.Because(ReasonAwaitingApproval, "Failing over from %s (%s) needs approval, as %s: run pennant approve, or restore the connection (%s)",
		text.Count(len(f.Clusters), "cluster"), text.Sample(f.Clusters, namesInMessage), f.Why, tally)
}

// describeStuck returns what the Placement's message adds about the clusters that stay chosen for want of others.
func describeStuck(p Placement) string {
	if p.Schedule == nil {
		return ""
	}
	var stuck []string
	for _, c := range p.Clusters {
		if c.Selected && (p.Schedule.Drained.Has(c.Name) || p.Schedule.Lost.Has(c.Name) && !c.Connected) {
			stuck = append(stuck, c.Name)
		}
	}
	if len(stuck) == 0 {
		return ""
	}
	return fmt.Sprintf("; it cannot leave %s, as no other cluster can take it", text.Sample(stuck, namesInMessage))
}
