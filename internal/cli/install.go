package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/install"
)

func newInstallCommand() *cobra.Command {
	var options install.HubOptions
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Set up or upgrade the hub",
		Long: `Set up or upgrade the hub: its CRDs, namespaces, RBAC, keys and Deployment.

A second run keeps the keys, and the image, address and repository unless you name new ones.`,
		Example: "  pennant install --repo https://git.example.com/fleet.git --gateway-address hub.example.com:443 --image IMAGE",
		Args:    cobra.NoArgs,
	}
	hub := addHubFlags(cmd, 2*time.Minute)
	cmd.Flags().StringVar(&options.Repo, "repo", "", "the `URL` of the fleet's git repository")
	cmd.Flags().StringVar(&options.Branch, "branch", "", "the branch to follow (default: the repository's)")
	cmd.Flags().StringVar(&options.GatewayAddress, "gateway-address", "", "the `HOST:PORT` at which agents reach the Service pennant-gateway")
	cmd.Flags().StringVar(&options.Image, "image", "", "the image of pennant-hub; none is published yet")
	aggregatedAPI := cmd.Flags().Bool("aggregated-api", true, "register the tunnel's APIService; false removes it, and later runs keep the choice")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the manifests, without Secrets, and change nothing")
	restore := addRestoreFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := hub.restConfig()
		if err != nil {
			return err
		}
		if err := restore.open(cmd); err != nil {
			return err
		}
		ctx, cancel := hub.withTimeout(cmd.Context())
		defer cancel()
		options.Progress = cmd.ErrOrStderr()
		if cmd.Flags().Changed("aggregated-api") {
			options.AggregatedAPI = aggregatedAPI
		}
		if dryRun {
			options.DryRun = cmd.OutOrStdout()
		}
		if err := restore.install(ctx, config, options); err != nil || dryRun {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Installed the hub on %s. Next:\n  kubectl -n %s rollout status deployment/pennant-hub\n"+
			"  pennant join NAME --spoke-kubeconfig FILE --image IMAGE\n", config.Host, v1alpha1.HubNamespace)
		return nil
	}
	return cmd
}
