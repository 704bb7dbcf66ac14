package mirror

import (
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/checks"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/protocol/wire"
)

// recordChecks writes the results of checks to a Bundle's status, as far as its statement asks for them.
func recordChecks(b *v1alpha1.Bundle, reported *wire.CheckResults) {
	if reported == nil && b.Status.Checks == nil {
		return
	}
	if statement, err := bundle.Peek(b.Spec.Envelope); err == nil {
		b.Status.Checks = checks.Record(&statement, b.Status.Checks, reported.Status(), time.Now())
	}
}
