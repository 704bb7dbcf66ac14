package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/kube/condition"
)

const (
	maxProblems     = 10
	maxProblemBytes = 2048
	namesInMessage  = 5
)

// Reasons of a Placement's Ready condition, beside those that its Bundles report.
const (
	ReasonAwaitingApproval     = "AwaitingApproval"
	ReasonDegraded             = "Degraded"
	ReasonDetached             = "Detached"
	ReasonEmptyTemplate        = "EmptyTemplate"
	ReasonHeld                 = "Held"
	ReasonHalted               = "Halted"
	ReasonNoClusters           = "NoClustersSelected"
	ReasonNotJoined            = "NotJoined"
	ReasonRenderFailed         = "RenderFailed"
	ReasonRolledBack           = "RolledBack"
	ReasonTimedOut             = "TimedOut"
	ReasonWaitingForDependency = "WaitingForDependency"
	ReasonWaitingForStage      = "WaitingForStage"
	ReasonWithdrawing          = "Withdrawing"
)

// Summary is a Placement's status.
type Summary struct {
	State    condition.State
	Counts   v1alpha1.ClusterCounts
	Problems []v1alpha1.ClusterProblem
	Verdicts []v1alpha1.Verdict
	Rollout  *v1alpha1.RolloutStatus
	// Drift is empty unless some cluster reports it.
	Drift string
}

// Summarize sums a Placement up once its Decision has been carried out.
func Summarize(p Placement, d Decision) Summary {
	s := Summary{Rollout: d.Rollout.DeepCopy()}
	byStage := map[string]*v1alpha1.ClusterCounts{}
	if s.Rollout != nil && p.Strategy != nil {
		for i := range s.Rollout.Stages {
			stage := &s.Rollout.Stages[i]
			stage.Clusters, byStage[stage.Name] = v1alpha1.ClusterCounts{}, &stage.Clusters
		}
	}
	p.countResting(&s.Counts, byStage)
	verdicts := make([]verdict, 0, len(p.Clusters))
	var keeping, degraded []string
	for _, c := range p.Clusters {
		if c.Selected && !p.Deleting {
			v := judge(p, d, c)
			isDegraded := c.degraded(p.Now)
			if isDegraded {
				degraded = append(degraded, c.Name)
			}
			count(&s.Counts, c, v.standing, isDegraded)
			if len(byStage) > 0 && byStage[p.Strategy.Stages[c.Stage].Name] != nil {
				count(byStage[p.Strategy.Stages[c.Stage].Name], c, v.standing, isDegraded)
			}
			verdicts = append(verdicts, v)
			if c.Issued.ready() && c.Issued.Report.Keeps {
				keeping = append(keeping, c.Name)
			}
		} else if c.Issued.removes() && c.Attached && c.Connected {
			verdicts = append(verdicts, judgeRemoval(c))
		} else if d.stays(c.Name) {
			verdicts = append(verdicts, judgeStaying(p, d, c))
		}
	}
	slices.SortStableFunc(verdicts, func(a, b verdict) int { return cmp.Compare(a.standing, b.standing) })
	for _, v := range verdicts[:min(len(verdicts), maxProblems)] {
		if v.standing != ready {
			s.Problems = append(s.Problems, v1alpha1.ClusterProblem{Cluster: v.cluster, Reason: v.Reason, Message: text.Line(v.Message, maxProblemBytes)})
		}
	}
	s.Verdicts, s.Drift = publish(p, d, verdicts), describeDrift(p)
	s.State = overall(p, d, s.Counts, verdicts)
	if s.Rollout != nil && s.Rollout.Phase == v1alpha1.RolloutRolledBack {
		if _, done := rollbackState(p, d); !done {
			s.Rollout.Phase = v1alpha1.RolloutRollingBack
		}
	}
	s.State.Message += describeStuck(p)
	if len(degraded) > 0 {
		s.State.Message += "; degraded: " + text.Sample(degraded, namesInMessage)
	}
	if len(keeping) > 0 {
		s.State.Message += "; dropped objects are kept for others on: " + text.Sample(keeping, namesInMessage)
	}
	return s
}

// Degraded returns each selected cluster that is Degraded, with the cause.
func Degraded(p Placement) (problems []v1alpha1.ClusterProblem) {
	for _, c := range p.Clusters {
		if c.Selected && c.degraded(p.Now) {
			problems = append(problems, v1alpha1.ClusterProblem{Cluster: c.Name, Reason: ReasonDegraded, Message: c.Issued.Report.Message})
		}
	}
	return problems
}

func count(counts *v1alpha1.ClusterCounts, c Cluster, standing standing, degraded bool) {
	counts.Selected++
	if degraded {
		counts.Degraded++
	}
	if c.drifted() {
		counts.Drifted++
	}
	if c.accepted() {
		counts.Updated++
	}
	switch standing {
	case ready:
		counts.Ready++
	case unrendered, failed:
		counts.Failed++
	case unknown, unreadable:
		counts.Unknown++
	case rollbackPending:
		if !c.Connected {
			counts.Unknown++
		}
	}
}

func tally(counts v1alpha1.ClusterCounts, verdicts []verdict) string {
	said := fmt.Sprintf("Ready on %d of %s", counts.Ready, text.Count(counts.Selected, "cluster"))
	for _, aside := range []struct {
		standing standing
		label    string
	}{{unknown, "offline"}, {suspended, "suspended"}, {held, "held"}} {
		var names []string
		for _, v := range verdicts {
			if v.standing == aside.standing {
				names = append(names, v.cluster)
			}
		}
		if len(names) > 0 {
			said += fmt.Sprintf("; %s: %s", aside.label, text.Sample(names, namesInMessage))
		}
	}
	return said
}

