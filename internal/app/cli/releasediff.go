package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/ops/diff"
	"pennant.dev/pennant/internal/ops/preview"
)

// errIncompleteDiff follows a report that lists the causes.
var errIncompleteDiff = errors.New("the diff is incomplete: see its errors")

// compareWithRunning compares for pennant diff --running.
func (o *diffOptions) compareWithRunning(cmd *cobra.Command, args []string) (*diff.Report, error) {
	if o.base != "" {
		return nil, errors.New("pass either --base or --running")
	}
	if len(args) > 1 {
		return nil, errors.New("name one Placement, or none for all")
	}
	options, err := o.options()
	if err != nil {
		return nil, err
	}
	return withArchive(cmd, o.hub, options, func(archive *preview.Archive, hub client.Reader, namespace string) (*diff.Report, error) {
		list := v1alpha1.PlacementList{Items: make([]v1alpha1.Placement, len(args))}
		if len(args) == 1 {
			err = hub.Get(cmd.Context(), client.ObjectKey{Namespace: namespace, Name: args[0]}, &list.Items[0])
		} else {
			err = hub.List(cmd.Context(), &list, client.InNamespace(namespace))
		}
		switch {
		case meta.IsNoMatchError(err):
			return nil, errors.New("this cluster is no Pennant hub: pass the hub's --kubeconfig")
		case err != nil:
			return nil, fmt.Errorf("reading the namespace %s: %w", namespace, err)
		case len(list.Items) == 0:
			return nil, fmt.Errorf("the namespace %s has no Placement: name another with -n", namespace)
		}
		return diff.Running(cmd.Context(), archive, list.Items)
	})
}

// showReleaseDiff prints what a Release changed. That it changed something is no error.
func showReleaseDiff(cmd *cobra.Command, flags *hubFlags, placement string, number int64, output string) error {
	return showDiff(cmd, flags, output, func(archive *preview.Archive, hub client.Reader, namespace string) (*diff.Report, error) {
		// Releases may outlive their Placement.
		found := &v1alpha1.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: placement}}
		if err := hub.Get(cmd.Context(), client.ObjectKeyFromObject(found), found); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		return diff.OfRelease(cmd.Context(), archive, found, number)
	})
}

// showPendingDiff prints what an approval of the Placement's pending gate lets through. It prints nothing if no gate is
// pending.
func showPendingDiff(cmd *cobra.Command, flags *hubFlags, placement *v1alpha1.Placement) error {
	if placement.Status.PendingApproval == nil {
		return nil
	}
	if placement.Status.PendingApproval.Gate == v1alpha1.GateFailover { // It changes no content.
		state, _ := condition.Read(placement.Status.Conditions, placement.Generation)
		_, err := fmt.Fprintln(cmd.OutOrStdout(), state.Message)
		return err
	}
	return showDiff(cmd, flags, "text", func(archive *preview.Archive, _ client.Reader, _ string) (*diff.Report, error) {
		return diff.Gated(cmd.Context(), archive, placement)
	})
}

// compareFunc compares some of a namespace's Releases.
type compareFunc func(archive *preview.Archive, hub client.Reader, namespace string) (*diff.Report, error)

func showDiff(cmd *cobra.Command, flags *hubFlags, output string, compare compareFunc) error {
	format, err := diffFormat(output)
	if err != nil {
		return err
	}
	report, err := withArchive(cmd, flags, preview.Options{}, compare)
	if err != nil {
		return err
	}
	if err := printDiff(cmd, format, report); err != nil || len(report.Errors) == 0 {
		return err
	}
	return errIncompleteDiff
}

// withArchive runs a comparison. --timeout bounds each request to the hub and each fetch, and not the builds, which
// have their own limit.
func withArchive(cmd *cobra.Command, flags *hubFlags, options preview.Options, compare compareFunc) (*diff.Report, error) {
	hub, namespace, err := flags.connect()
	if err != nil {
		return nil, err
	}
	options.Namespace = namespace
	repository, err := preview.Open(options)
	if err != nil {
		return nil, err
	}
	defer repository.Close()
	archive := repository.Archive(hub, &preview.Fetching{WithTimeout: flags.withTimeout, Progress: cmd.ErrOrStderr()})
	defer archive.Close()
	return compare(archive, hub, namespace)
}
