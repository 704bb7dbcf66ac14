package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/prune"
)

// pruneLimits returns the limits that the change of a Placement must keep to.
func (p *prediction) pruneLimits() (limits prune.Limits) {
	if p.old != nil && p.new != nil && p.old.Placement.Spec.Mode != v1alpha1.ModeObserve {
		limits.Own, limits.Earlier = p.placement.Spec.PruneLimit, p.old.Placement.Spec.PruneLimit
	}
	return limits
}

// holdPrunes holds all the new content of each Placement that deletes too much from some cluster. It needs every
// Placement's transitions, as objects may move between them.
func (c *comparison) holdPrunes() {
	var counter prune.Counter
	clusters, reasons := slices.Sorted(maps.Keys(c.transitions)), map[*Placement]string{}
	for _, cluster := range clusters {
		for _, t := range c.transitions[cluster] {
			if !t.limits.Set() || !t.delivers() || t.before == nil || reasons[t.summary] != "" {
				continue
			}
			deleted := counter.Compare(t.before, t.after)
			for _, other := range c.transitions[cluster] {
				if wanted := cmp.Or(other.postponed, other.after); other != t && wanted != nil && !other.broken && other.state != Undetermined {
					deleted = counter.Without(deleted, wanted)
				}
			}
			if limit := t.limits.Exceeded(deleted.Count(), deleted.Total); limit != "" {
				reasons[t.summary] = fmt.Sprintf("it deletes %s from %s, and %s: %s", deleted.Share(), cluster, limit, deleted.Names())
			}
		}
	}
	for _, cluster := range clusters {
		for _, t := range c.transitions[cluster] {
			if reason := reasons[t.summary]; reason != "" && t.delivers() {
				t.state = Held
				addRemark(&t.summary.Held, v1alpha1.GatePrune, c.cache.hashes.mask(reason), cluster)
			}
		}
	}
}

// delivers reports whether the cluster is known to get new content, which the agent applies.
func (t *transition) delivers() bool {
	return t.after != nil && t.after != t.before && (t.state == Applied || t.state == Held)
}
