package pass

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/ownership"
	"pennant.dev/pennant/internal/delivery/publish"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// Pass is Inputs that have been aligned and planned, with the view of them that package rollout takes.
type Pass struct {
	*Inputs
	view   rollout.Placement
	scopes scopes
	memo   *Memo
	// pruning are the clusters that may have objects to delete.
	pruning []string
}

// New starts a pass.
func New(in *Inputs) *Pass {
	view, steered := rollout.Placement{Gone: true, Frozen: in.Frozen()}, scopesOf(in.Placement)
	if p := in.Placement; p != nil {
		view = rollout.Placement{
			UID:             string(p.UID),
			Deleting:        in.Deleting(),
			Frozen:          in.Frozen(),
			Held:            steered.held.All,
			Releases:        earlierContent{in},
			Orphan:          p.Spec.DeletionPolicy == v1alpha1.DeletionOrphan,
			RemovalLimit:    int(ptr.Deref(p.Spec.RemovalLimit, v1alpha1.DefaultRemovalLimit)),
			Strategy:        in.strategy,
			RollbackRequest: p.Annotations[v1alpha1.AnnotationRollback],
			Previous:        p.Status.Rollout,
		}
		if retry := p.Annotations[v1alpha1.AnnotationRetry]; retry != "" {
			view.Attempt = fmt.Sprintf("%.6x", sha256.Sum256([]byte(retry)))
		}
	}
	view.Now = in.Now
	view.Schedule = in.describeSchedule()
	for approval := range in.ownApprovals {
		if approval.Spec.Skip {
			view.Skipped = append(view.Skipped, gateOf(approval))
		} else {
			view.Approved = append(view.Approved, gateOf(approval))
		}
	}
	p := &Pass{Inputs: in, view: view, scopes: steered, memo: cmp.Or(in.Memo, &Memo{})}
	p.memo.describeClusters(p)
	return p
}

// describeCluster is kept in the Memo, so all that it reads must be one cluster's own, or in the basis.
func (in *Inputs) describeCluster(name string, steered scopes) rollout.Cluster {
	c := rollout.Cluster{Name: name, Joined: in.Identities[name] != nil, HeardSince: in.Started, Held: steered.held.Has(name)}
	if spoke := in.Clusters[name]; spoke != nil {
		c.Attached, c.Connected, c.Stage = true, condition.Connected(spoke), in.strategy.StageOf(spoke.Labels)
		c.Suspended = spoke.Suspended() || !steered.suspended.All && steered.suspended.Has(name)
		if connection := meta.FindStatusCondition(spoke.Status.Conditions, v1alpha1.ConditionConnected); connection != nil && connection.LastTransitionTime.After(in.Started) {
			c.HeardSince = connection.LastTransitionTime.Time
		}
	}
	if r := in.plan.Clusters[name]; r != nil {
		c.Selected, c.ContentID, c.Unrendered = true, r.ContentID, r.Problem
	}
	b := in.Bundles[name]
	if b == nil {
		return c
	}
	c.Issued = in.describeBundle(b, b.awaitsDecision())
	c.ChecksDiffer = in.checksDiffer(b, c.Stage)
	// An agent that waits for the hub to let it prune is not late.
	if b.waitsForHub() {
		c.HeardSince = in.Now
	} else if b.DecidedAt.After(c.HeardSince) {
		c.HeardSince = b.DecidedAt
	}
	if c.Attached && in.grants != nil {
		// An envelope that cannot be read may stand for anything, so it is released too.
		account, err := in.grants.On(in.Clusters[name])
		c.Revoked = errors.Is(err, selection.ErrNotGranted)
		repairChanged := b.Statement.Action == bundle.Apply && b.Statement.NoRepair != in.noRepair(name, steered)
		c.NeedsAmending = err == nil && b.Statement.Action != "" && (b.Statement.ServiceAccount != account || repairChanged)
		// Under conflicting grants there is no identity to withdraw as.
		c.Suspended = c.Suspended || (err != nil && !c.Revoked && !c.Selected)
	}
	if in.Obstacle != nil && in.Placement != nil && c.Attached && !c.Revoked && c.Issued.Action == bundle.Apply {
		// With no plan, the counts are about what was last signed.
		c.Selected, c.ContentID = true, c.Issued.ContentID
	}
	return c
}

func issuedAs(statement *bundle.Statement) *rollout.Issued {
	return &rollout.Issued{Action: statement.Action, ContentID: statement.ContentID, Sequence: statement.Sequence, History: statement.History}
}

// DescribeBundle returns what a Bundle says as package rollout takes it, for a program that predicts the hub's decisions.
func DescribeBundle(placement *v1alpha1.Placement, b *v1alpha1.Bundle, statement *bundle.Statement, now time.Time) *rollout.Issued {
	in := Inputs{Placement: placement, Now: now}
	return in.describeBundle(&Bundle{Bundle: b, Statement: statement}, false)
}

