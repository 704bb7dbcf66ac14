package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/fleetrepo"
	"pennant.dev/pennant/internal/plan"
	"pennant.dev/pennant/internal/selection"
	"pennant.dev/pennant/internal/text"
	"pennant.dev/pennant/renderer"
	"pennant.dev/pennant/sources"
)

// preview plans a working tree as the hub would plan it once committed.
type preview struct {
	source   *sources.Snapshot
	contents *fleetrepo.Contents
	renderer *renderer.Renderer
	planner  *plan.Planner
	// faults would fail on the hub; notes are what only the hub can settle.
	faults []error
	notes  []string
}

func addFleetPathFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "path", v1alpha1.DefaultFleetPath, "the Fleet's folder, from DIR")
}

// openPreview reads the repository whose root is the only argument, or else the current folder.
func openPreview(args []string, fleetPath string) (*preview, error) {
	dir := "."
	if len(args) > 1 {
		return nil, errors.New("name one folder: the repository's root")
	} else if len(args) == 1 {
		dir = args[0]
	}
	source, err := sources.FromDir(dir)
	if err != nil {
		return nil, err
	}
	contents, err := fleetrepo.Load(source, fleetPath, v1alpha1.FleetNamespace)
	if err != nil {
		return nil, err
	}
	r := renderer.New(renderer.Options{Lazy: true})
	return &preview{source: source, contents: contents, renderer: r, planner: plan.New(r)}, nil
}

func (p *preview) close() { p.renderer.Close() }

// plan returns the targets that are rendered or undetermined, and notes the rest as faults.
func (p *preview) plan(ctx context.Context, placement *v1alpha1.Placement, clusters []*v1alpha1.SpokeCluster) []plan.Target {
	sets := selection.Sets{v1alpha1.AllClusters: {Spec: v1alpha1.ClusterSetSpec{All: true}}}
	for _, set := range p.contents.Sets {
		sets[set.Name] = set
	}
	input := plan.Input{Placement: placement, Clusters: clusters, Sets: sets, Source: p.source}
	var result plan.Plan
	var err error
	if ref := placement.Spec.SourceRef; ref == nil {
		result, err = p.planner.Plan(ctx, input)
	} else if result, err = plan.Select(input); err == nil {
		for i := range result.Targets {
			result.Targets[i].Err = otherSourceError{ref.Name}
		}
	}
	if err != nil {
		p.faults = append(p.faults, errors.New(p.locate(placement, err, nil)))
		return nil
	}
	var targets []plan.Target
	var errs []error
	affected := map[string][]string{}
	for _, target := range result.Targets {
		if target.Err == nil || isUndetermined(target.Err) {
			targets = append(targets, target)
		}
		if target.Err != nil {
			message := target.Err.Error()
			if affected[message] = append(affected[message], target.Cluster.Name); len(affected[message]) == 1 {
				errs = append(errs, target.Err)
			}
		}
	}
	p.record(placement, errs, affected)
	return targets
}

func (p *preview) record(placement *v1alpha1.Placement, errs []error, affected map[string][]string) {
	const shown = 10
	faults := 0
	for _, err := range errs {
		if isUndetermined(err) {
			p.notes = append(p.notes, "undetermined: "+p.locate(placement, err, affected[err.Error()]))
		} else if faults++; faults <= shown {
			p.faults = append(p.faults, errors.New(p.locate(placement, err, affected[err.Error()])))
		}
	}
	if faults > shown {
		p.faults = append(p.faults, fmt.Errorf("and %d more errors in Placement %s", faults-shown, placement.Name))
	}
}

// otherSourceError stands for a template that is not in the working tree.
type otherSourceError struct{ name string }

func (e otherSourceError) Error() string {
	return fmt.Sprintf("the template is in GitRepository %q, which only the hub fetches", e.name)
}

func isUndetermined(err error) bool {
	_, otherSource := errors.AsType[otherSourceError](err)
	return otherSource || errors.Is(err, plan.ErrUndetermined)
}

// locate words an error with the Placement's file and line, and the clusters that it affects.
func (p *preview) locate(placement *v1alpha1.Placement, err error, clusters []string) string {
	field := ""
	if inField, ok := errors.AsType[*plan.FieldError](err); ok {
		field = inField.Field
	}
	subject := "Placement " + placement.Name
	if len(clusters) > 0 {
		subject += " on " + text.Sample(clusters, 5)
	}
	for _, object := range p.contents.Objects {
		if object.Content.GetKind() == "Placement" && object.Content.GetName() == placement.Name {
			subject = fmt.Sprintf("%s: %s", object.PlaceOf(p.source, field), subject)
		}
	}
	return fmt.Sprintf("%s: %v", subject, err)
}

// report prints the notes, and returns the faults.
func (p *preview) report(stderr io.Writer) error {
	for _, note := range p.notes {
		fmt.Fprintln(stderr, text.Block(note))
	}
	return errors.Join(p.faults...)
}

// exitTwo gives any error of a command the exit code 2.
func exitTwo(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := run(cmd, args); err != nil {
			return exitError{code: 2, err: err}
		}
		return nil
	}
}
