package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/ops/steer"
)

// steerFlags are those of every steering command.
type steerFlags struct {
	*hubFlags
	reason, output string
}

func addSteerFlags(cmd *cobra.Command) *steerFlags {
	flags := &steerFlags{hubFlags: addNamespacedHubFlags(cmd, 30*time.Second)}
	cmd.Flags().StringVar(&flags.reason, "reason", "", "why, for pennant history")
	cmd.Flags().StringVarP(&flags.output, "output", "o", "text", "text or json")
	return flags
}

// steerer connects to the hub, and asks it for the user's name.
func (f *steerFlags) steerer(cmd *cobra.Command) (_ steer.Steerer, namespace string, _ error) {
	switch {
	case f.output != "text" && f.output != "json":
		return steer.Steerer{}, "", exitError{code: 2, err: fmt.Errorf("unknown output %q: use text or json", f.output)}
	case len(f.reason) > steer.MaxReasonBytes:
		return steer.Steerer{}, "", exitError{code: 2, err: fmt.Errorf("--reason may have at most %d bytes", steer.MaxReasonBytes)}
	}
	hub, namespace, err := f.connect()
	if err != nil {
		return steer.Steerer{}, "", err
	}
	ctx, cancel := f.withTimeout(cmd.Context())
	defer cancel()
	user, err := steer.WhoAmI(ctx, hub)
	if err != nil { // That is no reason to let an incident go on.
		fmt.Fprintln(cmd.ErrOrStderr(), "warning: your name will not be recorded:", err)
	}
	return steer.Steerer{Hub: hub, User: user, Reason: f.reason}, namespace, nil
}

// steerOutcome is what a command did to one object, and an element of its -o json.
type steerOutcome struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Done bool   `json:"done"`
	steer.Result

	err error
}

func outcomeOf(kind, name string, result steer.Result, err error) steerOutcome {
	if err != nil {
		result.Message = err.Error()
	}
	return steerOutcome{Kind: kind, Name: name, Done: err == nil, Result: result, err: err}
}

// print returns an error for each outcome that is not done.
func (f *steerFlags) print(cmd *cobra.Command, outcomes ...steerOutcome) error {
	var failures []error
	for _, outcome := range outcomes {
		if !outcome.Done {
			failures = append(failures, fmt.Errorf("cannot %s %s %s: %w", failedVerb(cmd.Name(), outcome), outcome.Kind, outcome.Name, outcome.err))
		} else if f.output == "text" {
			fmt.Fprintf(cmd.OutOrStdout(), "%s %s: %s\n", outcome.Kind, outcome.Name, text.Line(outcome.Message, 4096))
		}
	}
	if f.output == "json" {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		failures = append(failures, encoder.Encode(outcomes))
	}
	return errors.Join(failures...)
}

// failedVerb returns the words after "cannot". A rollback that some clusters lack is in force for the others.
func failedVerb(command string, outcome steerOutcome) string {
	switch {
	case command != "rollback":
		return command
	case len(outcome.Unreached) > 0:
		return "finish the rollback of"
	}
	return "roll back"
}

// steerPlacement reads a Placement, and acts on it. preview, if set, runs in between, outside the timeout.
func (f *steerFlags) steerPlacement(cmd *cobra.Command, name string, preview func(*v1alpha1.Placement), request steer.Request) error {
	steerer, namespace, err := f.steerer(cmd)
	if err != nil {
		return err
	}
	var placement v1alpha1.Placement
	if err := steerer.Hub.Get(cmd.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &placement); apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no Placement %s in namespace %s: correct the name, or pass -n", name, namespace)
	} else if err != nil {
		return err
	}
	if preview != nil {
		preview(&placement)
	}
	ctx, cancel := f.withTimeout(cmd.Context())
	defer cancel()
	result, err := steerer.Do(ctx, &placement, request)
	return f.print(cmd, outcomeOf("Placement", name, result, err))
}

func newApproveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "approve PLACEMENT", Short: "Show a Placement's held stage, withdrawal, pruning or failover, and let it through", Args: cobra.ExactArgs(1)}
	flags := addSteerFlags(cmd)
	planDigest := cmd.Flags().String("plan", "", "approve only if the held plan has this digest (status.pendingApproval.planDigest)")
	noDiff := cmd.Flags().Bool("no-diff", false, "do not show what is approved, which needs the repository")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		preview := func(p *v1alpha1.Placement) {
			pending := p.Status.PendingApproval
			if *noDiff || flags.output != "text" || pending == nil || *planDigest != "" && *planDigest != pending.PlanDigest {
				return
			}
			if err := showPendingDiff(cmd, flags.hubFlags, p); err != nil {
				fmt.Fprintln(cmd.ErrOrStderr(), "warning: cannot show the diff:", err)
			}
		}
		return flags.steerPlacement(cmd, args[0], preview, steer.Request{Type: v1alpha1.ActionApprove, PlanDigest: *planDigest})
	}
	return cmd
}

func newSkipCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "skip PLACEMENT {--stage STAGE | --window}", Short: "Pass a stage or the DeliveryWindows that block a change, for this change only", Args: cobra.ExactArgs(1),
		Long: `Pass the stage that the present change has reached, as when its clusters are offline,
so that the later stages go on. Its clusters still get the change when they can.
With --window, let the present change or withdrawal through its DeliveryWindows.

This needs the right to approve; for a window of the namespace fleet, in that namespace.`,
	}
	flags := addSteerFlags(cmd)
	stage := cmd.Flags().String("stage", "", "the stage to pass")
	window := cmd.Flags().Bool("window", false, "override the DeliveryWindows that hold the change")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if (*stage != "") == *window {
			return exitError{code: 2, err: errors.New("either name the stage with --stage, or pass --window")}
		}
		return flags.steerPlacement(cmd, args[0], nil, steer.Request{Type: v1alpha1.ActionSkip, Stage: *stage, Window: *window})
	}
	return cmd
}

func newRollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rollback PLACEMENT", Short: "Return clusters to their last healthy content, or to a Release", Args: cobra.ExactArgs(1),
		Long: `Return the clusters that the latest change updated to their last healthy content or,
with --to, every cluster to its content of that Release. No stage or gate delays it.

A cluster stays there until git's content for it changes. With --hold it stays
through later commits too, until pennant retry.

The exit code is 1 if a cluster is not rolled back yet; the message names it.`,
		Example: `  pennant rollback web --hold --reason 'checkout fails'
  pennant rollback web --to 41 --cluster edge-7`,
	}
	flags := addSteerFlags(cmd)
	var target v1alpha1.RollbackTarget
	cmd.Flags().Int64Var(&target.Release, "to", 0, "the `number` of the Release to return to, from pennant history")
	cmd.Flags().StringVar(&target.Cluster, "cluster", "", "roll back only this cluster; the rollout goes on without it")
	hold := cmd.Flags().Bool("hold", false, "deliver no later commit either, until pennant retry")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("to") && target.Release < 1 {
			return exitError{code: 2, err: errors.New("--to takes the number of a Release, from 1")}
		}
		if err := checkClusterFlag(cmd, target.Cluster); err != nil {
			return err
		}
		return flags.steerPlacement(cmd, args[0], nil, steer.Request{Type: v1alpha1.ActionRollback, Cluster: target.Cluster, To: target.Release, Hold: *hold})
	}
	return cmd
}

// checkClusterFlag refuses an empty --cluster, as from an unset variable, which would otherwise mean every cluster.
func checkClusterFlag(cmd *cobra.Command, cluster string) error {
	if cmd.Flags().Changed("cluster") && cluster == "" {
		return exitError{code: 2, err: errors.New("--cluster is empty: name a cluster, or leave it out for all")}
	}
	return nil
}

func newRetryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "retry PLACEMENT", Short: "End a halt, a rollback or a hold, and start the change again", Args: cobra.ExactArgs(1)}
	flags := addSteerFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.steerPlacement(cmd, args[0], nil, steer.Request{Type: v1alpha1.ActionRetry})
	}
	return cmd
}
