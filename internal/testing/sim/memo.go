package sim

import (
	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/pass"
)

// memo is a Placement's pass.Memo, with the objects that its last pass read.
type memo struct {
	pass.Memo
	clusters map[string]*v1alpha1.SpokeCluster
	bundles  [numClusters]*bundleObject
}

// follow tells the Memo what has changed, as the controller's event handlers do, and gives it to a pass.
func (m *memo) follow(in *pass.Inputs, bundles [numClusters]*bundleObject) {
	for c := range clusterID(numClusters) {
		if name := c.String(); m.clusters[name] != in.Clusters[name] || m.bundles[c] != bundles[c] {
			m.Touch(name)
		}
	}
	m.clusters, m.bundles, in.Memo = in.Clusters, bundles, &m.Memo
}
