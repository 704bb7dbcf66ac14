package scale

import (
	"slices"
	"time"

	"pennant.dev/pennant/internal/protocol/wire"
)

// ChangeDesired implements hubclient.Deliveries.
func (a *agent) ChangeDesired(changed, absent []*wire.Bundle) {
	a.mu.Lock()
	defer a.mu.Unlock()
	replaced := slices.Concat(changed, absent)
	kept := slices.DeleteFunc(slices.Clone(a.desired), func(old *wire.Bundle) bool {
		return slices.ContainsFunc(replaced, func(b *wire.Bundle) bool {
			return b.GetNamespace() == old.GetNamespace() && b.GetPlacement() == old.GetPlacement()
		})
	})
	a.desired, a.offered = append(kept, changed...), time.Now()
	signal(a.wake)
}
