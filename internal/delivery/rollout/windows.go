package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/delivery/window"
	"pennant.dev/pennant/internal/kube/condition"
)

// Reasons of a cluster, and of its Placement, while DeliveryWindows hold its change.
const (
	ReasonWaitingForWindow = "WaitingForWindow"
	// ReasonInvalidWindow means that a window, or the cluster's time zone, cannot be used.
	ReasonInvalidWindow = "InvalidWindow"
)

// maxWindowMessages leaves some of the verdicts' maxMessages for other reasons.
const maxWindowMessages = 40

// Windows are the DeliveryWindows over a Placement. They are asked only about a cluster that is to get new content, a
// Release that it never ran, or a withdrawal, so nothing else can wait for them.
type Windows struct {
	// On returns a cluster's state. With onlyFleet, a tenant's own windows are left out.
	On func(cluster string, onlyFleet bool) window.State
	// Skipped and SkippedByFleet are the digests that Approvals of the gate Window name, in a tenant's namespace and in
	// fleet. The former override only the tenant's own windows.
	Skipped, SkippedByFleet []string
}

// windowHold is a connected cluster that waits for its windows.
type windowHold struct {
	cluster string
	*window.Closure
}

// WindowDigest identifies a change, for an Approval of the gate Window. A deletion is a change of its own, and so is a
// rollback to a Release, which may bring a cluster content that it never ran.
func WindowDigest(uid string, deleting bool, rollout *v1alpha1.RolloutStatus) string {
	rollout = cmp.Or(rollout, &v1alpha1.RolloutStatus{})
	change := fmt.Appendln(nil, v1alpha1.GateWindow, uid, deleting, rollout.SkipDigest)
	for _, target := range rollout.Rollbacks {
		if target.Release != 0 {
			change = fmt.Appendln(change, target.Release, target.Cluster)
		}
	}
	return digest(string(change), nil, nil)
}

func (d *Decision) windowDigest(p Placement) string {
	if d.changeDigest == "" {
		d.changeDigest = WindowDigest(p.UID, p.Deleting, d.Rollout)
	}
	return d.changeDigest
}

// windowOn returns the state of a cluster that is to change.
func (d *Decision) windowOn(p Placement, c Cluster) window.State {
	if p.Windows == nil || slices.Contains(p.Windows.SkippedByFleet, d.windowDigest(p)) {
		return window.State{}
	}
	return p.Windows.On(c.Name, slices.Contains(p.Windows.Skipped, d.windowDigest(p)))
}

// windowAdmits reports whether a cluster may change now, and notes it if it waits. One that a window binds must be
// connected, or it would get the change whenever it returns.
func (d *Decision) windowAdmits(p Placement, c Cluster) bool {
	state := d.windowOn(p, c)
	switch {
	case state.Bound && !c.Connected:
		if !state.Expiry.IsZero() {
			d.wakeAt(state.Expiry)
		}
		return false
	case state.Closure == nil:
		return true
	}
	d.windowHolds = append(d.windowHolds, windowHold{c.Name, state.Closure})
	if !state.Recheck.IsZero() {
		d.wakeAt(state.Recheck)
	}
	return false
}

// outsideWindow reports whether a cluster that is due waits for its windows. Content that it has already is no change.
// One that waits for a dependency or the Prune gate is left to that, as an opening would not let it go ahead.
func (r progress) outsideWindow(c Cluster) bool {
	if r.Windows == nil || c.Current() || c.Dependency != nil || r.Approval != nil && r.Approval.Gate == v1alpha1.GatePrune {
		return false
	}
	return !r.windowAdmits(r.Placement, c)
}

// neverRan reports whether a rollback's target is new content for a cluster.
func (p Placement) neverRan(c Cluster, target v1alpha1.RollbackTarget) bool {
	return target.Release != 0 && !p.Releases.Ran(target.Release, c.Name)
}

