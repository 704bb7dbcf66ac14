package mirror

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/intern"
	"pennant.dev/pennant/internal/hub/bundlecache"
	"pennant.dev/pennant/internal/protocol/wire"
)

// DeliverySession is what one Deliver stream has reported.
type DeliverySession struct {
	mu         sync.Mutex
	properties *wire.ClusterProperties
	// claimed is the SpokeCluster in which this session has put the replica's name.
	claimed types.UID
	// offered has each Bundle that the agent has been sent. Reports on other Bundles are dropped.
	offered map[client.ObjectKey]*offeredBundle
	// offers counts the calls of offer.
	offers uint64
	// withheld has the hub's own report on each Bundle that did not fit in the message.
	withheld map[client.ObjectKey]*wire.BundleReport
}

type offeredBundle struct {
	placement string
	// envelope is the fingerprint of the last one sent, and offer the last offer that had the Bundle.
	envelope, offer uint64
	report          *wire.BundleReport
}

// Offer returns the message that offers these Bundles, and from now on accepts the session's reports only on them.
// A partial message has only what differs from the last offer.
func (m *Mirror) Offer(session *DeliverySession, bundles []*v1alpha1.Bundle, partial bool) *wire.DesiredState {
	desired, withheld := session.offer(bundles, partial)
	for _, key := range withheld {
		m.bundles.queue.add(key)
	}
	return desired
}

func (s *DeliverySession) offer(bundles []*v1alpha1.Bundle, partial bool) (_ *wire.DesiredState, withheld []client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.offers++; s.offered == nil {
		s.offered = make(map[client.ObjectKey]*offeredBundle, len(bundles))
	}
	s.withheld = withhold(bundles, wire.MaxDesiredBytes)
	desired := &wire.DesiredState{Partial: partial}
	for _, b := range bundles {
		key := client.ObjectKeyFromObject(b)
		if s.withheld[key] != nil {
			withheld = append(withheld, key)
			continue
		}
		known, envelope := s.offered[key], bundlecache.Fingerprint(b.Spec.Envelope)
		if !partial || known == nil || known.envelope != envelope {
			desired.Bundles = append(desired.Bundles, &wire.Bundle{Namespace: b.Namespace, Placement: b.Spec.Placement, Envelope: b.Spec.Envelope})
		}
		if known == nil {
			known = &offeredBundle{placement: b.Spec.Placement}
			s.offered[key] = known
		}
		known.envelope, known.offer = envelope, s.offers
	}
	for key, known := range s.offered {
		if known.offer == s.offers {
			continue
		}
		if delete(s.offered, key); partial {
			desired.Absent = append(desired.Absent, &wire.Bundle{Namespace: key.Namespace, Placement: known.placement})
		}
	}
	slices.SortFunc(desired.Bundles, func(a, b *wire.Bundle) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetPlacement(), b.GetPlacement()))
	})
	return desired, withheld
}

// record stores a report, and returns the Bundles that it is about.
func (s *DeliverySession) record(cluster string, report *wire.AgentReport) []client.ObjectKey {
	s.mu.Lock()
	defer s.mu.Unlock()
	if properties := report.GetProperties(); properties != nil {
		properties.Apis = intern.List(wire.CleanAPIs(properties.GetApis()))
		s.properties = properties
	}
	var keys []client.ObjectKey
	for _, about := range report.GetBundles() {
		key := client.ObjectKey{Namespace: about.GetNamespace(), Name: v1alpha1.BundleName(about.GetPlacement(), cluster)}
		if known := s.offered[key]; known != nil {
			intern.Strings(&about.Namespace, &about.Placement, &about.Reason, &about.Message, &about.Revision)
			known.report = about
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *DeliverySession) reportOn(bundle client.ObjectKey) *wire.BundleReport {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.offered[bundle]; known != nil {
		return known.report
	}
	return s.withheld[bundle]
}

func (s *DeliverySession) reportedProperties() *wire.ClusterProperties {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.properties
}

func (s *DeliverySession) hasClaimed(cluster *v1alpha1.SpokeCluster) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.claimed == cluster.UID
}

func (s *DeliverySession) markClaimed(cluster *v1alpha1.SpokeCluster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claimed = cluster.UID
}
