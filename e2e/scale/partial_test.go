package scale

import (
	"slices"
	"sync/atomic"
	"time"

	"pennant.dev/pennant/internal/protocol/wire"
)

// changedEnvelopes counts those that all agents have been sent in partial states.
var changedEnvelopes atomic.Int64

// ChangeDesired implements hubclient.Deliveries.
func (a *agent) ChangeDesired(changed, absent []*wire.Bundle) {
	a.mu.Lock()
	defer a.mu.Unlock()
	changedEnvelopes.Add(int64(len(changed)))
	replaced := slices.Concat(changed, absent)
	kept := slices.DeleteFunc(slices.Clone(a.desired), func(old *wire.Bundle) bool {
		return slices.ContainsFunc(replaced, func(b *wire.Bundle) bool {
			return b.GetNamespace() == old.GetNamespace() && b.GetPlacement() == old.GetPlacement()
		})
	})
	a.desired, a.offered = append(kept, changed...), time.Now()
	signal(a.wake)
}
