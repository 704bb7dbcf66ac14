// Command pennant-hub runs on the hub. It fetches, renders and signs, and serves
// the agents.
package main

import (
	"context"
	"flag"
	"os"
	"time"
	_ "time/tzdata" // The image has no time zones, which expressions and charts may name.

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"pennant.dev/pennant/internal/app/daemon"
	"pennant.dev/pennant/internal/app/hub"
	"pennant.dev/pennant/internal/base/memlimit"
	"pennant.dev/pennant/renderer"
)

func main() {
	renderer.RunWorkerIfAsked()
	runSetUpIfAsked()
	if os.Getenv("GOGC") == "" {
		go memlimit.BoundGarbage(context.Background())
	}
	var options hub.Options
	flags := flag.NewFlagSet("pennant-hub", flag.ExitOnError)
	options.Store.AddFlags(flags)
	flags.StringVar(&options.GatewayAddress, "gateway-listen", "127.0.0.1:9443", "the `address` that agents dial")
	flags.StringVar(&options.ProxyAddress, "proxy-listen", "127.0.0.1:9444", "the `address` of the aggregated API; empty serves none")
	flags.StringVar(&options.WebhookAddress, "webhook-listen", "127.0.0.1:9292", "the `address` of the push webhook")
	flags.StringVar(&options.HealthAddress, "health-listen", "127.0.0.1:8081", "the `address` of /healthz and /readyz")
	flags.DurationVar(&options.OfflineAfter, "offline-after", 30*time.Second, "how long a cluster may be silent before its status is Unknown")
	flags.BoolVar(&options.GitHubApp, "github-app", false, "let the namespace fleet, and those whose grant allows it, fetch and post commit statuses as a GitHub App")
	flags.StringVar(&options.WorkloadIdentity, "workload-identity", "", "the `cloud`, aws, azure or gcp, whose registries the hub logs in to as its pod: for the store, and for charts of the namespace fleet and of those whose grant allows it")
	options.Replica.AddFlags(flags)
	options.Builds.AddFlags(flags)
	daemon.Main(flags, func(ctx context.Context, config *rest.Config, log logr.Logger) error {
		options.Config, options.Log = config, log
		return hub.Run(ctx, options)
	})
}
