// Package pass is the hub's decision for one Placement: which Bundles to sign or
// delete, and what its status is. It makes no request and reads no clock, so the
// Placement controller and the simulator run the same code. A pass goes:
//
//  1. Fill in Inputs, and call Align.
//  2. If they are Plannable, plan them, and call SetPlan.
//  3. Call New, and Record the pass in the Ledger, for the namespace's other Placements.
//  4. Decide, from what the Ledger has on those.
//  5. Complete, sign and write each Draft, and write the Status.
package pass

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/kube/decode"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/sources"
)

// Inputs are all that a pass reads. It changes none of the API objects.
type Inputs struct {
	Key types.NamespacedName
	// Pinned must be read after the Placement, or one that its Fleet has just deleted would seem to be
	// DeletedByAccident. It must be read before the other objects, so that none of a pinned commit's can be missing.
	Pinned map[types.NamespacedName]*commits.Commit
	Fleets []v1alpha1.Fleet
	// Placement is nil if it is gone; its Bundles may outlive it.
	Placement *v1alpha1.Placement
	// Siblings are the Placements of its namespace. Only one with dependencies needs them, to find a cycle.
	Siblings []*v1alpha1.Placement
	// Clusters must never be changed in place, as the Ledger keeps it.
	Clusters map[string]*v1alpha1.SpokeCluster
	// Suspects are the clusters to check against Pinned: see commits.Suspects. If it is nil, all are checked.
	Suspects   []string
	Sets       selection.Sets
	Identities map[string]*v1alpha1.SpokeIdentity
	Bundles    map[string]*Bundle // by cluster
	Approvals  []v1alpha1.Approval
	Sources    Sources
	// Windows must have those of its namespace, and of fleet. So must Approvals.
	Windows []v1alpha1.DeliveryWindow
	// Defaults are those of its namespace, by name. Align replaces Placement with a copy that has them filled in.
	Defaults map[string]*v1alpha1.PlacementDefaults
	// Running is needed only if PruneLimits are set.
	Running Running
	// WithdrawalsDependingOn lists the namespace's Bundles that have a Placement among their rollout.DependenciesOf.
	WithdrawalsDependingOn func(placement string) ([]v1alpha1.Bundle, error)
	// DataIsAt reports whether a Secret or a ConfigMap of the namespace has a version, going by a read that is later than
	// the plan or, without one, than these inputs. It is asked only about those that another Placement was planned from.
	DataIsAt func(plan.DataKey, plan.DataVersion) bool
	// Releases is asked only about a rollback that names one.
	Releases Releases
	// NamespaceOrCRDDeleted is true if the Placement's namespace or CRD is being deleted, or has been since
	// its Bundles were made. It is needed only for a Placement that is being deleted or is gone.
	NamespaceOrCRDDeleted bool
	// OverQuota is set if older Placements fill the quota of its namespace.
	OverQuota error
	// Started is when this hub became the leader. Rollout timeouts do not count the time before it.
	Now, Started time.Time
	// Memo, if set, is that of the Placement's earlier passes, and has been told what has changed since.
	Memo *Memo
	// Recovered is when the last outage of the API server ended. A leader may outlive one.
	Recovered time.Time
	// StartupGrace is how long after Started or Recovered a cluster may be marked offline without ever having connected to this hub.
	StartupGrace time.Duration

	// The fields below are set by Align and SetPlan.

	// Inconsistent is true if the inputs were read while a Fleet or a fetch was changing them. The pass must
	// end there, and be retried.
	Inconsistent bool
	// Obstacle is why no content or withdrawal may be signed, or nil.
	Obstacle *condition.State
	// Snapshot holds the template.
	Snapshot *sources.Snapshot

	// aligned is true if the inputs are all of one commit.
	aligned bool
	// grants are those of its namespace; nil while they are not known.
	grants *selection.Grants
	// commit is that of the Fleet that manages the Placement, if any.
	commit *commits.Commit
	// latest is the newest snapshot of the Placement's own source, if it names one.
	latest *sources.Snapshot
	// behindGit is true if some input is from a last good commit, not the newest.
	behindGit bool
	strategy  *rollout.Strategy
	plan      Plan
	// applied are the defaults that Placement has been given.
	applied *v1alpha1.AppliedDefaults
	// scheduling is set by SchedulingFacts.
	scheduling *scheduling
}

// Sources are those of the Placement's namespace.
type Sources struct {
	Latest commits.Latest
	// LatestInFleet is for the namespace fleet, whose DeliveryWindows bind every namespace.
	LatestInFleet commits.Latest
	// Problem says why a source cannot be planned from, or is nil.
	Problem func(v1alpha1.SourceReference) *condition.State
}

// Bundle is a Bundle with its envelope verified.
type Bundle struct {
	*v1alpha1.Bundle
	// Statement is zero unless this hub signed it for this Placement and cluster.
	Statement *bundle.Statement
	// LayersLost is true if the store lacks a layer that only a new statement can replace.
	LayersLost bool
	// DecidedAt is when this hub replaced undecided handovers of this content, if it has.
	DecidedAt time.Time
}

