package rollout

import (
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
)

// maxMessages is how many verdicts have a message of their own. Later clusters are grouped by reason alone.
const maxMessages = 64

// maxCheckMessages leaves most of those for other reasons, as each cluster's checks may have values of their own.
const maxCheckMessages = 16

// maxVerdicts is the API's limit. Agents choose some reasons, so there may be any number.
const maxVerdicts = 128

// judgeLeaving is for a cluster that has a Bundle, and is not to keep it.
func judgeLeaving(d Decision, c Cluster) Problem {
	_, awaitsApproval := slices.BinarySearch(d.Held, c.Name)
	_, outsideWindow := slices.BinarySearch(d.OutsideWindow, c.Name)
	switch {
	case outsideWindow:
		return judgeOutsideWindow(d, c)
	case !c.Attached:
		return Problem{ReasonDetached, "It has no SpokeCluster, and keeps what it runs"}
	case awaitsApproval:
		return Problem{ReasonAwaitingApproval, "It keeps running until its withdrawal is approved"}
	case c.Issued.removes() && !c.Connected:
		return Problem{ReasonWithdrawing, "The Placement leaves this cluster when its agent connects"}
	case c.Issued.removes():
		return judgeRemoval(c).Problem
	case c.Held:
		return Problem{ReasonHeld, "It keeps running until pennant retry, and is then withdrawn from"}
	}
	return Problem{v1alpha1.ReasonSuspended, "It keeps running while it or the Placement is suspended, or cannot be planned"}
}

// publish groups the clusters that are not ready. verdicts are in order of urgency. It leaves out a message that is
// the agent's, since each cluster has its own, in its Bundle.
func publish(p Placement, d Decision, verdicts []verdict) (groups []v1alpha1.Verdict) {
	byName := map[string]*Issued{}
	leaving := map[string]bool{}
	for _, c := range p.Clusters {
		if !c.Selected || p.Deleting {
			leaving[c.Name] = true
		} else if c.Healthy() {
			continue // As a rule it has no verdict, and never one in its agent's words.
		}
		byName[c.Name] = c.Issued
	}
	type groupKey struct {
		Problem
		leaving bool
	}
	positions := map[groupKey]int{}
	add := func(cluster string, problem Problem) {
		key := groupKey{problem, leaving[cluster]}
		if i := byName[cluster]; i != nil && (i.Report != nil && i.Report.Message == problem.Message || i.Unreadable != nil && *i.Unreadable == problem) {
			key.Message = ""
		}
		if _, known := positions[key]; !known && key.Reason == ReasonChecking && len(groups) >= maxCheckMessages {
			key.Message = "It is healthy, and its checks are running: its Bundle's status.checks has the values"
		}
		if _, known := positions[key]; !known && len(groups) >= maxVerdicts-2 {
			key.Problem = Problem{Reason: v1alpha1.ReasonProgressing}
		} else if !known && len(groups) >= maxMessages && key.Message != "" {
			key.Message = "There are too many different messages to give this cluster's"
		}
		at, known := positions[key]
		if !known {
			at, positions[key] = len(groups), len(groups)
			groups = append(groups, v1alpha1.Verdict{Reason: key.Reason, Message: text.Line(key.Message, maxProblemBytes), Leaving: key.leaving})
			groups[at].OpensAt = timeOrNil(d.openings[key.Message])
		}
		groups[at].Clusters = append(groups[at].Clusters, cluster)
		delete(byName, cluster)
	}
	for _, v := range verdicts {
		if v.standing != ready {
			add(v.cluster, v.Problem)
		}
	}
	for _, c := range p.Clusters {
		if byName[c.Name] != nil && leaving[c.Name] {
			add(c.Name, judgeLeaving(d, c))
		}
	}
	for _, group := range groups {
		slices.Sort(group.Clusters)
	}
	return groups
}

// describeDrift returns the first cluster's drift, and names the others.
func describeDrift(p Placement) string {
	var first string
	var names []string
	for _, c := range p.Clusters {
		if c.Selected && c.drifted() {
			if names = append(names, c.Name); first == "" {
				first = c.Name + ": " + c.Issued.Report.Drift
			}
		}
	}
	if len(names) < 2 {
		return first
	}
	return "Drift on " + text.Sample(names, namesInMessage) + "; " + first
}

func (c Cluster) drifted() bool {
	return c.Issued != nil && c.Issued.Report != nil && c.Issued.Report.Drift != ""
}
