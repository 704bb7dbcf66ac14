// Package rollout decides, for one Placement, what to sign for which cluster. It
// does no I/O, so that every rule about deleting can be tested by simulation.
package rollout

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/bundle"
)

// Placement is all that the decision reads.
type Placement struct {
	UID string
	// Deleting is true if someone deleted it on purpose.
	Deleting bool
	// Frozen signs nothing: it is suspended or gone, or its inputs are not known.
	Frozen bool
	// Orphan leaves objects running on the clusters that it leaves.
	Orphan       bool
	RemovalLimit int
	// Approved holds the plan digests of its Approvals for the removal gate.
	Approved []string
	// Clusters, sorted by name, are those that it selects or has a Bundle for.
	Clusters []Cluster
}

// Cluster is one cluster, as one Placement sees it.
type Cluster struct {
	Name string
	// Attached is true if it has a SpokeCluster, and Joined if it has an identity.
	Attached, Joined bool
	Connected        bool
	Suspended        bool
	Selected         bool
	// ContentID is what it should run. It is empty, with Unrendered saying why,
	// if that could not be rendered.
	ContentID  string
	Unrendered *Problem
	// Issued is nil if it has no Bundle.
	Issued *Issued
}

// Problem is why a cluster is not ready.
type Problem struct{ Reason, Message string }

// Issued is a cluster's Bundle.
type Issued struct {
	// Action is empty if the envelope is not one that this hub signed for it.
	Action    bundle.Action
	ContentID string
	Sequence  int64
	// Unusable is true if the agent cannot accept it until it is signed anew.
	Unusable bool
	// Report is nil until the agent has reported on this very envelope.
	Report *Report
}

// Report is an agent's word on a Bundle.
type Report struct {
	Problem
	Accepted, Ready, Failed bool
}

func (i *Issued) removes() bool {
	return i != nil && (i.Action == bundle.Withdraw || i.Action == bundle.Orphan)
}

// Decision lists clusters by what to do for them.
type Decision struct {
	// Deliver gets the current content.
	Deliver []string
	// Remove gets a withdrawal, or with Orphan a release.
	Remove []string
	// Forget has its Bundle deleted, which changes nothing on the cluster.
	Forget []string
	// Held would get a withdrawal, once Approval is given.
	Held     []string
	Approval *v1alpha1.PendingApproval
	// Suspended would get a withdrawal, were the cluster or the Placement not frozen.
	Suspended []string
}

// Decide returns the next steps. Nothing but a cluster that is present and not
// selected, or a deletion, leads to a withdrawal: never an absence or a failure.
func Decide(p Placement) Decision {
	var d Decision
	var leaving []Cluster
	for _, c := range p.Clusters {
		switch nextStep(p, c) {
		case deliver:
			d.Deliver = append(d.Deliver, c.Name)
		case resignRemoval:
			d.Remove = append(d.Remove, c.Name)
		case forget:
			d.Forget = append(d.Forget, c.Name)
		case leaveLater:
			d.Suspended = append(d.Suspended, c.Name)
		case leave:
			leaving = append(leaving, c)
		}
	}
	into := &d.Remove
	if digest := planDigest(p, leaving); needsApproval(p, len(leaving)) && !slices.Contains(p.Approved, digest) {
		into, d.Approval = &d.Held, &v1alpha1.PendingApproval{Gate: v1alpha1.GateRemoval, PlanDigest: digest}
	}
	for _, c := range leaving {
		*into = append(*into, c.Name)
	}
	return d
}

type step int

const (
	keep step = iota
	deliver
	leave
	leaveLater
	resignRemoval
	forget
)

func nextStep(p Placement, c Cluster) step {
	wanted := c.Selected && !p.Deleting
	frozen := p.Frozen || c.Suspended
	issued := c.Issued
	switch {
	case issued != nil && !c.Joined:
		return forget // it has left, and keeps what it runs
	case issued.removes() && issued.Report != nil && issued.Report.Ready && (!wanted || frozen):
		return forget
	case !c.Attached && issued != nil && !issued.removes() && p.Deleting && !p.Frozen:
		return forget // a detached cluster keeps what it runs
	case !c.Attached || !c.Joined:
		return keep
	case wanted && issued.removes() && (frozen || c.ContentID == ""):
		return forget // call the withdrawal off, though nothing can replace it yet
	case wanted && !frozen && c.ContentID != "" && (issued == nil || issued.Unusable || issued.ContentID != c.ContentID):
		return deliver
	case wanted || issued == nil:
		return keep
	case !issued.removes() && frozen:
		return leaveLater
	case !issued.removes():
		return leave
	case !frozen && (issued.Unusable || (p.Orphan && issued.Action == bundle.Withdraw)):
		return resignRemoval
	}
	return keep
}

func needsApproval(p Placement, leaving int) bool {
	if p.Orphan || leaving == 0 {
		return false
	}
	shrinksToNone := !p.Deleting && !slices.ContainsFunc(p.Clusters, func(c Cluster) bool { return c.Selected })
	return leaving > p.RemovalLimit || shrinksToNone
}

// planDigest covers each Bundle's sequence, so that an Approval cannot serve
// again once those clusters have had the Placement back.
func planDigest(p Placement, leaving []Cluster) string {
	sum := sha256.New()
	fmt.Fprintln(sum, p.UID, p.Deleting)
	for _, c := range leaving {
		fmt.Fprintln(sum, c.Name, c.Issued.Sequence)
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}
