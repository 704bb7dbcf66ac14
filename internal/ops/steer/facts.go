package steer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/history"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/ops/clusterlist"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// facts are what a viewer can read of the hub's inputs for one Placement. Its methods do no I/O.
type facts struct {
	placement *v1alpha1.Placement
	// verdicts and issued are by cluster. Content IDs are in the short form that Releases have.
	verdicts map[string]v1alpha1.Verdict
	issued   map[string]*rollout.Issued
	// history has only the newest Release, unless the request or a rollback in force names one.
	history  history.History
	approved []v1alpha1.PendingApproval
	clusters *clusterlist.List
}

func readFacts(ctx context.Context, hub client.Reader, p *v1alpha1.Placement, to int64) (_ *facts, err error) {
	var (
		bundles   v1alpha1.BundleList
		releases  v1alpha1.ReleaseList
		approvals v1alpha1.ApprovalList
	)
	namespace, own := client.InNamespace(p.Namespace), client.MatchingLabels{v1alpha1.LabelPlacement: p.Name}
	if err := hub.List(ctx, &bundles, namespace, own); err != nil {
		return nil, fmt.Errorf("reading its Bundles: %w", err)
	}
	if err := hub.List(ctx, &approvals, namespace); err != nil { // One that is made by hand has no label.
		return nil, fmt.Errorf("reading its Approvals: %w", err)
	}
	namesRelease := func(target v1alpha1.RollbackTarget) bool { return target.Release != 0 }
	if to != 0 || p.Status.Rollout != nil && slices.ContainsFunc(p.Status.Rollout.Rollbacks, namesRelease) {
		err = hub.List(ctx, &releases, namespace, own)
	} else if p.Status.Release != 0 {
		err = hub.List(ctx, &releases, namespace, client.MatchingFields{"metadata.name": v1alpha1.ReleaseName(p.Name, p.Status.Release)})
	}
	if err != nil {
		return nil, fmt.Errorf("reading its Releases: %w", err)
	}
	f := &facts{placement: p, verdicts: verdictsOf(p), issued: map[string]*rollout.Issued{}}
	if f.history, err = history.Read(releases.Items); err != nil {
		return nil, err
	}
	if f.clusters, err = clusterlist.Read(ctx, hub, p.Namespace); err != nil {
		return nil, err
	}
	for i := range bundles.Items {
		b := &bundles.Items[i]
		statement, _ := bundle.Peek(b.Spec.Envelope) // The hub too takes a damaged one for no statement.
		statement.ContentID, statement.History.Rejected = history.ShortID(statement.ContentID), history.ShortID(statement.History.Rejected)
		f.issued[b.Spec.Cluster] = pass.DescribeBundle(plan.InForce(p), b, &statement, time.Now())
	}
	for _, a := range approvals.Items {
		if a.Spec.PlacementRef.Name == p.Name && !a.Spec.Skip {
			f.approved = append(f.approved, v1alpha1.PendingApproval{Gate: a.Spec.Gate, PlanDigest: a.Spec.PlanDigest})
		}
	}
	return f, nil
}

// verdictsOf returns the hub's verdict on each cluster that is not ready.
func verdictsOf(p *v1alpha1.Placement) map[string]v1alpha1.Verdict {
	verdicts := map[string]v1alpha1.Verdict{}
	for _, verdict := range p.Status.Verdicts {
		for _, cluster := range verdict.Clusters {
			verdicts[cluster] = verdict
		}
	}
	return verdicts
}

// members returns those that pass a test, of the clusters that are selected or have yet to get their withdrawal.
func (f *facts) members(passes func(name string) bool) []string {
	return slices.DeleteFunc(sets.List(sets.KeySet(f.verdicts).Union(sets.KeySet(f.issued))), func(name string) bool {
		verdict := f.verdicts[name]
		runs := f.issued[name] != nil && f.issued[name].Action == bundle.Apply
		return verdict.Reason == rollout.ReasonDetached || !runs && (verdict.Leaving || verdict.Reason == "") || !passes(name)
	})
}

// view returns the Placement as package rollout takes it, without its stages. No cluster is suspended in it, so that
// a prediction includes what a cluster gets once it is resumed. The Placement must have status.rollout.
func (f *facts) view() rollout.Placement {
	p, held := f.placement, v1alpha1.ScopeOf(f.placement, v1alpha1.AnnotationHold)
	view := rollout.Placement{Deleting: p.DeletionTimestamp != nil, Held: held.All, Approved: f.approved, Attempt: p.Status.Rollout.Attempt, Previous: p.Status.Rollout}
	view.Releases = earlierContent{facts: f}
	for _, name := range f.members(func(name string) bool { return !f.verdicts[name].Leaving }) {
		view.Clusters = append(view.Clusters, rollout.Cluster{
			Name: name, Selected: true, Joined: f.verdicts[name].Reason != rollout.ReasonNotJoined,
			Held: held.Has(name), ContentID: f.wanted(name), Issued: f.issued[name],
		})
	}
	return view
}

// wanted returns the content that a selected cluster should run, or "" if that does not render.
func (f *facts) wanted(cluster string) string {
	if reason := f.verdicts[cluster].Reason; reason == rollout.ReasonRenderFailed || reason == rollout.ReasonEmptyTemplate {
		return ""
	}
	if newest := f.history.Find(f.placement.Status.Release); newest != nil && newest.Table[cluster].Content != "" {
		return newest.Table[cluster].Content
	}
	// For some seconds the Release lacks a cluster that has just been selected.
	issued := cmp.Or(f.issued[cluster], &rollout.Issued{})
	return cmp.Or(issued.History.Rejected, issued.ContentID, "unrecorded")
}

// stagedView is view with the stages and Releases, which need the clusters' labels.
func (f *facts) stagedView() (view rollout.Placement, err error) {
	view = f.view()
	if view.Strategy, err = rollout.Compile(plan.InForce(f.placement).Spec.Rollout); err != nil {
		return view, err
	}
	releases := earlierContent{facts: f, manual: sets.New[string]()}
	view.Releases = releases
	if view.Strategy == nil {
		return view, nil
	}
	for i, c := range view.Clusters {
		spoke := f.clusters.ByName[c.Name]
		if spoke == nil {
			return view, fmt.Errorf("the stage of cluster %s is not known, as its labels cannot be read: check that you have the role pennant-viewer, and that pennant-hub runs", c.Name)
		}
		view.Clusters[i].Stage = view.Strategy.StageOf(spoke.Labels)
		if view.Strategy.Stages[view.Clusters[i].Stage].Manual {
			releases.manual.Insert(c.Name)
		}
	}
	return view, nil
}

// earlierContent implements rollout.Releases.
type earlierContent struct {
	*facts
	// manual has the clusters whose stage needs approval.
	manual sets.Set[string]
}

func (e earlierContent) Has(release int64, cluster string) (bool, error) {
	entry := e.history.Find(release)
	if entry == nil || entry.Table[cluster].Content == "" {
		return false, errors.New("that Release has no content for it")
	}
	content := entry.Table[cluster].Content
	if e.issued[cluster].ContentID == content {
		return true, nil
	}
	return false, rollout.CheckReturn(e.history.Ran(cluster, content), entry.Status.Phase == v1alpha1.ReleaseComplete, e.manual.Has(cluster))
}

func (e earlierContent) Ran(release int64, cluster string) bool {
	entry := e.history.Find(release)
	return entry != nil && e.history.Ran(cluster, entry.Table[cluster].Content)
}

// Load takes it that the Release still renders, which only the hub can tell.
func (earlierContent) Load(int64, string) error { return nil }
