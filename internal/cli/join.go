package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"pennant.dev/pennant/internal/install"
)

func newJoinCommand() *cobra.Command {
	var options install.JoinOptions
	var spokeKubeconfig string
	var wait bool
	cmd := &cobra.Command{
		Use:   "join NAME",
		Short: "Register a cluster and install its agent",
		Long: `Register a cluster on the hub, and issue a single-use token for its agent.

With --spoke-kubeconfig it installs the agent. Without, it prints the agent's manifests, token included.`,
		Example: `  pennant join edge-1 --image IMAGE --spoke-kubeconfig edge-1.kubeconfig
  pennant join edge-1 --image IMAGE | kubectl --context edge-1 apply --server-side -f -`,
		Args: cobra.ExactArgs(1),
	}
	hub := addHubFlags(cmd, 5*time.Minute)
	cmd.Flags().StringVar(&spokeKubeconfig, "spoke-kubeconfig", "", "install the agent on the current context of this kubeconfig `FILE`")
	cmd.Flags().BoolVar(&options.Replace, "replace", false, "take the name over from another cluster or key, or the cluster from another hub")
	cmd.Flags().StringVar(&options.Image, "image", "", "the image of pennant-agent; none is published yet")
	cmd.Flags().BoolVar(&wait, "wait", true, "with --spoke-kubeconfig, wait until the cluster is Connected")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hubConfig, err := hub.restConfig()
		if err != nil {
			return err
		}
		ctx, cancel := hub.withTimeout(cmd.Context())
		defer cancel()
		options.Name, options.Progress = args[0], cmd.ErrOrStderr()
		if !cmd.Flags().Changed("spoke-kubeconfig") {
			return install.PrintJoin(ctx, hubConfig, options, cmd.OutOrStdout())
		}

		spokeConfig, err := loadSpokeConfig(spokeKubeconfig)
		if err != nil {
			return fmt.Errorf("--spoke-kubeconfig %q: %w", spokeKubeconfig, err)
		}
		if err := install.Join(ctx, hubConfig, spokeConfig, options); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Installed the agent of %s on %s.\n", options.Name, spokeConfig.Host)
		if !wait {
			return nil
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Waiting up to %s for it to connect\n", hub.timeout)
		if err := install.AwaitConnected(ctx, hubConfig, spokeConfig, options.Name); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s is connected.\n", options.Name)
		return nil
	}
	return cmd
}

// loadSpokeConfig reads that file only. Falling back on another would install the agent on the wrong cluster.
func loadSpokeConfig(path string) (*rest.Config, error) {
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, &clientcmd.ConfigOverrides{}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("it names no cluster; give a kubeconfig whose current-context is the spoke")
	}
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	return config, nil
}
