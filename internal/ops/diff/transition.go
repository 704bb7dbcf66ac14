package diff

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/prune"
	"pennant.dev/pennant/internal/ops/preview"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// transition is what one Placement does on one cluster.
type transition struct {
	summary *Placement
	address bundle.Placement
	// before and after are nil where it runs nothing, or nothing known. They are
	// the same pointer if nothing changes.
	before, after *plan.Content
	state         State
	// orphan is true if it leaves the cluster with deletionPolicy Orphan.
	orphan bool
	// postponed is what it would run if it were not suspended or held.
	postponed *plan.Content
	// broken is true if it cannot be rendered, and so may want any object.
	broken bool
	limits prune.Limits
}

// transitionOn works out what the Placement does on one cluster. The cases in which the hub changes nothing come first.
func (p *prediction) transitionOn(cluster string) *transition {
	was, will, summary := p.before[cluster], p.after[cluster], p.summary
	t := &transition{summary: summary, before: contentOf(was), state: Applied, limits: p.pruneLimits()}
	t.address = bundle.Placement{Namespace: p.placement.Namespace, Name: p.placement.Name}
	// A broken Placement holds up pruning, whether or not this change broke it.
	t.broken = p.new != nil && p.new.Err != nil && !errors.Is(p.new.Err, plan.ErrUndetermined) ||
		will != nil && will.Err != nil && !errors.Is(will.Err, plan.ErrUndetermined) && !errors.Is(will.Err, plan.ErrEmpty)
	if t.after = t.before; was != nil && was.SelectionUnknown != nil {
		t.state = Undetermined
	} else if p.old != nil && p.old.Placement.Spec.Mode == v1alpha1.ModeObserve {
		t.state = Observed
	}
	spoke := p.head.Clusters[cluster]
	switch {
	case spoke == nil:
		addRemark(&summary.Untouched, "", "detached: it keeps everything that it runs", cluster)
	case p.sameInputs && sameCluster(p.base.Clusters[cluster], spoke) && (was == nil) == (will == nil) && !p.resumes(cluster):
	case p.new != nil && p.new.Err != nil:
		t.broken = true
		addRemark(&summary.Untouched, "", "the Placement is stalled: it keeps what it runs", cluster)
	case whyFrozen(p.placement, spoke) != "":
		if t.postponed = contentOf(will); !sameContent(was, will) {
			addRemark(&summary.Untouched, "", whyFrozen(p.placement, spoke), cluster)
		}
	case will != nil && will.Err != nil:
		t.broken = !errors.Is(will.Err, plan.ErrEmpty)
		p.noteUnrendered(cluster, will)
	default:
		p.predictDelivery(t, cluster)
	}
	return t
}

func (p *prediction) noteUnrendered(cluster string, will *preview.Target) {
	switch err := cmp.Or(will.SelectionUnknown, will.Err); {
	case errors.Is(err, plan.ErrUndetermined):
		if p.before[cluster] == nil && will.SelectionUnknown == nil {
			p.summary.Gained = append(p.summary.Gained, cluster)
		}
		addRemark(&p.summary.Undetermined, "", err.Error(), cluster)
		if held := p.holds[cluster]; held.reason != "" {
			addRemark(&p.summary.Held, held.gate, held.reason, cluster)
		}
	case errors.Is(err, plan.ErrJsonnet):
		addRemark(&p.summary.Held, "", "the template renders nothing: "+plan.ErrJsonnet.Error(), cluster)
	case errors.Is(err, plan.ErrEmpty):
		addRemark(&p.summary.Held, "", "the template renders nothing, so nothing is removed until emptyPolicy is Prune", cluster)
	default:
		addRemark(&p.summary.Untouched, "", "the template fails: it keeps what it runs", cluster)
	}
}

