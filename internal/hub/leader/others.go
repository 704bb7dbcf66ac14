package leader

import (
	"context"
	"time"
)

// AnotherSeemsToLead reports whether another replica has renewed the Lease within a third of its duration. It compares
// two machines' clocks, so it is only a guess. Call it before the election starts.
func (e *Election) AnotherSeemsToLead(ctx context.Context) bool {
	state, _, err := e.Interface.Get(ctx)
	return err == nil && state.HolderIdentity != "" && state.HolderIdentity != e.Identity() &&
		time.Since(state.RenewTime.Time) < time.Duration(state.LeaseDurationSeconds)*time.Second/3
}

// OnAnotherRenewal sets a callback for each renewal by another replica that is seen. Call it before the election starts.
func (e *Election) OnAnotherRenewal(callback func()) { e.onAnotherRenewal = callback }
