package hub

import (
	"errors"
	"net/http"

	ctrl "sigs.k8s.io/controller-runtime"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"pennant.dev/pennant/internal/metrics"
	"pennant.dev/pennant/internal/metrics/fleetmetrics"
	"pennant.dev/pennant/internal/snapshots"
)

// setUpMetrics uses controller-runtime's registry, which has the queues, the API client and the process already.
func setUpMetrics(mgr ctrl.Manager, fetched *snapshots.Registry) error {
	return errors.Join(
		ctrlmetrics.Registry.Register(metrics.BuildInfo("pennant-hub")),
		fleetmetrics.Setup(mgr, ctrlmetrics.Registry, fetched),
	)
}

func withMetrics(probes http.Handler) http.Handler {
	return metrics.Handler(ctrlmetrics.Registry, probes)
}