func (in *Inputs) describeBundle(b *Bundle, awaitsDecision bool) *rollout.Issued {
	issued := issuedAs(b.Statement)
	issued.Accepted = b.accepted()
	issued.AgentAhead = b.Status.Sequence > b.Statement.Sequence
	state, current := condition.Read(b.Status.Conditions, b.Generation)
	if issued.WasHealthy = b.wasHealthy(); issued.WasHealthy {
		issued.HealthyFor = healthyFor(&b.Status, state.Phase == condition.Ready, in.Now)
	}
	switch {
	case !current:
	case state.Phase != condition.Unknown:
		issued.Report = describeReport(b, state, awaitsDecision)
	case state.Reason != v1alpha1.ReasonOffline:
		issued.Unreadable = &rollout.Problem{Reason: state.Reason, Message: state.Message}
	}
	describeChecks(b, issued)
	if in.Placement == nil {
		return issued // Without a Placement, nothing says that it should be signed again.
	}
	if b.Spec.HasWorkloads && b.Statement.Action == bundle.Apply {
		issued.MinHealthyTime = rollout.MinHealthyTime(in.Placement.Spec.Rollout)
	}
	identity := in.Identities[b.Spec.Cluster]
	rekeyed := identity != nil && !addressedTo(*b.Statement, identity.Spec)
	// The agent is ahead of this hub, as after a restore. Only git's newest commit
	// may overtake it: a last good one could be older than what it runs.
	behindAgent := current && state.Reason == v1alpha1.ReasonStaleSequence && !in.behindGit
	issued.NeedsResign = rekeyed || behindAgent || b.LayersLost
	return issued
}

func describeReport(b *Bundle, state condition.State, awaitsDecision bool) *rollout.Report {
	report := &rollout.Report{
		Problem:  rollout.Problem{Reason: state.Reason, Message: state.Message},
		Accepted: b.Status.Sequence == b.Statement.Sequence && state.Reason != v1alpha1.ReasonStaleSequence,
		Ready:    state.Phase == condition.Ready,
		Failed:   state.Phase == condition.Stalled,
	}
	report.Unhealthy = !report.Ready && b.Status.Objects.Healthy < b.Status.Objects.Total
	report.Keeps = report.Ready && b.Status.Leftovers != nil && len(b.Status.Leftovers.Hashes) > 0
	if drift := meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionDrifted); drift != nil {
		report.Drift = drift.Message
	}
	if report.Ready && b.Status.HealthySince != nil {
		report.Since = b.Status.HealthySince.Time
	} else {
		report.Since = meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionReady).LastTransitionTime.Time
	}
	// An agent of the first release is Ready while it keeps objects, even if the hub has yet to let it prune.
	if report.Ready && awaitsDecision {
		report.Ready, report.Problem = false, rollout.Problem{Reason: v1alpha1.ReasonProgressing, Message: "Applied; the hub has yet to confirm what may be pruned"}
	}
	return report
}

// awaitsDecision reports whether the cluster may have leftovers, and the hub has yet to say which it may prune.
func (b *Bundle) awaitsDecision() bool {
	return ownership.Undecided(b.Statement.Handovers) && !b.leftovers().None()
}

func (b *Bundle) waitsForHub() bool { return b.awaitsDecision() && b.accepted() }

// accepted reports whether the agent has accepted the Bundle's content, in this statement or an earlier one.
func (b *Bundle) accepted() bool {
	since := b.Statement.History.Since
	if since == 0 {
		since = b.Statement.Sequence
	}
	return b.Statement.Action != "" && since <= b.Status.Sequence && b.Status.Sequence <= b.Statement.Sequence
}

func (b *Bundle) leftovers() ownership.Leftovers {
	switch s := b.Statement; {
	case !b.accepted():
		return ownership.Leftovers{}
	case b.Status.Leftovers != nil:
		return ownership.Leftovers{Accepted: true, Listed: true, Hashes: b.Status.Leftovers.Hashes}
	case b.Status.HealthySequence == s.Sequence && (len(s.Handovers) == 0 || s.Action != bundle.Apply):
		// It gives no list, but it has been Ready with nothing to keep, so it has pruned.
		return ownership.Leftovers{Accepted: true, Listed: true}
	}
	return ownership.Leftovers{Accepted: true}
}

func addressedTo(statement bundle.Statement, keys v1alpha1.SpokeIdentitySpec) bool {
	return statement.Cluster.UID == keys.ClusterUID && statement.History.EncryptedTo == publish.KeyID(statement.Layers, keys)
}

// readableBy also counts the keys that the agent has rotated away from.
func readableBy(statement bundle.Statement, keys v1alpha1.SpokeIdentitySpec) bool {
	return addressedTo(statement, keys) || slices.ContainsFunc(keys.RetiredEncryptionKeys, func(retired string) bool {
		keys.EncryptionKey = retired
		return addressedTo(statement, keys)
	})
}
