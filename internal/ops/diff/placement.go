package diff

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/window"
	"pennant.dev/pennant/internal/ops/preview"
)

// prediction is one Placement, before and after.
type prediction struct {
	*comparison
	summary *Placement
	// old or new is nil if the Placement is added or deleted.
	old, new *preview.Result
	// placement is the spec that the hub will follow: the old one, if it is deleted.
	placement     *v1alpha1.Placement
	before, after map[string]*preview.Target
	// sameInputs is true if nothing that all its clusters read has changed.
	sameInputs bool
	holds      map[string]hold
	// windows is nil if there are none.
	windows *window.Rules
}

func newSummary(name string) *Placement {
	return &Placement{Name: name, Gained: []string{}, Lost: []string{}, Updated: []string{}, Held: []Remark{}, Untouched: []Remark{}, Undetermined: []Remark{}}
}

func (c *comparison) predict(ctx context.Context, name string) *Placement {
	p := &prediction{comparison: c, summary: newSummary(name)}
	if p.placement = c.base.Placement(name); p.placement != nil {
		p.old = c.base.Plan(ctx, p.placement, preview.PlanOptions{})
	}
	p.before = c.targetsOf(p.old)
	if placement := c.head.Placement(name); placement != nil {
		running := sets.KeySet(p.before)
		maps.DeleteFunc(running, func(cluster string, _ sets.Empty) bool { return p.before[cluster].SelectionUnknown != nil })
		p.placement, p.new = placement, c.head.Plan(ctx, placement, preview.PlanOptions{After: c.base, Running: running})
	}
	p.after = c.targetsOf(p.new)
	p.sameInputs = p.haveSameInputs()
	if p.new != nil {
		// Warnings about a Placement that is left alone would be on every pull request.
		c.addFindings(slices.DeleteFunc(p.new.Findings(), func(f preview.Finding) bool { return p.sameInputs && f.Severity == preview.Warning }))
	}
	p.findHolds()
	p.windows = c.head.Windows(p.placement, time.Now())
	p.noteMoves()
	p.noteUnknownClusters()
	for _, cluster := range sets.List(sets.KeySet(p.before).Union(sets.KeySet(p.after))) {
		c.transitions[cluster] = append(c.transitions[cluster], p.transitionOn(cluster))
	}
	p.warnOfRedelivery(ctx)
	p.warnOfWaitingChange()
	return p.summary
}

func (c *comparison) targetsOf(result *preview.Result) map[string]*preview.Target {
	targets := map[string]*preview.Target{}
	if result != nil {
		for i := range result.Targets {
			target := &result.Targets[i]
			targets[target.Cluster.Name] = target
			c.cache.hashes.add(target.Content)
		}
	}
	return targets
}

func (p *prediction) haveSameInputs() bool {
	if p.old == nil || p.new == nil || !equality.Semantic.DeepEqual(p.old.Placement.Spec, p.placement.Spec) {
		return false
	}
	if ref := p.placement.Spec.Clusters.ClusterSetRef; ref != nil {
		was, is := p.base.Sets[ref.Name], p.head.Sets[ref.Name]
		if (was == nil) != (is == nil) || (was != nil && !equality.Semantic.DeepEqual(was.Spec, is.Spec)) {
			return false
		}
	}
	return p.new.SameTemplate(p.old)
}

// noteUnknownClusters adds a remark if a change may reach clusters that the preview does not know of, so
// that it is not reported as no change.
func (p *prediction) noteUnknownClusters() {
	switch {
	case p.sameInputs:
		if p.placement.Spec.Scheduling != nil && !p.head.Live() && !sets.KeySet(p.before).Equal(sets.KeySet(p.after)) {
			addRemark(&p.summary.Undetermined, "", "the candidates for spec.scheduling change, and with them perhaps the hub's choice", "")
		}
	case p.new != nil && errors.Is(p.new.Err, plan.ErrUndetermined):
		addRemark(&p.summary.Undetermined, "", p.new.Err.Error(), "")
	case p.new != nil && p.new.Err != nil:
	case len(p.before)+len(p.after) == 0 && !p.head.Live():
		addRemark(&p.summary.Undetermined, "", "it selects none of the repository's SpokeClusters, but the hub may have others", "")
	case p.old != nil && p.old.Err != nil:
		addRemark(&p.summary.Undetermined, "", "the base stalls it, so it may also run on, and leave, other clusters, and what others have kept for it may now be deleted", "")
	case p.old != nil && p.new != nil && !p.new.SameSource(p.old):
		addRemark(&p.summary.Undetermined, "", "its source changes, so the hub will fetch other files", "")
	}
}

// addRemark adds a cluster, if any, to the Remark with that reason, which it creates if need be.
func addRemark(remarks *[]Remark, gate, reason, cluster string) {
	i := slices.IndexFunc(*remarks, func(r Remark) bool { return r.Reason == reason })
	if i < 0 {
		i, *remarks = len(*remarks), append(*remarks, Remark{Gate: gate, Reason: reason, Clusters: []string{}})
	}
	if cluster != "" {
		(*remarks)[i].Clusters = append((*remarks)[i].Clusters, cluster)
	}
}
