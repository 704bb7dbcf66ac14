package proxy

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/selection"
)

// grant is what a hub namespace may do on a cluster.
type grant struct {
	granted bool
	// serviceAccount is the spoke's identity to act as. If empty, the agent acts as itself.
	serviceAccount types.NamespacedName
}

// grantOf is the one place that decides who reaches a cluster, and as whom. Lists,
// new requests and open streams all ask it, so it must read only the cache.
func (s *server) grantOf(_ context.Context, namespace string, _ *v1alpha1.SpokeCluster) (grant, error) {
	return grant{granted: selection.Granted(namespace)}, nil
}

// namespacesToList returns the namespaces that may hold a grant.
func (s *server) namespacesToList(context.Context) ([]string, error) {
	return []string{v1alpha1.FleetNamespace}, nil
}