// returnInsideWindows is for a cluster whose target could be signed. It returns the reason RollingBack unless that has to wait.
func (d *Decision) returnInsideWindows(p Placement, c Cluster, target v1alpha1.RollbackTarget) *Problem {
	if p.Windows == nil || !p.neverRan(c, target) || d.windowAdmits(p, c) {
		return &rollingBack
	}
	why := "it is connected, and its DeliveryWindows are open"
	if c.Connected {
		why = "its windows open, or you run pennant skip --window: " + d.windowOn(p, c).Message
	}
	return &Problem{ReasonRollbackIncomplete, fmt.Sprintf("It never ran Release %d, so it gets that only once %s", target.Release, why)}
}

// insideWindows returns those of the clusters that are not outsideWindow.
func (r progress) insideWindows(due []Cluster) []Cluster {
	if r.Windows == nil {
		return due
	}
	return slices.DeleteFunc(due, r.outsideWindow)
}

// waitsForWindow returns a test of whether a cluster that is due waits for a window: its own, or one in an earlier stage.
func (r progress) waitsForWindow() func(Cluster) bool {
	if r.Windows == nil {
		return func(Cluster) bool { return false }
	}
	closed := func(c Cluster) bool { return !c.Current() && r.windowOn(r.Placement, c).Closure != nil }
	first := len(r.Strategy.Stages)
	for _, c := range r.selected {
		if c.Stage < first && c.active() && r.due(c) && !r.passed(c.Stage) && closed(c) {
			first = c.Stage
		}
	}
	return func(c Cluster) bool { return c.Stage > first || closed(c) }
}

// partlyDelivered reports whether windows have let a rollout reach some clusters, which are to keep that content. Such a
// rollout takes time even without stages.
func (r progress) partlyDelivered(id string) bool {
	return r.Windows != nil && slices.ContainsFunc(r.selected, func(c Cluster) bool { return c.Current() && c.Issued.History.Rollout == id })
}

// removalStillApproved reports whether these withdrawals are what remains of those that an Approval let through.
func (d *Decision) removalStillApproved(p Placement, clusters int) bool {
	was := p.ApprovedRemoval
	return was != nil && was.PlanDigest == d.windowDigest(p) && clusters <= int(was.Clusters)
}

// removeInsideWindows returns the leaving clusters that may be withdrawn from now, and puts the others in OutsideWindow.
// An orphaning changes nothing that runs, and so does not wait.
func (d *Decision) removeInsideWindows(p Placement, leaving []Cluster, approved bool) []Cluster {
	if p.Windows == nil || p.Orphan {
		return leaving
	}
	admitted := make([]Cluster, 0, len(leaving))
	for _, c := range leaving {
		if d.windowAdmits(p, c) {
			admitted = append(admitted, c)
		} else {
			d.OutsideWindow = append(d.OutsideWindow, c.Name)
		}
	}
	// An Approval names the exact clusters, which become fewer with each window.
	if approved && len(d.OutsideWindow) > 0 {
		d.ApprovedRemoval = &v1alpha1.ApprovedRemoval{PlanDigest: d.windowDigest(p), Clusters: int32(len(leaving))}
	}
	return admitted
}

func (h windowHold) problem() Problem {
	if h.Err != nil {
		return Problem{ReasonInvalidWindow, h.Message}
	}
	return Problem{ReasonWaitingForWindow, h.Message}
}

func (p Problem) isWindow() bool {
	return p.Reason == ReasonWaitingForWindow || p.Reason == ReasonInvalidWindow
}

// rank puts first what needs correcting, and last what has no opening.
func (h windowHold) rank() int {
	switch {
	case h.Err != nil:
		return 0
	case !h.Opens.IsZero():
		return 1
	}
	return 2
}

