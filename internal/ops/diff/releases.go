package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/fleetrepo"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/ops/preview"
	"pennant.dev/pennant/internal/protocol/bundle"
)

const notInGit = "its content differs in something that git does not show here, such as a label or value set by hand or by another Fleet, a property, a Secret or ConfigMap on the hub, or a decrypted or invented value"

// releaseComparison is one Placement's part in a comparison of Releases.
type releaseComparison struct {
	*comparison
	*releases
	summary *Placement
	// renderings is nil for a Release that could not be rendered, and failures then says why.
	renderings map[*v1alpha1.ReleaseSpec]*preview.Rendering
	failures   map[*v1alpha1.ReleaseSpec]error
}

// addSteps adds a Placement's steps to the report. The hub's content IDs have decided that each is a change. Rendering
// only finds out of what, so a failure to render never hides one.
func (c *comparison) addSteps(ctx context.Context, record *releases, steps []step) {
	r := &releaseComparison{
		comparison: c, releases: record, summary: newSummary(record.Placement.Name),
		renderings: map[*v1alpha1.ReleaseSpec]*preview.Rendering{}, failures: map[*v1alpha1.ReleaseSpec]error{},
	}
	c.Placements = append(c.Placements, r.summary)
	r.render(ctx, steps)
	for _, s := range steps {
		c.transitions[s.cluster] = append(c.transitions[s.cluster], r.transitionOf(s))
	}
	noteOpenings(r.summary, &record.Placement.Status)
	for _, group := range groupBy(steps, func(s step) string { return fmt.Sprintf("%p %p", s.from, s.to) }) {
		if from := group[0].from; from != nil && from.Number == 0 && from.PlacementSpec != nil {
			c.Warnings = append(c.Warnings, fmt.Sprintf("Placement %s: no Release of %s is kept, so it is rendered with the spec of the oldest that is", record.Placement.Name, versionOf(from)))
		}
		compared := Compared{From: versionOf(group[0].from), To: versionOf(group[0].to)}
		for _, s := range group {
			compared.Clusters = append(compared.Clusters, s.cluster)
		}
		r.summary.Compared = append(r.summary.Compared, compared)
		r.addFleetChanges(compared, r.renderings[group[0].from], r.renderings[group[0].to])
	}
}

// render renders each version once, for all its clusters.
func (r *releaseComparison) render(ctx context.Context, steps []step) {
	clusters := map[*v1alpha1.ReleaseSpec]sets.Set[string]{}
	var order []*v1alpha1.ReleaseSpec
	for _, s := range steps {
		for _, release := range []*v1alpha1.ReleaseSpec{s.from, s.to} {
			if release == nil {
				continue
			}
			if clusters[release] == nil {
				clusters[release], order = sets.New[string](), append(order, release)
			}
			clusters[release].Insert(s.cluster)
		}
	}
	for _, release := range order {
		r.renderings[release], r.failures[release] = r.archive.Render(ctx, r.Record, release, sets.List(clusters[release]))
	}
	// A commit that only mends a cluster's template starts no Release, so the Release's own commit may not render.
	again := false
	for i, s := range steps {
		if rendering := r.renderings[s.to]; rendering != nil && r.latest(s.to) != s.to {
			if err := rendering.Targets[s.cluster].Err; err != nil && !errors.Is(err, plan.ErrUndetermined) {
				steps[i].to, again = r.latest(s.to), true
			}
		}
	}
	if again {
		r.render(ctx, steps)
	}
}

func versionOf(release *v1alpha1.ReleaseSpec) *Version {
	if release == nil {
		return nil
	}
	return &Version{Release: release.Number, Revision: release.Revision}
}

