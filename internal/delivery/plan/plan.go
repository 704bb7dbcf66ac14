// Package plan decides what each cluster gets from a Placement. The hub and the
// command line both call it, so the preview is the result.
package plan

import (
	"context"
	"errors"
	"io/fs"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/fair"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/expr"
	"pennant.dev/pennant/renderer"
)

// Errors that callers tell apart with errors.Is.
var (
	// ErrEmpty is a Target's error if its template renders nothing, unless emptyPolicy is Prune.
	ErrEmpty = errors.New("the template renders no objects")
	// ErrUndetermined is a Target's error if it needs properties that its cluster has not reported.
	ErrUndetermined = expr.ErrUndetermined
	// ErrTransient is a Target's error if a retry could fix it.
	ErrTransient = renderer.ErrTransient
	// ErrNotGranted is Plan's error if the Placement's namespace may reach no cluster.
	ErrNotGranted = selection.ErrNotGranted
)

// FieldError is an error in one field of the Placement itself, such as "spec.values.replicas".
type FieldError = expr.FieldError

// Input is everything that a plan depends on. Plan changes none of it.
type Input struct {
	Placement *v1alpha1.Placement
	Clusters  []*v1alpha1.SpokeCluster
	Sets      selection.Sets
	// Incumbents are the clusters that run the Placement now. If nil, that is not
	// known, and what hangs on it is undetermined.
	Incumbents sets.Set[string]
	// Facts are read only for a Placement with spec.scheduling.
	Facts  selection.Facts
	Source fs.FS
	// Secrets reads a Secret of the Placement's namespace. It is nil without a hub.
	Secrets func(ctx context.Context, name string) (map[string][]byte, error)
	// Data reads the Secrets and ConfigMaps of valuesFrom and substitute.from. If nil, they are undetermined.
	Data DataReader
	// LocalCharts says that the renderer downloads no chart, and so needs no credentials for one.
	LocalCharts bool
	// Seed is the hub's secret, from which the values that charts invent are
	// derived. It is nil without a hub.
	Seed []byte
	// Assumed is what charts see of clusters that have reported nothing. It is for previews.
	Assumed renderer.Capabilities
	// Earlier, if set, is a plan whose clusters have not been changed in place since.
	// It saves rendering what has not changed, and has no bearing on the result.
	Earlier Plan
}

// Plan has one Target for each selected cluster, sorted by name.
type Plan struct {
	Targets []Target
	// Choice is set for a Placement with spec.scheduling, if its incumbents are known.
	Choice *selection.Choice
	// Warnings are about the template, without repeats, and at most ten.
	Warnings []string
	// Data has the version of each Secret and ConfigMap that it was made from. If one could not be read, it is left
	// out, and no Target has content.
	Data map[DataKey]DataVersion

	// placement is what it was made from, for the next plan.
	placement *v1alpha1.Placement
}

// Target is one cluster's content, or the reason why it has none.
type Target struct {
	Cluster *v1alpha1.SpokeCluster
	Content Content
	Err     error
	// Reused is true if Content is the earlier plan's.
	Reused bool
}

// Content is what one cluster is to run.
type Content struct {
	// Shared holds the objects with no expressions. Clusters with the same build have the same pointer.
	Shared *renderer.ObjectSet
	// Own holds the objects that expressions made for this cluster.
	Own []renderer.Object
	// DefaultNamespace is for namespaced objects that still name none. It may be empty.
	DefaultNamespace string
	Policy           Policy

	build     *renderer.Build
	positions []int // of Own, in build order
	origin    origin
	// warnings are about this cluster's values.
	warnings []string
}

// Objects returns all the objects, in build order.
func (c Content) Objects() []renderer.Object {
	var shared []renderer.Object
	if c.Shared != nil {
		shared = c.Shared.Objects
	}
	all := make([]renderer.Object, 0, len(shared)+len(c.Own))
	for i, own := range c.Own {
		before := len(shared)
		if i < len(c.positions) {
			before = min(before, c.positions[i]-len(all))
		}
		all, shared = append(append(all, shared[:before]...), own), shared[before:]
	}
	return append(all, shared...)
}

// Planner plans Placements. It is safe for concurrent use.
type Planner struct {
	renderer *renderer.Renderer
}

// New returns a Planner that builds with r.
func New(r *renderer.Renderer) *Planner { return &Planner{renderer: r} }

// Plan renders a Placement for each cluster that it selects. The error is for
// faults of the whole Placement; one cluster's fault is its Target's Err.
func (p *Planner) Plan(ctx context.Context, input Input) (Plan, error) {
	plan, _, err := p.plan(ctx, input)
	return plan, err
}

func (p *Planner) plan(ctx context.Context, input Input) (Plan, *run, error) {
	plan, spec, err := selectTargets(input)
	run, earlier := p.newRun(input, spec), input.earlierTargets()
	var tooSlow []error
	for i := range plan.Targets {
		target := &plan.Targets[i]
		if target.Err != nil {
			continue
		}
		if target.Content, target.Reused = run.reuse(ctx, earlier, target.Cluster); target.Reused {
			continue
		}
		if len(tooSlow) == maxTooSlow {
			target.Err = tooSlow[0]
			continue
		}
		fair.Compute(ctx, func(ctx context.Context) { target.Content, target.Err = run.explainedContent(ctx, target.Cluster) })
		if errors.Is(target.Err, expr.ErrTooSlow) {
			tooSlow = append(tooSlow, target.Err)
		} else {
			tooSlow = nil
		}
	}
	plan.Warnings = run.warnings
	plan.placement = &v1alpha1.Placement{Spec: *input.Placement.Spec.DeepCopy()}
	plan.placement.CreationTimestamp = input.Placement.CreationTimestamp
	if run.data != nil {
		plan.Data = run.data.versions
	}
	return plan, run, err
}

// Check builds a Placement's template for no cluster, to find the faults that
// any would meet. It skips charts, which need a cluster's values, and a template
// whose path or patch targets hold expressions.
func (p *Planner) Check(ctx context.Context, placement *v1alpha1.Placement, source fs.FS) error {
	spec, err := compileSpec(&placement.Spec)
	if err != nil || !spec.constantBuild() {
		return err
	}
	template, err := spec.template(nil, spec.layers[:1])
	if err != nil {
		return err
	}
	if renderer.HoldsChart(source, template.Path) {
		return nil
	}
	_, err = p.newRun(Input{Placement: placement, Source: source}, spec).build(ctx, template, "")
	return err
}
