// Package rollout decides, for one Placement, what to sign for which cluster. It
// does no I/O, so that every rule about ordering and deleting can be tested by
// simulation.
package rollout

import (
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// Placement is all that the decision reads.
type Placement struct {
	UID string
	// Deleting is true if someone deleted it on purpose, and Gone once it no longer exists.
	Deleting, Gone bool
	// Frozen is true if it is suspended or cannot be planned. It then gets no new content or withdrawal, but a
	// change of its grant still takes effect.
	Frozen bool
	// Held is true if all its clusters are, also those that come later.
	Held bool
	// Orphan leaves objects running on the clusters that it leaves.
	Orphan       bool
	RemovalLimit int
	Pruning      Pruning
	// Strategy is nil to deliver everywhere at once.
	Strategy *Strategy
	// Schedule is nil for a Placement without spec.scheduling.
	Schedule *Schedule
	// Approved and Skipped are its Approvals without and with spec.skip.
	Approved, Skipped []v1alpha1.PendingApproval
	// Windows is nil if no DeliveryWindow can bind it. ApprovedRemoval is the last decision's, as far as it was recorded.
	Windows         *Windows
	ApprovedRemoval *v1alpha1.ApprovedRemoval
	// Releases is asked only about a rollback that names one.
	Releases Releases
	// Attempt changes with each retry. RollbackRequest is the annotation's value.
	Attempt, RollbackRequest string
	// Previous is the last decision's Rollout, as far as it was recorded.
	Previous *v1alpha1.RolloutStatus
	// Clusters, sorted by name, are those that it selects or has a Bundle for.
	Clusters []Cluster
	// AtRest, if not nil, counts by stage the Healthy clusters, which Clusters then lacks. See rest.go.
	AtRest map[int]int32
	Now    time.Time
}

// Cluster is one cluster, as one Placement sees it.
type Cluster struct {
	Name string
	// Attached is true if it has a SpokeCluster, and Joined if it has an identity.
	Attached, Joined bool
	Connected        bool
	// HeardSince is when it connected, the hub started, or the hub stopped making it wait,
	// whichever is latest. Time before that counts toward no timeout.
	HeardSince time.Time
	Suspended  bool
	// Held is true if it gets no new content or withdrawal, but may be rolled back.
	Held     bool
	Selected bool
	// Revoked is true if its Bundle was signed under a grant that is gone.
	Revoked bool
	// NeedsAmending is true if the grant now has another identity, or drift repair is to stop or resume.
	NeedsAmending bool
	// ChecksDiffer is true if its statement has other checks than its stage, and is no rollback.
	ChecksDiffer bool
	// Stage is its index in the Strategy's stages.
	Stage int
	// ContentID is what it should run. It is empty, with Unrendered saying why,
	// if that could not be rendered.
	ContentID  string
	Unrendered *Problem
	// Dependency is the first that is not yet Ready on it.
	Dependency *Problem
	// Issued is nil if it has no Bundle.
	Issued *Issued
}

// Problem is why a cluster is not ready.
type Problem struct{ Reason, Message string }

// Issued is the statement in a cluster's Bundle, with what the agent has reported on it.
type Issued struct {
	// Action is empty if the envelope is not one that this hub signed for it.
	Action    bundle.Action
	ContentID string
	Sequence  int64
	History   bundle.History
	// NeedsResign is true if the same content has to be signed anew, as the agent cannot accept it as it is.
	NeedsResign bool
	// AgentAhead is true if the agent has accepted a later statement, as after a restore
	// or a replay. This one then says nothing of what the cluster runs.
	AgentAhead bool
	// Accepted is true if the agent has accepted this content, in this statement or an earlier one.
	Accepted bool
	// WasHealthy is true if the cluster has been healthy at this content.
	WasHealthy bool
	// HealthyFor is the longest that it has been so without a break, up to now.
	HealthyFor time.Duration
	// MinHealthyTime is what HealthyFor must reach. It is zero for content without workloads.
	MinHealthyTime time.Duration
	// Report is nil until the agent has reported on this very envelope, and while its health is unknown.
	Report *Report
	// Unreadable is why the agent cannot tell its health, if it has said so.
	Unreadable *Problem
	// Unproven is nil if the content came without checks, or has passed them.
	Unproven *Unproven
	// CheckedTooSoon is true if it has passed them, but before the end of a soak that started again.
	CheckedTooSoon bool
}

// Report is what an agent has reported on a Bundle.
type Report struct {
	Problem
	Accepted, Ready, Failed bool
	// Unhealthy is true if some object of the content is not healthy.
	Unhealthy bool
	// Keeps is true if it is Ready with dropped objects still running. The message names them.
	Keeps bool
	// Drift names the objects that differ from git and stay so, if any.
	Drift string
	// Since is when it last became Ready, or stopped being.
	Since time.Time
}

func (i *Issued) removes() bool {
	return i != nil && (i.Action == bundle.Withdraw || i.Action == bundle.Orphan)
}

func (i *Issued) applies() bool { return i != nil && i.Action == bundle.Apply }

func (i *Issued) ready() bool { return i != nil && i.Report != nil && i.Report.Ready }

// Current reports whether the cluster's Bundle has the content that it should run.
func (c Cluster) Current() bool {
	return c.ContentID != "" && c.Issued.applies() && c.Issued.ContentID == c.ContentID
}

// accepted reports whether the agent has accepted the content that it should run.
func (c Cluster) accepted() bool {
	return c.Current() && c.Issued.Report != nil && c.Issued.Report.Accepted
}

// Ready reports whether the cluster is healthy at the content that it should run, has met minHealthyTime, and has passed its checks.
func (c Cluster) Ready() bool { return c.Current() && c.Issued.good() }

func (i *Issued) good() bool { return i.ready() && !i.newlyHealthy() && i.Unproven == nil }

// paused is true whether the hub or the spoke's own operator has paused it.
func (c Cluster) paused() bool {
	return c.Suspended || (c.Issued != nil && c.Issued.Report != nil && c.Issued.Report.Reason == v1alpha1.ReasonSuspended)
}

// watched reports whether the cluster's health is known, and meant to be good.
func (c Cluster) watched() bool { return c.Joined && c.Connected && !c.paused() }

// active clusters are the only ones that take a slot, fail, or prove a stage.
func (c Cluster) active() bool { return c.watched() && !c.Held }

// rejected reports whether the cluster was rolled back from the content that it should run. An automatic
// rollback counts only during the same rollout; a requested one counts until a retry.
func (p Placement) rejected(c Cluster, rollout *v1alpha1.RolloutStatus) bool {
	if c.ContentID == "" || !c.Issued.applies() {
		return false
	}
	history := c.Issued.History
	return history.Rejected == c.ContentID && history.Attempt == p.Attempt && (history.Requested || (rollout != nil && history.Rollout == rollout.ID))
}

// needsDelivery reports whether the cluster's Bundle is not the one that it should have.
func (p Placement) needsDelivery(c Cluster) bool {
	if c.Current() { // a retry gives those that never stayed healthy, or have not passed their checks, a fresh start
		return c.Issued.History.Attempt != p.Attempt && !c.Issued.proven()
	}
	return c.ContentID != ""
}
