package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/plan"
	"pennant.dev/pennant/internal/text"
)

func newValidateCommand() *cobra.Command {
	var fleetPath string
	cmd := &cobra.Command{
		Use:   "validate [DIR]",
		Short: "Check a fleet repository, without a cluster",
		Long: `Check the repository at DIR (default: the current folder) as the hub would: the
objects in the Fleet's folder, and every Placement on every cluster that it selects.

Faults are printed with their file and line, and the exit code is 2. What only the
hub can know is reported as undetermined, and is not a fault.`,
		RunE: exitTwo(func(cmd *cobra.Command, args []string) error {
			preview, err := openPreview(args, fleetPath)
			if err != nil {
				return err
			}
			defer preview.close()
			preview.validateProjections()
			undetermined := 0
			for _, placement := range preview.contents.Placements {
				if !preview.validate(cmd.Context(), placement) {
					undetermined++
				}
			}
			preview.validateReplicated()
			if err := preview.report(cmd.ErrOrStderr()); err != nil {
				return err
			}
			summary := fmt.Sprintf("valid: %s, %s", text.Count(len(preview.contents.Placements), "Placement"), text.Count(len(preview.contents.Clusters), "cluster"))
			if undetermined > 0 {
				summary += fmt.Sprintf("; %s not fully checked", text.Count(undetermined, "Placement"))
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), summary)
			return err
		}),
	}
	addFleetPathFlag(cmd, &fleetPath)
	return cmd
}

// validate records a Placement's faults, and reports whether all of it could be checked.
func (p *preview) validate(ctx context.Context, placement *v1alpha1.Placement) (complete bool) {
	faults, notes := len(p.faults), len(p.notes)
	targets := p.plan(ctx, placement, p.contents.Clusters)
	if len(p.faults) > faults {
		return false
	}
	if len(targets) == 0 {
		p.notes = append(p.notes, "warning: "+p.locate(placement,
			&plan.FieldError{Field: "spec.clusters", Err: errors.New("selects none of the repository's SpokeClusters")}, nil))
	}
	complete = len(p.notes) == notes
	if !complete && placement.Spec.SourceRef == nil {
		if err := p.planner.Check(ctx, placement, p.source); err != nil {
			p.faults = append(p.faults, errors.New(p.locate(placement, err, nil)))
		}
	}
	return complete
}