func (r *releaseComparison) transitionOf(s step) *transition {
	summary := r.summary
	t := &transition{summary: summary, address: bundle.Placement{Namespace: r.Placement.Namespace, Name: r.Placement.Name}, state: Applied, orphan: s.orphan}
	switch {
	case s.from == nil:
		summary.Gained = append(summary.Gained, s.cluster)
	case s.to == nil:
		summary.Lost = append(summary.Lost, s.cluster)
	default:
		summary.Updated = append(summary.Updated, s.cluster)
	}
	if s.wait.reason != "" {
		t.state = Held
		addRemark(&summary.Held, s.wait.gate, s.wait.reason, s.cluster)
	}
	was, wasKnown := r.targetOf(s.from, s.cluster)
	will, willKnown := r.targetOf(s.to, s.cluster)
	switch {
	case !wasKnown || !willKnown:
		t.broken = true
		return t
	case sameContent(was, will):
		addRemark(&summary.Undetermined, "", notInGit, s.cluster)
		t.before, t.after = &was.Content, &was.Content
		return t
	}
	t.before, t.after = contentOf(was), contentOf(will)
	if cmp.Or(t.after, t.before).Policy.Mode == v1alpha1.ModeObserve {
		t.state = Observed
	}
	for _, release := range []*v1alpha1.ReleaseSpec{s.from, s.to} {
		if rendering := r.renderings[release]; rendering != nil && rendering.Doubts[s.cluster] != "" {
			t.state = Undetermined
			addRemark(&summary.Undetermined, "", rendering.Doubts[s.cluster], s.cluster)
			break
		}
	}
	return t
}

// targetOf returns a cluster's content in a Release, which is nil for no Release. If that cannot be rendered, it
// reports why and returns false.
func (r *releaseComparison) targetOf(release *v1alpha1.ReleaseSpec, cluster string) (_ *preview.Target, known bool) {
	if release == nil {
		return nil, true
	}
	err := r.failures[release]
	if err == nil {
		target := r.renderings[release].Targets[cluster]
		if err = target.Err; err == nil {
			r.cache.hashes.add(target.Content)
			return target, true
		}
	}
	problem := fmt.Sprintf("%s cannot be rendered here", versionOf(release))
	if errors.Is(err, plan.ErrUndetermined) {
		addRemark(&r.summary.Undetermined, "", fmt.Sprintf("%s: %v", problem, err), cluster)
		return nil, false
	}
	addRemark(&r.summary.Undetermined, "", problem, cluster)
	if message := fmt.Sprintf("Placement %s: %s: %v", r.Placement.Name, problem, err); len(r.Errors) < maxRenderErrors && !slices.Contains(r.Errors, message) {
		r.Errors = append(r.Errors, message)
	}
	return nil, false
}

// maxRenderErrors bounds a report's errors, because every cluster could have a different one.
const maxRenderErrors = 20

// addFleetChanges lists what differs in the Placement's spec, and in what git says of the clusters. A change of the mode
// or the health checks shows nowhere else.
func (r *releaseComparison) addFleetChanges(compared Compared, from, to *preview.Rendering) {
	if from == nil || to == nil {
		return
	}
	var changes []FleetChange
	// Neither conversion can fail, as the specs were decoded from JSON.
	was, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&from.Spec)
	is, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&to.Spec)
	if fields := changedFields("spec", was, is); len(fields) > 0 {
		changes = append(changes, FleetChange{Kind: "Placement", Action: Changed, Names: []string{r.Placement.Name}, Fields: fields})
	}
	names := sets.New(compared.Clusters...)
	clustersOf := func(rendering *preview.Rendering) []fleetrepo.Object {
		return slices.DeleteFunc(slices.Clone(rendering.FleetObjects), func(o fleetrepo.Object) bool {
			return o.Content.GetKind() != "SpokeCluster" || !names.Has(o.Content.GetName())
		})
	}
	for _, change := range append(changes, compareFleets(clustersOf(from), clustersOf(to))...) {
		change.Note = fmt.Sprintf("since %s", compared.From)
		if change.Action == Changed {
			r.Fleet = append(r.Fleet, change)
		}
	}
}

// reportSteps ends a comparison of Releases.
func (c *comparison) reportSteps(ctx context.Context) (*Report, error) {
	if err := c.compareClusters(ctx); err != nil {
		return nil, err
	}
	bases := sets.New[string]()
	for _, p := range c.Placements {
		for _, compared := range p.Compared {
			if compared.From != nil {
				bases.Insert(preview.CommitOf(compared.From.Revision))
			}
		}
	}
	if bases.Len() == 1 {
		c.Base, _ = bases.PopAny()
	}
	c.Warnings = append(c.Warnings, c.archive.Warnings...)
	c.finish()
	return c.Report, nil
}
