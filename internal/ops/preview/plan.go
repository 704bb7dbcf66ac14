package preview

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/publish"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/delivery/selection"
)

// Result is one Placement's plan.
type Result struct {
	Placement *v1alpha1.Placement
	// Err stalls the whole Placement, which then has no Targets.
	Err error
	// Targets are sorted by name.
	Targets  []Target
	Warnings []string
	Strategy *rollout.Strategy
	// Incumbents are the clusters that already have a Bundle of this Placement on the hub. It is nil without a hub.
	Incumbents sets.Set[string]
	// Choice is nil without spec.scheduling, or without a hub.
	Choice *selection.Choice

	fleet *Fleet
	// reads is nil if the template's repository is not checked out.
	reads *reads
	// lacksData is true if a Secret or a ConfigMap is undetermined, so that the plan has stopped before its build.
	lacksData bool
	// templateErr is an error in the template that does not depend on the cluster. It is looked for only if no cluster
	// could be both selected and rendered for certain.
	templateErr error
	// sample is rendered under the same condition.
	sample *sample
}

// Target is one selected cluster, with the content that it gets.
type Target struct {
	plan.Target
	// ContentID is equal for equal Content, and empty with an Err.
	ContentID string
	// SelectionUnknown, if set, says why only the hub can tell whether the cluster is selected. The other fields then
	// say what the cluster gets if it is.
	SelectionUnknown error
}

// undetermined is an error that matches plan.ErrUndetermined, with its own message.
type undetermined string

func (u undetermined) Error() string      { return string(u) }
func (undetermined) Is(target error) bool { return target == plan.ErrUndetermined }

// PlanOptions limit a plan to one cluster, or describe the state that it starts from.
type PlanOptions struct {
	// Cluster is the only one to render. Selection and scheduling still see all.
	Cluster string
	// After is the version of the Fleet that this one replaces. Running are the clusters that ran the Placement in that
	// version.
	After   *Fleet
	Running sets.Set[string]
}

// Plan selects a Placement's clusters, and renders it for them.
func (f *Fleet) Plan(ctx context.Context, placement *v1alpha1.Placement, options PlanOptions) *Result {
	result := &Result{Placement: placement, fleet: f}
	if hub := f.repository.options.Hub; hub != nil {
		result.Incumbents = hub.incumbents[placement.Name].Clone()
	}
	result.Err = result.plan(ctx, options)
	if result.Err != nil {
		result.Targets = nil
	}
	return result
}

func (r *Result) plan(ctx context.Context, options PlanOptions) (err error) {
	if err := r.fleet.defaultsErrs[r.Placement.Name]; err != nil {
		return err
	}
	if r.Strategy, err = rollout.Compile(r.Placement.Spec.Rollout); err != nil {
		return &locatedError{"spec.rollout.stages", err}
	}
	if cycle := rollout.Cycle(r.Placement.Name, slices.Concat(r.fleet.Placements, r.fleet.otherPlacements)); cycle != nil {
		return &plan.FieldError{Field: "spec.dependsOn", Err: fmt.Errorf("goes in a circle: %s", strings.Join(cycle, " -> "))}
	}
	input := plan.Input{Placement: r.Placement, Clusters: r.fleet.clusterList(), Sets: maps.Clone(r.fleet.Sets)}
	input.Assumed = r.fleet.repository.options.Assumed
	if r.fleet.grantsAreUnknown() {
		grant := standInGrant(r.Placement.Namespace)
		input.Sets[grant.Name] = grant
	}
	if err := r.selectClusters(input, options); err != nil {
		return err
	}
	if options.Cluster != "" {
		r.Targets = slices.DeleteFunc(r.Targets, func(t Target) bool { return t.Cluster.Name != options.Cluster })
	}
	if err := r.render(ctx, input, options); err != nil || !r.fleet.grantsAreUnknown() {
		return err
	}
	return errGrantsUnknown
}

