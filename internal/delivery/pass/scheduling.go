package pass

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// minFailoverAfter lets the other clusters of a wide outage be marked offline, before the first is taken for a lone one.
const minFailoverAfter = 30 * time.Second

// scheduling is what a pass works out for a Placement with spec.scheduling, before it is planned.
type scheduling struct {
	facts selection.Facts
	// held is the failover that has no Approval, if any.
	held *rollout.HeldFailover
	// wakeAt is when the next cluster will have been offline for failoverAfter.
	wakeAt time.Time
}

// mayRun is also true for a Bundle that cannot be read.
func (b *Bundle) mayRun() bool {
	return b.Statement.Action != bundle.Withdraw && b.Statement.Action != bundle.Orphan
}

// SchedulingFacts returns what scheduling reads besides the clusters. It works that out once, from Now, so that the plan and the decision agree on them.
func (in *Inputs) SchedulingFacts() selection.Facts {
	if in.Placement == nil || in.Placement.Spec.Scheduling == nil {
		return selection.Facts{}
	}
	if in.scheduling != nil {
		return in.scheduling.facts
	}
	in.scheduling = &scheduling{facts: selection.Facts{Lost: sets.New[string]()}}
	var running []string
	for name, b := range in.Bundles {
		if b.mayRun() && in.Clusters[name] != nil {
			running = append(running, name)
		}
	}
	slices.Sort(running)
	spec := in.Placement.Spec.Scheduling
	if spec.FailoverAfter != nil {
		in.findLost(running, max(spec.FailoverAfter.Duration, minFailoverAfter))
	}
	// With a place for every copy health decides nothing, and its changes should not cost a new plan.
	if len(running) > int(spec.Count) {
		in.scheduling.facts.Health = make(map[string]selection.CopyHealth, len(running))
		for _, name := range running {
			in.scheduling.facts.Health[name] = in.describeBundle(in.Bundles[name], false).CopyHealth(condition.Connected(in.Clusters[name]))
		}
	}
	return in.scheduling.facts
}

// findLost sorts the offline clusters into those to replace, those that need an Approval, and those that still have time.
func (in *Inputs) findLost(running []string, failoverAfter time.Duration) {
	s, earlier, suspended := in.scheduling, sets.New(in.Placement.Status.FailedOver...), scopesOf(in.Placement).suspended
	outages := sync.OnceValue(func() selection.Outages { return selection.OutagesOf(in.Clusters) })
	up := in.Started
	if in.Recovered.After(up) {
		up = in.Recovered
	}
	var held rollout.HeldFailover
	for _, name := range running {
		spoke := in.Clusters[name]
		since := selection.ConnectionSince(spoke)
		due := since.Add(failoverAfter)
		if since.Before(up) { // Time with no hub counts for nothing.
			due = up.Add(failoverAfter)
		}
		switch {
		case earlier.Has(name):
			s.facts.Lost.Insert(name)
		case condition.Connected(spoke), spoke.Spec.Drain, spoke.Suspended(), suspended.Has(name):
		case in.Now.Before(due):
			s.wakeAt = earliest(s.wakeAt, due)
		case !since.After(up.Add(in.StartupGrace)):
			held.Clusters, held.Why = append(held.Clusters, name), "the silence began before the hub's last start or outage, or just after"
		case outages().Many(since):
			held.Clusters, held.Why = append(held.Clusters, name), "many of the fleet's clusters were lost at once"
		default:
			s.facts.Lost.Insert(name)
		}
	}
	if len(held.Clusters) == 0 {
		return
	}
	held.Gate = v1alpha1.PendingApproval{Gate: v1alpha1.GateFailover, PlanDigest: in.failoverDigest(held.Clusters)}
	for approval := range in.ownApprovals {
		if !approval.Spec.Skip && gateOf(approval) == held.Gate {
			s.facts.Lost.Insert(held.Clusters...)
			return
		}
	}
	s.held = &held
}

// failoverDigest covers when each cluster went offline, so that an Approval serves for one outage.
func (in *Inputs) failoverDigest(clusters []string) string {
	sum := sha256.New()
	fmt.Fprintln(sum, v1alpha1.GateFailover, in.Placement.UID)
	for _, name := range clusters {
		fmt.Fprintln(sum, name, selection.ConnectionSince(in.Clusters[name]).Unix())
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}

// earliest takes zero for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// describeSchedule returns nil for a Placement without scheduling, or without a plan.
func (in *Inputs) describeSchedule() *rollout.Schedule {
	choice := in.plan.Choice
	if choice == nil {
		return nil
	}
	s := &rollout.Schedule{Copies: choice.Places, Surplus: choice.Surplus, Drained: sets.New[string](), Lost: in.SchedulingFacts().Lost}
	if in.Placement.Spec.Mode == v1alpha1.ModeObserve { // Its withdrawal stops nothing.
		s.Copies = 0
	}
	for name := range in.Bundles {
		if spoke := in.Clusters[name]; spoke != nil && spoke.Spec.Drain {
			s.Drained.Insert(name)
		}
	}
	// Nobody is asked for an Approval that would move nothing.
	if held := in.scheduling.held; held != nil && choice.Spare {
		chosen := slices.DeleteFunc(slices.Clone(held.Clusters), func(name string) bool { return !choice.Chosen.Has(name) })
		if len(chosen) > 0 {
			s.Failover = &rollout.HeldFailover{Gate: held.Gate, Clusters: chosen, Why: held.Why}
		}
	}
	return s
}

// nextFailover returns when time alone may fail a cluster over, or zero.
func (in *Inputs) nextFailover() time.Time {
	if in.scheduling == nil {
		return time.Time{}
	}
	return in.scheduling.wakeAt
}

// failedOver returns status.failedOver. written is as for Status.
func (p *Pass) failedOver(written map[string]*bundle.Statement) (names []string) {
	if p.view.Frozen {
		return p.Placement.Status.FailedOver
	}
	if p.view.Schedule == nil {
		return nil
	}
	for _, name := range sets.List(p.view.Schedule.Lost) {
		statement, changed := written[name]
		if left := changed && (statement == nil || statement.Action != bundle.Apply); !left && !p.plan.Choice.Chosen.Has(name) {
			names = append(names, name)
		}
	}
	return names
}