// sumUpWindows fills in Window, and says why each cluster waits. Beyond maxWindowMessages, those that open last share one.
func (d *Decision) sumUpWindows(p Placement) {
	if len(d.windowHolds) == 0 {
		return
	}
	slices.SortStableFunc(d.windowHolds, func(a, b windowHold) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), a.Opens.Compare(b.Opens), cmp.Compare(a.Message, b.Message))
	})
	d.Window = &v1alpha1.WindowWait{Clusters: int32(len(d.windowHolds)), Message: text.Line(d.windowHolds[0].Message, maxProblemBytes), PlanDigest: d.windowDigest(p)}
	if d.waiting == nil {
		d.waiting = map[string]Problem{}
	}
	d.openings = map[string]time.Time{}
	for _, hold := range d.windowHolds {
		problem := hold.problem()
		if _, known := d.openings[problem.Message]; known || len(d.openings) < maxWindowMessages {
			d.openings[problem.Message] = hold.Opens
		} else {
			problem.Message = "DeliveryWindows hold changes, and there are too many different ones to say until when for this cluster"
		}
		d.waiting[hold.cluster] = problem
		if d.Window.OpensAt == nil {
			d.Window.OpensAt = timeOrNil(hold.Opens)
		}
		for _, namespace := range hold.Namespaces {
			if !slices.Contains(d.Window.Namespaces, namespace) {
				d.Window.Namespaces = append(d.Window.Namespaces, namespace)
			}
		}
	}
	slices.Sort(d.Window.Namespaces)
}

func timeOrNil(at time.Time) *metav1.Time {
	if at.IsZero() {
		return nil
	}
	return new(metav1.NewTime(at).Rfc3339Copy())
}

// judgeOutsideWindow is for a cluster whose withdrawal waits.
func judgeOutsideWindow(d Decision, c Cluster) Problem {
	if !c.Connected {
		return Problem{ReasonWithdrawing, "The Placement leaves this cluster when its agent is connected, and its DeliveryWindows are open"}
	}
	return d.waiting[c.Name]
}

// judgeWaitingForWindow is for a cluster whose new content waits. That may take days, so it also tells what is wrong with
// the present content, which no rollout watches any more.
func judgeWaitingForWindow(p Placement, c Cluster, wait Problem) verdict {
	switch i := c.Issued; {
	case i.failedChecks():
		return verdict{c.Name, failed, i.Unproven.Problem}
	case i.applies() && i.Report != nil && i.Report.Unhealthy:
		wait.Message += runsMeanwhile(c, p.Now)
	}
	return verdict{c.Name, queued, wait}
}

// unreplaced returns the clusters that are failed over, while some chosen cluster has nothing yet.
func unreplaced(p Placement, d Decision) []string {
	if len(d.Staying) == 0 || !slices.ContainsFunc(p.Clusters, func(c Cluster) bool { return c.Selected && !c.Issued.applies() }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(d.Staying), func(name string) bool { return !p.Schedule.Lost.Has(name) })
}

// windowState is that of a Placement with a Window. A failover that waits stalls it, as the workload may be down.
func windowState(p Placement, d Decision, aside string) condition.State {
	first, phase := d.windowHolds[0], condition.Reconciling
	if first.Err != nil {
		phase = condition.Stalled
	}
	where := first.cluster
	if others := len(d.windowHolds) - 1; others > 0 {
		where += fmt.Sprintf(", the first of %d that wait", others+1)
	}
	if lost := unreplaced(p, d); len(lost) > 0 {
		phase, where = condition.Stalled, fmt.Sprintf("Failing over from %s waits, unless you run pennant skip --window. %s", text.Sample(lost, namesInMessage), where)
	}
	return phase.Because(first.problem().Reason, "%s: %s (%s)", where, first.Message, aside)
}

// WouldSkipWindow returns the clusters that wait for the change, up to the next approval, or for a Release that they never ran.
func (p Placement) WouldSkipWindow() (clusters []string) {
	r := p.undecided()
	for _, c := range r.selected {
		if target, targeted := r.Target(c.Name); targeted && approach(p, c, target) == &rollingBack && p.neverRan(c, target) {
			clusters = append(clusters, c.Name)
		}
	}
	waits := func(c Cluster) bool { return r.free(c) && !c.Current() && !r.stopped() }
	if p.Strategy != nil {
		return append(clusters, r.untilNextGate(0, waits)...)
	}
	for _, c := range r.selected {
		if waits(c) {
			clusters = append(clusters, c.Name)
		}
	}
	return clusters
}