func overall(p Placement, d Decision, counts v1alpha1.ClusterCounts, verdicts []verdict) condition.State {
	tally := tally(counts, verdicts)
	rollout, worst := cmp.Or(d.Rollout, &v1alpha1.RolloutStatus{}), verdict{standing: ready}
	if len(verdicts) > 0 {
		worst = verdicts[0]
	}
	// Such a cluster's own verdict is the failure, which does not say that it waits for a retry.
	failsAtEarlierContent := func(c Cluster) bool { return c.Selected && !c.Held && c.Issued.reportsFailure() && isUndone(p, d, c) }
	switch {
	case len(d.Held) > 0:
		return condition.Stalled.Because(ReasonAwaitingApproval, "Withdrawing from %s (%s) needs approval: run pennant approve, or undo the change",
			text.Count(len(d.Held), "cluster"), text.Sample(d.Held, namesInMessage))
	case p.Deleting && len(d.Suspended) > 0:
		return condition.Stalled.Because(v1alpha1.ReasonSuspended, "Deletion waits until the Placement and these clusters are resumed, or retried if they are held: %s", text.Sample(d.Suspended, namesInMessage))
	case p.Deleting && d.Window != nil:
		return windowState(p, d, "the Placement is being deleted")
	case p.Deleting && len(d.OutsideWindow) > 0:
		return condition.Reconciling.Because(ReasonWithdrawing, "Deletion waits for these clusters to connect, as DeliveryWindows bind them: %s", text.Sample(d.OutsideWindow, namesInMessage))
	case p.Deleting:
		return condition.Reconciling.Because(ReasonWithdrawing, "The Placement is being deleted")
	case rollout.Phase == v1alpha1.RolloutHalted:
		return condition.Stalled.Because(ReasonHalted, "The rollout is halted: %s. Push a fix, or run pennant retry or pennant rollback", rollout.Cause)
	case rollout.Phase == v1alpha1.RolloutRolledBack || worst.standing <= rolledBack || slices.ContainsFunc(p.Clusters, failsAtEarlierContent):
		state, _ := rollbackState(p, d)
		return state
	case p.Held && counts.Ready < counts.Selected-counts.Unknown:
		return condition.Stalled.Because(ReasonHeld, "It is held after a rollback, and delivers nothing new until pennant retry (%s)", tally)
	case worst.standing == unrendered:
		return condition.Stalled.Because(worst.Reason, "%s: %s (%s)", worst.cluster, worst.Message, tally)
	case d.Approval != nil && d.Approval.Gate == v1alpha1.GatePrune:
		return condition.Stalled.Because(ReasonAwaitingApproval, "%s. Run pennant approve, or undo the change (%s)", d.pruneHold.Message, tally)
	case d.Approval != nil && d.Approval.Gate == v1alpha1.GateFailover:
		return p.Schedule.Failover.state(tally)
	case d.Approval != nil:
		return condition.Stalled.Because(ReasonAwaitingApproval, "Stage %s needs approval: run pennant approve (%s)", d.Approval.Gate, tally)
	case d.Window != nil && (worst.standing >= queued || d.windowHolds[0].Err != nil):
		return windowState(p, d, tally)
	case worst.standing == queued && pause(rollout) != "":
		return condition.Reconciling.Because(ReasonWaitingForStage, "%s (%s)", pause(rollout), tally)
	case worst.Reason == ReasonChecking && pause(rollout) != "":
		return condition.Reconciling.Because(ReasonChecking, "%s: %s. %s (%s)", worst.cluster, worst.Message, pause(rollout), tally)
	case worst.Reason == ReasonChecksFailed && (rollout.Phase == v1alpha1.RolloutComplete || p.Strategy == nil): // That is final, and no halt will say so.
		return condition.Stalled.Because(ReasonChecksFailed, "%s: %s. Push a fix, or run pennant retry (%s)", worst.cluster, worst.Message, tally)
	case worst.standing == unreadable:
		return condition.Unknown.Because(worst.Reason, "%s: %s (%s)", worst.cluster, worst.Message, tally)
	case worst.standing <= queued: // the agent keeps trying, even if it has failed so far
		return condition.Reconciling.Because(worst.Reason, "%s: %s (%s)", worst.cluster, worst.Message, tally)
	case worst.standing == moving:
		return movingState(worst, tally)
	case counts.Selected == 0:
		return condition.Stalled.Because(ReasonNoClusters, "No SpokeCluster matches spec.clusters")
	case counts.Ready == 0 && worst.standing == held:
		return condition.Stalled.Because(ReasonHeld, "%s", tally)
	case counts.Ready == 0 && worst.standing == suspended:
		return condition.Reconciling.Because(v1alpha1.ReasonSuspended, "%s", tally)
	case counts.Ready == 0:
		return condition.Unknown.Because(v1alpha1.ReasonOffline, "%s", tally)
	}
	return condition.Ready.Because(v1alpha1.ReasonHealthy, "%s", tally)
}

// pause says why a rollout stands still although no cluster is changing.
func pause(rollout *v1alpha1.RolloutStatus) string {
	for _, stage := range rollout.Stages {
		switch stage.Phase {
		case v1alpha1.StageSoaking:
			return fmt.Sprintf("Stage %s soaks until %s", stage.Name, stage.SoakEnds.UTC().Format(time.RFC3339))
		case v1alpha1.StageBlocked:
			return fmt.Sprintf("Stage %[1]s blocks the rollout: none of the clusters that could prove the change is connected, unsuspended and healthy. To go on without them, run pennant skip --stage %[1]s", stage.Name)
		}
	}
	return ""
}
