package mirror

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/protocol/wire"
)

// framingBytes is more than a Bundle takes in a message besides its envelope.
const framingBytes = 256

func offeredSize(b *v1alpha1.Bundle) int { return len(b.Spec.Envelope) + framingBytes }

// withhold picks the Bundles to leave out so that the others fit in limit, and returns a report for each. It takes
// the largest of whichever namespace has the most, so that one namespace cannot crowd out another. An agent leaves a
// Placement that it is not sent as it is.
func withhold(bundles []*v1alpha1.Bundle, limit int) map[client.ObjectKey]*wire.BundleReport {
	total := 0
	for _, b := range bundles {
		total += offeredSize(b)
	}
	if total <= limit {
		return nil
	}
	used, smallestFirst := map[string]int{}, map[string][]*v1alpha1.Bundle{}
	for _, b := range bundles {
		used[b.Namespace] += offeredSize(b)
		smallestFirst[b.Namespace] = append(smallestFirst[b.Namespace], b)
	}
	for _, own := range smallestFirst {
		slices.SortFunc(own, func(a, b *v1alpha1.Bundle) int {
			return cmp.Or(cmp.Compare(offeredSize(a), offeredSize(b)), cmp.Compare(a.Name, b.Name))
		})
	}
	namespaces, withheld := slices.Sorted(maps.Keys(used)), map[client.ObjectKey]*wire.BundleReport{}
	for total > limit {
		namespace := slices.MaxFunc(namespaces, func(a, b string) int { return cmp.Compare(used[a], used[b]) })
		last := len(smallestFirst[namespace]) - 1
		b := smallestFirst[namespace][last]
		smallestFirst[namespace] = smallestFirst[namespace][:last]
		used[namespace] -= offeredSize(b)
		total -= offeredSize(b)
		withheld[client.ObjectKeyFromObject(b)] = &wire.BundleReport{
			State: wire.BundleReport_STATE_UNKNOWN, Reason: "TooLarge", EnvelopeDigest: bundle.Digest([]byte(b.Spec.Envelope)),
			Message: fmt.Sprintf("Placement %s is not sent, as the cluster's Bundles take more than %d MiB, and its namespace has the most: shorten its healthChecks, or have fewer Placements",
				b.Spec.Placement, wire.MaxDesiredBytes>>20),
		}
	}
	return withheld
}
