// Command pennant installs, inspects and steers a Pennant fleet.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"pennant.dev/pennant/internal/cli"
	"pennant.dev/pennant/renderer"
)

func main() {
	renderer.RunWorkerIfAsked()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := cli.Run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