// predictDelivery fills in the transition of a cluster for which the hub would sign a new bundle.
func (p *prediction) predictDelivery(t *transition, cluster string) {
	was, will, summary, decided := p.before[cluster], p.after[cluster], p.summary, p.holds[cluster]
	selectionErr := cmp.Or(selectionErrOf(will), selectionErrOf(was))
	if unknown := p.whyBaseIsUnknown(cluster); unknown != "" {
		addRemark(&summary.Undetermined, "", unknown, cluster)
	}
	if sameContent(was, will) {
		if selectionErr != nil && !p.sameSelection(cluster) {
			addRemark(&summary.Undetermined, "", selectionErr.Error(), cluster)
		}
		return
	}
	t.after, t.orphan, t.state = contentOf(will), will == nil && p.placement.Spec.DeletionPolicy == v1alpha1.DeletionOrphan, Applied
	switch {
	case selectionErr != nil:
		t.state = Undetermined
		addRemark(&summary.Undetermined, "", selectionErr.Error(), cluster)
	case was == nil:
		summary.Gained = append(summary.Gained, cluster)
	case will == nil:
		summary.Lost = append(summary.Lost, cluster)
	default:
		summary.Updated = append(summary.Updated, cluster)
	}
	if decided.reason != "" {
		addRemark(&summary.Held, decided.gate, decided.reason, cluster)
	}
	outsideWindow := p.noteWindow(cluster, t.orphan)
	switch {
	case p.placement.Spec.Mode == v1alpha1.ModeObserve:
		t.state = Observed
		addRemark(&summary.Untouched, "", "mode is Observe: the change is reported, and nothing is written", cluster)
	case was != nil && was.Err != nil:
		t.state = Undetermined
	case t.state == Applied && (decided.reason != "" || outsideWindow):
		t.state = Held
	}
	if t.before != nil && t.after != nil && t.before.DefaultNamespace != t.after.DefaultNamespace && slices.ContainsFunc(t.after.Objects(), mayFollowDefaultNamespace) {
		addRemark(&summary.Undetermined, "", "custom resources that name no namespace move to the new defaultNamespace if their kind is namespaced", cluster)
	}
}

// whyBaseIsUnknown returns why a cluster may not be running what the base has for it, or "".
func (p *prediction) whyBaseIsUnknown(cluster string) string {
	was := p.before[cluster]
	switch {
	case was == nil && p.new != nil && p.new.Incumbents.Has(cluster):
		return "the hub already has a Bundle for it, so some of what is added may be there"
	case was == nil:
		return ""
	case errors.Is(was.Err, plan.ErrUndetermined):
		return "the base cannot be rendered here: " + was.Err.Error()
	case was.Err != nil:
		return "the base does not render, so it runs something older, or nothing, and what others have kept for it may now be deleted"
	case p.resumes(cluster):
		return "it is resumed, and also gets what was committed while it was suspended"
	case p.old.Placement.Spec.Mode == v1alpha1.ModeObserve && p.placement.Spec.Mode != v1alpha1.ModeObserve:
		return fmt.Sprintf("mode %s also writes all that Observe has only reported", p.placement.Spec.Mode)
	}
	return ""
}

// resumes reports whether the change ends the suspension of a cluster that both versions have.
func (p *prediction) resumes(cluster string) bool {
	return whyFrozen(p.old.Placement, p.base.Clusters[cluster]) != "" && whyFrozen(p.placement, p.head.Clusters[cluster]) == ""
}

func (p *prediction) sameSelection(cluster string) bool {
	was, is := p.old.Placement.Spec, p.placement.Spec
	return equality.Semantic.DeepEqual(was.Clusters, is.Clusters) && equality.Semantic.DeepEqual(was.Scheduling, is.Scheduling) &&
		sameCluster(p.base.Clusters[cluster], p.head.Clusters[cluster])
}

func sameCluster(was, is *v1alpha1.SpokeCluster) bool {
	return was != nil && maps.Equal(was.Labels, is.Labels) && equality.Semantic.DeepEqual(was.Spec, is.Spec)
}

func sameContent(was, will *preview.Target) bool {
	return was != nil && will != nil && was.Err == nil && was.ContentID == will.ContentID
}

func contentOf(target *preview.Target) *plan.Content {
	if target == nil || target.Err != nil {
		return nil
	}
	return &target.Content
}

func selectionErrOf(target *preview.Target) error {
	if target == nil {
		return nil
	}
	return target.SelectionUnknown
}
