package diff

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/internal/delivery/object"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/ops/preview"
	"pennant.dev/pennant/renderer"
)

// comparison makes one Report.
type comparison struct {
	*Report
	// base and head are nil if it compares Releases, and archive is nil without a hub.
	base, head *preview.Fleet
	archive    *preview.Archive
	// transitions holds, by cluster, one for each Placement that is or will be there.
	transitions map[string][]*transition
	indexes     map[*objectSet]index
	pairs       map[[2]*objectSet][]object.ID
	hooks       map[*objectSet][]*renderer.Object
	cache       *objectCache
	grouped     map[changeKey]*Change
}

func newComparison(archive *preview.Archive) *comparison {
	return &comparison{
		Report:  &Report{Placements: []*Placement{}, Fleet: []FleetChange{}, Changes: []*Change{}, Errors: []string{}, Warnings: []string{}},
		archive: archive, cache: newObjectCache(),
		transitions: map[string][]*transition{}, indexes: map[*objectSet]index{}, pairs: map[[2]*objectSet][]object.ID{},
		hooks: map[*objectSet][]*renderer.Object{}, grouped: map[changeKey]*Change{},
	}
}

// Compare predicts what happens when head replaces base. It takes the clusters
// to be running base.
func Compare(ctx context.Context, base *preview.Base, head *preview.Fleet) (*Report, error) {
	c := newComparison(head.Archive())
	c.base, c.head, c.Base, c.Warnings = base.Fleet, head, base.Commit, append(c.Warnings, base.Warnings...)
	c.addFindings(head.Findings(base.Fleet))
	names := sets.New[string]()
	for _, placement := range slices.Concat(base.Placements, head.Placements) {
		names.Insert(placement.Name)
	}
	for _, name := range sets.List(names) {
		c.Placements = append(c.Placements, c.predict(ctx, name))
	}
	c.holdPrunes()
	if err := c.compareClusters(ctx); err != nil {
		return nil, err
	}
	c.warnOfOtherFleets()
	c.warnOfChangedIgnores()
	c.Fleet = compareFleets(base.Objects, head.Objects)
	c.finish()
	return c.Report, nil
}

// compareClusters adds the changes of objects, once every Placement has its transitions.
func (c *comparison) compareClusters(ctx context.Context) error {
	for _, cluster := range slices.Sorted(maps.Keys(c.transitions)) {
		if ctx.Err() != nil {
			break
		}
		if err := c.compareObjects(cluster); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// addFindings adds errors and warnings to the report. It leaves out an empty template, which is reported as
// held, and what is undetermined, which is reported only where it may have changed.
func (c *comparison) addFindings(findings []preview.Finding) {
	for _, finding := range findings {
		if finding.Severity == preview.Fault && !errors.Is(finding.Err, plan.ErrEmpty) {
			c.Errors = append(c.Errors, finding.Message)
		} else if finding.Severity == preview.Warning {
			c.Warnings = append(c.Warnings, finding.Message)
		}
	}
}

func (c *comparison) finish() {
	c.Placements = slices.DeleteFunc(c.Placements, func(p *Placement) bool {
		return p.Objects == Counts{} && len(p.Gained)+len(p.Lost)+len(p.Updated)+len(p.Held)+len(p.Untouched)+len(p.Undetermined) == 0
	})
	slices.SortStableFunc(c.Changes, func(a, b *Change) int {
		return cmp.Or(cmp.Compare(a.Placement, b.Placement), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	c.Changed = len(c.Placements)+len(c.Fleet) > 0
	for _, messages := range [][]string{c.Errors, c.Warnings} {
		for i := range messages {
			messages[i] = c.cache.hashes.mask(messages[i])
		}
	}
}
