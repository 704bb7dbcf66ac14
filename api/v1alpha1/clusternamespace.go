package v1alpha1

// ClusterNamespace returns the name of a cluster's namespace on the hub, which
// holds its copies of ReplicatedResources and its upsynced objects.
func ClusterNamespace(cluster string) string { return "cluster-" + cluster }
