package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/condition"
	"pennant.dev/pennant/internal/text"
)

func newApproveCommand() *cobra.Command {
	var planDigest string
	cmd := &cobra.Command{
		Use:   "approve PLACEMENT",
		Short: "Let a Placement's held change through",
		Args:  cobra.ExactArgs(1),
	}
	flags := addNamespacedHubFlags(cmd, 30*time.Second)
	cmd.Flags().StringVar(&planDigest, "plan", "", "approve only if the held plan has this digest (status.pendingApproval.planDigest)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, cancel := flags.withTimeout(cmd.Context())
		defer cancel()
		hub, namespace, err := flags.connect()
		if err != nil {
			return err
		}
		var placement v1alpha1.Placement
		if err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: args[0]}, &placement); err != nil {
			return err
		}
		pending := placement.Status.PendingApproval
		if pending == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Placement %s is not waiting for approval.\n", placement.Name)
			return nil
		}
		if planDigest != "" && planDigest != pending.PlanDigest {
			return fmt.Errorf("the plan that Placement %s holds is now %s: review it again", placement.Name, pending.PlanDigest)
		}
		if err := hub.Create(ctx, approvalOf(&placement)); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		held, _ := condition.Read(placement.Status.Conditions, placement.Generation)
		change, _, _ := strings.Cut(held.Message, " needs approval")
		fmt.Fprintf(cmd.OutOrStdout(), "Approved for Placement %s: %s\n", placement.Name, text.Line(change, maxStatusCell))
		return nil
	}
	return cmd
}

func approvalOf(placement *v1alpha1.Placement) *v1alpha1.Approval {
	pending := placement.Status.PendingApproval
	return &v1alpha1.Approval{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: placement.Namespace,
			Name:      fmt.Sprintf("%s-%.12s", placement.Name, strings.TrimPrefix(pending.PlanDigest, "sha256:")),
			Labels:    map[string]string{v1alpha1.LabelPlacement: placement.Name},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: v1alpha1.GroupVersion.String(), Kind: "Placement", Name: placement.Name, UID: placement.UID,
			}},
		},
		Spec: v1alpha1.ApprovalSpec{PlacementRef: v1alpha1.LocalReference{Name: placement.Name}, Gate: pending.Gate, PlanDigest: pending.PlanDigest},
	}
}
