package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/ops/overview"
)

// restAfter returns how long to wait before the hub is read again. It grows with the time that the last reading took, so
// that waiting for a large fleet leaves the API server to the delivery. It leaves time for a reading before the timeout.
func restAfter(ctx context.Context, reading time.Duration) time.Duration {
	rest := min(5*reading, 5*time.Second)
	if deadline, set := ctx.Deadline(); set {
		rest = min(rest, time.Until(deadline)-2*reading)
	}
	return max(rest, 200*time.Millisecond)
}

var revisionPattern = regexp.MustCompile(`^(.*sha(1|256):)?[0-9a-fA-F]{4,64}$`)

func newWaitCommand() *cobra.Command {
	w := &waiter{shown: map[string]string{}}
	cmd := &cobra.Command{
		Use:   "wait [PLACEMENT]",
		Short: "Show progress until every Placement is Ready at the newest commit",
		Long: `Show progress until every Placement, or the one named, is Ready at the newest commit.

Without --revision it first has the hub fetch its sources, so "git push && pennant wait" waits for that push.
It exits 1 on a timeout, and at once if the commit is refused or cannot be rendered.`,
		Args: cobra.MaximumNArgs(1),
	}
	flags := addNamespacedHubFlags(cmd, 5*time.Minute)
	cmd.Flags().StringVar(&w.revision, "revision", "", "wait for this commit (its hash, or a prefix of it) to arrive first")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if cmd.Flags().Changed("revision") && !revisionPattern.MatchString(w.revision) {
			return exitError{code: 2, err: fmt.Errorf("--revision %q is not a commit's hash: try $(git rev-parse HEAD)", w.revision)}
		}
		ctx, cancel := flags.withTimeout(cmd.Context())
		defer cancel()
		w.out, w.placement, w.started = cmd.OutOrStdout(), append(args, "")[0], time.Now()
		if w.hub, w.namespace, err = flags.connect(); err != nil {
			return err
		}
		return w.run(ctx)
	}
	return cmd
}

type waiter struct {
	hub                  client.Client
	out                  io.Writer
	namespace, placement string
	// revision is cleared once the hub has fetched it: a later push may follow.
	revision string
	started  time.Time
	// requested holds, for each source asked to fetch, the request that it had last handled.
	requested map[string]string
	// shown is the last line printed about each object.
	shown map[string]string
}

func (w *waiter) run(ctx context.Context) error {
	namespace, err := overview.Read(ctx, w.hub, w.namespace)
	if err != nil {
		return err
	}
	if len(namespace.Fleets)+len(namespace.Placements) == 0 {
		return fmt.Errorf("namespace %s has no Fleet or Placement to wait for", w.namespace)
	}
	if w.revision == "" {
		if err := w.requestFetches(ctx, namespace); err != nil {
			return err
		}
	}
	var pending []string
	for {
		began := time.Now()
		steps, err := w.readSteps(ctx)
		if err == nil {
			if pending, err = w.show(steps); err != nil {
				return err
			}
			if len(pending) == 0 {
				fmt.Fprintf(w.out, "Ready after %s\n", time.Since(w.started).Round(100*time.Millisecond))
				return nil
			}
		} else if ctx.Err() == nil { // the hub's API may be back before the timeout
			pending = []string{err.Error()}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w, waiting for:\n  %s", context.Cause(ctx), strings.Join(pending, "\n  "))
		case <-time.After(restAfter(ctx, time.Since(began))):
		}
	}
}

func (w *waiter) requestFetches(ctx context.Context, namespace *overview.Namespace) error {
	w.requested = map[string]string{}
	now := time.Now().Format(time.RFC3339Nano)
	if w.placement != "" {
		namespace.Only(w.placement)
	}
	for i := range namespace.Sources {
		source := &namespace.Sources[i]
		if source.Suspend && namespace.Uses(source.SourceReference) {
			return fmt.Errorf("%s %s is suspended, so no push arrives: resume it, or wait for a commit that it has with --revision", source.Kind, source.Name)
		} else if source.Suspend {
			continue
		}
		before := source.Object.DeepCopyObject().(client.Object)
		source.Object.SetAnnotations(labels.Merge(before.GetAnnotations(), labels.Set{fluxmeta.ReconcileRequestAnnotation: now}))
		if err := w.hub.Patch(ctx, source.Object, client.MergeFrom(before)); apierrors.IsForbidden(err) {
			fmt.Fprintf(w.out, "Not allowed to have %s %s fetched, so this waits for what the hub has; --revision waits for a commit.\n", source.Kind, source.Name)
		} else if client.IgnoreNotFound(err) != nil { // The push may have removed it.
			return err
		} else if err == nil {
			w.requested[source.Kind+"/"+source.Name] = source.LastHandledReconcileAt
		}
	}
	return nil
}

// readSteps returns the current state of everything that is waited for.
func (w *waiter) readSteps(ctx context.Context) ([]overview.Step, error) {
	namespace, err := overview.Read(ctx, w.hub, w.namespace)
	if err != nil {
		return nil, err
	}
	if fetching := w.fetching(namespace); len(fetching) > 0 {
		return fetching, nil
	}
	if w.placement == "" {
		steps := namespace.Progress()
		withdrawals, err := namespace.Withdrawals(ctx, w.hub)
		for _, withdrawal := range withdrawals {
			steps = append(steps, withdrawal.Step)
		}
		return steps, err
	}
	exists := namespace.Only(w.placement)
	steps := namespace.Progress()
	if !exists {
		steps = append(steps, overview.Step{Kind: "Placement", Name: w.placement, State: condition.Reconciling.Because("NotFound", "It does not exist")})
	}
	return steps, nil
}

// fetching returns a Step for each source that has not yet fetched the wanted commit.
func (w *waiter) fetching(namespace *overview.Namespace) (steps []overview.Step) {
	if w.revision != "" && namespace.Fetched(w.revision) {
		w.revision = ""
	}
	for i := range namespace.Sources {
		source := &namespace.Sources[i]
		state, _ := source.State()
		waiting := condition.Reconciling.Because("Fetching", "Waiting for the hub to fetch")
		if w.revision != "" {
			waiting.Message += fmt.Sprintf(" %s (%s)", w.revision, state.Message)
		} else if handled, requested := w.requested[source.Kind+"/"+source.Name]; !requested || source.LastHandledReconcileAt != handled {
			continue
		}
		steps = append(steps, overview.Step{Kind: source.Kind, Name: source.Name, State: waiting})
	}
	if w.revision != "" && len(steps) == 0 {
		steps = append(steps, overview.Step{Kind: "Namespace", Name: w.namespace, State: condition.Reconciling.Because("NotFound", "It has no GitRepository")})
	}
	return steps
}

// show prints the steps that have changed, and returns those that are not Ready. It fails if one cannot become Ready.
func (w *waiter) show(steps []overview.Step) (pending []string, _ error) {
	var hopeless []error
	for _, step := range steps {
		key, line := step.Kind+"/"+step.Name, text.Line(step.String(), 4096)
		if step.Hopeless() {
			hopeless = append(hopeless, errors.New(line))
		} else if w.shown[key] != line && (step.Phase != condition.Ready || step.Kind == "Placement") {
			fmt.Fprintf(w.out, "%6.1fs  %s\n", time.Since(w.started).Seconds(), line)
		}
		w.shown[key] = line
		if step.Phase != condition.Ready {
			pending = append(pending, line)
		}
	}
	return pending, errors.Join(hopeless...)
}
