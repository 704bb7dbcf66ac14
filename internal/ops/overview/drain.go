package overview

import (
	"cmp"

	"pennant.dev/pennant/api/v1alpha1"
)

// Drain is how far a drained cluster is from running no scheduled Placement.
type Drain struct {
	Cluster string `json:"cluster"`
	// Progress is "done", or says what it waits for.
	Progress string `json:"progress"`
}

// DrainOf returns nil for a cluster that is not drained.
func DrainOf(cluster *v1alpha1.SpokeCluster) *Drain {
	if cluster == nil || !cluster.Spec.Drain {
		return nil
	}
	return &Drain{Cluster: cluster.Name, Progress: cmp.Or(cluster.Status.Drain, "waiting for the hub")}
}
