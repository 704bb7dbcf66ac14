package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/condition"
	"pennant.dev/pennant/internal/text"
)

const (
	maxProblems     = 10
	maxProblemBytes = 2048
	namesInMessage  = 5
)

// Reasons of a Placement's Ready condition, beside those that its Bundles report.
const (
	ReasonAwaitingApproval = "AwaitingApproval"
	ReasonNoClusters       = "NoClustersSelected"
	ReasonNotJoined        = "NotJoined"
	ReasonWithdrawing      = "Withdrawing"
)

// Summary is a Placement's status.
type Summary struct {
	State    condition.State
	Counts   v1alpha1.ClusterCounts
	Problems []v1alpha1.ClusterProblem
}

// standing orders clusters by how much they need attention.
type standing int

const (
	unrendered standing = iota
	failed
	progressing
	suspended
	unknown
	ready
)

type verdict struct {
	cluster  string
	standing standing
	Problem
}

// Summarize sums a Placement up once its Decision has been carried out.
func Summarize(p Placement, d Decision) Summary {
	var s Summary
	var verdicts []verdict
	for _, c := range p.Clusters {
		if c.Selected && !p.Deleting {
			v := judge(p, c)
			count(&s.Counts, c, v.standing)
			verdicts = append(verdicts, v)
		} else if c.Issued.removes() && c.Attached && c.Connected {
			verdicts = append(verdicts, judgeRemoval(c))
		}
	}
	slices.SortStableFunc(verdicts, func(a, b verdict) int { return cmp.Compare(a.standing, b.standing) })
	for _, v := range verdicts[:min(len(verdicts), maxProblems)] {
		if v.standing != ready {
			s.Problems = append(s.Problems, v1alpha1.ClusterProblem{Cluster: v.cluster, Reason: v.Reason, Message: text.Line(v.Message, maxProblemBytes)})
		}
	}
	s.State = overall(p, d, s.Counts, verdicts)
	return s
}

func (c Cluster) atCurrentContent() bool {
	return c.ContentID != "" && c.Issued != nil && c.Issued.ContentID == c.ContentID
}

func judge(p Placement, c Cluster) verdict {
	is := func(standing standing, reason, message string) verdict {
		return verdict{c.Name, standing, Problem{reason, message}}
	}
	switch {
	case !c.Joined:
		return is(unknown, ReasonNotJoined, "No agent has joined: run pennant join "+c.Name)
	case !c.Connected:
		return is(unknown, v1alpha1.ReasonOffline, "The agent is not connected; the cluster keeps what it runs")
	case c.atCurrentContent() && c.Issued.Report != nil && c.Issued.Report.Ready:
		return verdict{cluster: c.Name, standing: ready}
	case c.Suspended:
		return is(suspended, v1alpha1.ReasonSuspended, "The cluster is suspended")
	case c.Unrendered != nil:
		return verdict{c.Name, unrendered, *c.Unrendered}
	case !c.atCurrentContent() && p.Frozen:
		return is(progressing, v1alpha1.ReasonSuspended, "New content waits until the Placement is resumed")
	case !c.atCurrentContent() || c.Issued.Report == nil:
		return is(progressing, v1alpha1.ReasonProgressing, "Waiting for the agent")
	case c.Issued.Report.Failed:
		return verdict{c.Name, failed, c.Issued.Report.Problem}
	}
	return verdict{c.Name, progressing, c.Issued.Report.Problem}
}

func judgeRemoval(c Cluster) verdict {
	if report := c.Issued.Report; report != nil && report.Failed {
		return verdict{c.Name, failed, report.Problem}
	}
	return verdict{c.Name, progressing, Problem{ReasonWithdrawing, "The Placement is leaving this cluster"}}
}

func count(counts *v1alpha1.ClusterCounts, c Cluster, standing standing) {
	counts.Selected++
	if c.atCurrentContent() && c.Issued.Report != nil && c.Issued.Report.Accepted {
		counts.Updated++
	}
	switch standing {
	case ready:
		counts.Ready++
	case unrendered, failed:
		counts.Failed++
	case unknown:
		counts.Unknown++
	}
}

func overall(p Placement, d Decision, counts v1alpha1.ClusterCounts, verdicts []verdict) condition.State {
	tally := fmt.Sprintf("Ready on %d of %s", counts.Ready, text.Count(counts.Selected, "cluster"))
	for _, aside := range []struct {
		standing standing
		label    string
	}{{unknown, "offline"}, {suspended, "suspended"}} {
		var names []string
		for _, v := range verdicts {
			if v.standing == aside.standing {
				names = append(names, v.cluster)
			}
		}
		if len(names) > 0 {
			tally += fmt.Sprintf("; %s: %s", aside.label, text.Sample(names, namesInMessage))
		}
	}
	switch {
	case d.Approval != nil:
		return condition.Stalled.Because(ReasonAwaitingApproval, "Withdrawing from %s (%s) needs approval: run pennant approve, or undo the change",
			text.Count(len(d.Held), "cluster"), text.Sample(d.Held, namesInMessage))
	case p.Deleting && len(d.Suspended) > 0:
		return condition.Stalled.Because(v1alpha1.ReasonSuspended, "Deletion waits until the Placement and these clusters are resumed: %s", text.Sample(d.Suspended, namesInMessage))
	case p.Deleting:
		return condition.Reconciling.Because(ReasonWithdrawing, "The Placement is being deleted")
	case len(verdicts) > 0 && verdicts[0].standing <= progressing:
		worst, phase := verdicts[0], condition.Stalled
		if worst.standing != unrendered { // the agent keeps trying
			phase = condition.Reconciling
		}
		return phase.Because(worst.Reason, "%s: %s (%s)", worst.cluster, worst.Message, tally)
	case counts.Selected == 0:
		return condition.Stalled.Because(ReasonNoClusters, "No SpokeCluster matches spec.clusters")
	case counts.Ready == 0 && verdicts[0].standing == suspended:
		return condition.Reconciling.Because(v1alpha1.ReasonSuspended, "%s", tally)
	case counts.Ready == 0:
		return condition.Unknown.Because(v1alpha1.ReasonOffline, "%s", tally)
	}
	return condition.Ready.Because(v1alpha1.ReasonHealthy, "%s", tally)
}