// selectClusters fills Targets with the clusters that are selected, or may be.
func (r *Result) selectClusters(input plan.Input, options PlanOptions) error {
	if r.Incumbents != nil {
		input.Incumbents = r.Incumbents.Union(options.Running)
	}
	var unknown error
	if ref := r.Placement.Spec.Clusters.ClusterSetRef; ref != nil && r.fleet.setIsUnknown(ref.Name, options.After) {
		input.Sets[ref.Name] = setOfAllClusters(ref.Name)
		unknown = &plan.FieldError{Field: "spec.clusters.clusterSetRef", Err: undetermined(fmt.Sprintf("ClusterSet %s is not in the repository", ref.Name))}
	}
	input.Placement = r.fleet.repository.options.Hub.narrowToSet(input.Placement)
	input.Facts = r.fleet.repository.options.Hub.factsFor(r.Placement)
	chosen, err := plan.Select(input)
	if err != nil {
		return err
	}
	r.Choice = chosen.Choice
	if !r.fleet.Live() && r.Placement.Spec.Scheduling == nil && options.Running.Len() > 0 {
		// Select again among the clusters that already run the Placement. A where condition on properties does not
		// evict those, so their selection is certain even if the properties are unknown.
		input.Incumbents = options.Running
		input.Clusters = slices.DeleteFunc(input.Clusters, func(c *v1alpha1.SpokeCluster) bool { return !options.Running.Has(c.Name) })
		kept, err := plan.Select(input)
		if err != nil {
			return err
		}
		chosen.Targets = append(slices.DeleteFunc(chosen.Targets, func(t plan.Target) bool { return options.Running.Has(t.Cluster.Name) }), kept.Targets...)
	}
	for _, selected := range chosen.Targets {
		target := Target{Target: selected, SelectionUnknown: unknown}
		if errors.Is(target.Err, plan.ErrUndetermined) {
			target.SelectionUnknown, target.Err = target.Err, nil
		}
		r.Targets = append(r.Targets, target)
	}
	slices.SortFunc(r.Targets, func(a, b Target) int { return strings.Compare(a.Cluster.Name, b.Cluster.Name) })
	return nil
}

// setIsUnknown reports whether a ClusterSet that the repository lacks may still exist on the hub. It is false for a set
// that git has just dropped, because the hub deletes that one. A tenant is shown only the sets that grant it clusters.
func (f *Fleet) setIsUnknown(name string, previous *Fleet) bool {
	allShown := f.Live() && f.repository.options.Hub.members == nil
	return f.Sets[name] == nil && !allShown && (previous == nil || !previous.Defines("ClusterSet", name))
}

// render fills in each Target's content. It plans with selection turned off, so that a cluster whose selection is
// unknown gets content too.
func (r *Result) render(ctx context.Context, input plan.Input, options PlanOptions) error {
	pending := map[string]*Target{}
	input.Clusters = nil
	for i := range r.Targets {
		if target := &r.Targets[i]; target.Err == nil {
			pending[target.Cluster.Name], input.Clusters = target, append(input.Clusters, target.Cluster)
		}
	}
	source := r.fleet.templateSource(r.Placement)
	if source == nil {
		ref := r.Placement.Spec.SourceRef
		for _, target := range pending {
			target.Err = undetermined(fmt.Sprintf("the template is in %s %s: pass --source %[2]s=DIR", ref.Kind, ref.Name))
		}
		return nil
	}
	r.reads = newReads(source)
	input.Source, input.Placement = r.reads, r.Placement.DeepCopy()
	input.Placement.Spec.Clusters, input.Placement.Spec.Scheduling = v1alpha1.ClusterSelection{All: true}, nil
	repository := r.fleet.repository
	input.Data, input.LocalCharts = r.fleet.dataReaderFor(r.Placement.Name), repository.options.Charts != ""
	planner := repository.planner
	rendered, err := planner.Plan(ctx, input)
	if err != nil {
		return err
	}
	r.Warnings = rendered.Warnings
	for _, made := range rendered.Targets {
		target := pending[made.Cluster.Name]
		target.Target = made
		if _, unknown := errors.AsType[*UnknownDataError](made.Err); unknown {
			r.lacksData = true
		}
		if made.Err == nil {
			target.ContentID, target.Err = publish.ContentID(nil, made.Content, "")
		}
	}
	if !slices.ContainsFunc(r.Targets, func(t Target) bool { return t.SelectionUnknown == nil && !errors.Is(t.Err, plan.ErrUndetermined) }) {
		if err := planner.Check(ctx, r.Placement, r.reads); !errors.Is(err, plan.ErrUndetermined) {
			r.templateErr = err
		}
		if options.Cluster == "" {
			r.renderSample(ctx, input)
		}
	}
	return nil
}

// locatedError attaches a field to an error, to find its line. Unlike plan.FieldError, it leaves the message as it is.
type locatedError struct {
	field string
	error
}

func (e *locatedError) Unwrap() error { return e.error }