// Align checks that the Placement and the clusters are as their Fleets' pinned commits
// have them, picks the template's snapshot, and compiles the rules of the rollout.
func (in *Inputs) Align() {
	own := in.alignment()
	// Check clusters and sets separately, so that grants are known even while the tenant's own Fleet is not
	// synced.
	shared := in.alignment()
	if in.Suspects == nil {
		in.Suspects, _ = new(commits.Suspects).Update(*shared, in.Clusters, nil)
	}
	in.leaveOut(shared.AlignClusters(in.Clusters, in.Suspects...))
	commits.AlignAll(shared, "ClusterSet", in.Sets)
	// With no ClusterSet at all the hub has been emptied. Leave the grants unknown, so that none counts as
	// revoked.
	if shared.Awaited == "" && len(in.Sets) > 0 {
		in.grants = new(in.Sets.GrantsOf(in.Key.Namespace))
	}
	if in.Placement != nil {
		in.commit = own.Object("Placement", in.Placement)
		if err := decode.Problem(in.Placement); err != nil {
			in.Block(condition.Stalled.Because(decode.Reason, "%v", err))
		}
	}
	in.alignDefaults(own)
	in.behindGit, in.Inconsistent = own.BehindGit || shared.BehindGit, own.FleetWriting || shared.FleetWriting
	if awaited := cmp.Or(own.Awaited, shared.Awaited); awaited != "" {
		in.Block(condition.Unknown.Because("WaitingForFleet", "Nothing is signed until Fleet %s has been synced", awaited))
	} else if in.grants == nil {
		in.Block(condition.Stalled.Because("NotGranted", "There is no ClusterSet, so no namespace reaches any cluster: run pennant install"))
	}
	in.aligned = in.Obstacle == nil
	if in.Placement == nil {
		return
	}
	in.applyDefaults()
	if ref := in.Placement.Spec.SourceRef; ref != nil {
		in.latest = in.Sources.Latest(*ref)
	}
	if !in.Deleting() {
		if in.OverQuota != nil {
			in.Block(condition.Stalled.Because(selection.ReasonOverQuota, "%v", in.OverQuota))
		}
		in.findSnapshot()
		in.compileRollout()
	}
}

// leaveOut removes the clusters that their Fleet is deleting.
func (in *Inputs) leaveOut(dropped []string) {
	if m := in.Memo; m != nil {
		m.Touch(slices.Concat(m.dropped, dropped)...)
		m.dropped = dropped
	}
	if len(dropped) > 0 {
		in.Clusters = maps.Clone(in.Clusters)
	}
	for _, name := range dropped {
		delete(in.Clusters, name)
	}
}

func (in *Inputs) alignment() *commits.Alignment {
	return &commits.Alignment{Fleets: in.Fleets, Pinned: in.Pinned}
}

// findSnapshot uses the Fleet's commit if the Fleet reads the same source, so that
// specs and templates never mix commits.
func (in *Inputs) findSnapshot() {
	switch ref := in.Placement.Spec.SourceRef; {
	case in.Obstacle != nil:
	case in.commit != nil && (ref == nil || *ref == in.commit.Source):
		in.Snapshot = in.commit.Snapshot
	case ref == nil:
		in.Block(condition.Stalled.Because("NoSource", "No Fleet manages this Placement, so it needs spec.sourceRef"))
	default:
		if in.Obstacle = in.Sources.Problem(*ref); in.Obstacle == nil {
			in.Snapshot = in.latest
			in.Inconsistent = in.latest == nil // It was fetched between the two reads.
		}
	}
}

func (in *Inputs) compileRollout() {
	strategy, err := rollout.Compile(in.Placement.Spec.Rollout)
	if err != nil && in.applied != nil && in.applied.Rollout != nil {
		in.Block(condition.Stalled.Because(ReasonInvalidDefaults, "PlacementDefaults %s: %v", strings.Join(in.applied.From, " or "), err))
	} else if err != nil {
		in.Block(condition.Stalled.Because("InvalidPlacement", "%v", err))
	}
	if cycle := rollout.Cycle(in.Key.Name, in.Siblings); cycle != nil {
		in.Block(condition.Stalled.Because("DependencyCycle", "spec.dependsOn goes in a circle: %s", strings.Join(cycle, " -> ")))
	}
	// The mode Observe has no stages: it changes nothing, and a rollback could restore a mode that does.
	if in.Placement.Spec.Mode != v1alpha1.ModeObserve {
		in.strategy = strategy
	}
}

// Block sets the Obstacle, unless there is one already.
func (in *Inputs) Block(state condition.State) {
	if in.Obstacle == nil {
		in.Obstacle = &state
	}
}

// Deleting reports whether the Placement has a deletion timestamp.
func (in *Inputs) Deleting() bool {
	return in.Placement != nil && in.Placement.DeletionTimestamp != nil
}

// DeletedByAccident reports whether the Placement is being deleted although git still has it,
// or only along with its namespace or its CRD. It then goes without a withdrawal.
func (in *Inputs) DeletedByAccident() bool {
	return in.Deleting() && (in.NamespaceOrCRDDeleted || in.commit.Has(commits.Key{Kind: "Placement", Name: in.Key.Name}))
}

// Frozen reports whether the Placement is suspended or blocked.
func (in *Inputs) Frozen() bool {
	return in.Obstacle != nil || in.Placement != nil && in.Placement.Suspended()
}

// Address is how statements name the Placement.
func (in *Inputs) Address() bundle.Placement {
	return bundle.Placement{Namespace: in.Key.Namespace, Name: in.Key.Name}
}

// Revision is that of the template or, if there is none, of the Fleet's commit.
func (in *Inputs) Revision() string {
	switch {
	case in.Snapshot != nil:
		return in.Snapshot.Revision()
	case in.commit != nil:
		return in.commit.Snapshot.Revision()
	}
	return ""
}
