package fleet

import (
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
)

// managedKind gives the Go types of a kind that a Fleet may manage. Reads and writes both use them, because
// only then does a read from the cache wait for an earlier write.
type managedKind struct {
	newObject func() client.Object
	newList   func() client.ObjectList
}

var managedKinds = map[string]managedKind{
	"ClusterSet": {
		func() client.Object { return &v1alpha1.ClusterSet{} }, func() client.ObjectList { return &v1alpha1.ClusterSetList{} },
	},
	"DeliveryWindow": {
		func() client.Object { return &v1alpha1.DeliveryWindow{} }, func() client.ObjectList { return &v1alpha1.DeliveryWindowList{} },
	},
	"Fleet": {
		func() client.Object { return &v1alpha1.Fleet{} }, func() client.ObjectList { return &v1alpha1.FleetList{} },
	},
	sourcev1.GitRepositoryKind: {
		func() client.Object { return &sourcev1.GitRepository{} }, func() client.ObjectList { return &sourcev1.GitRepositoryList{} },
	},
	"Notification": {
		func() client.Object { return &v1alpha1.Notification{} }, func() client.ObjectList { return &v1alpha1.NotificationList{} },
	},
	sourcev1.OCIRepositoryKind: {
		func() client.Object { return &sourcev1.OCIRepository{} }, func() client.ObjectList { return &sourcev1.OCIRepositoryList{} },
	},
	"Placement": {
		func() client.Object { return &v1alpha1.Placement{} }, func() client.ObjectList { return &v1alpha1.PlacementList{} },
	},
	"PlacementDefaults": {
		func() client.Object { return &v1alpha1.PlacementDefaults{} }, func() client.ObjectList { return &v1alpha1.PlacementDefaultsList{} },
	},
	"PlacementSet": {
		func() client.Object { return &v1alpha1.PlacementSet{} }, func() client.ObjectList { return &v1alpha1.PlacementSetList{} },
	},
	"Projection": {
		func() client.Object { return &v1alpha1.Projection{} }, func() client.ObjectList { return &v1alpha1.ProjectionList{} },
	},
	"ReplicatedResource": {
		func() client.Object { return &v1alpha1.ReplicatedResource{} }, func() client.ObjectList { return &v1alpha1.ReplicatedResourceList{} },
	},
	"SpokeCluster": {
		func() client.Object { return &v1alpha1.SpokeCluster{} }, func() client.ObjectList { return &v1alpha1.SpokeClusterList{} },
	},
}
