package live

import (
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/fluxsource"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// Kind is one that the web view reads or writes.
type Kind struct {
	schema.GroupVersionKind
	resource   string
	namespaced bool
}

// The kinds.
var (
	SpokeClusters     = &Kind{v1alpha1.GroupVersion.WithKind("SpokeCluster"), "spokeclusters", false}
	ClusterSets       = &Kind{v1alpha1.GroupVersion.WithKind("ClusterSet"), "clustersets", false}
	Fleets            = &Kind{v1alpha1.GroupVersion.WithKind("Fleet"), "fleets", true}
	Placements        = &Kind{v1alpha1.GroupVersion.WithKind("Placement"), "placements", true}
	Bundles           = &Kind{v1alpha1.GroupVersion.WithKind("Bundle"), "bundles", true}
	Releases          = &Kind{v1alpha1.GroupVersion.WithKind("Release"), "releases", true}
	Projections       = &Kind{v1alpha1.GroupVersion.WithKind("Projection"), "projections", true}
	ProjectedStatuses = &Kind{v1alpha1.GroupVersion.WithKind("ProjectedStatus"), "projectedstatuses", true}
	Approvals         = &Kind{v1alpha1.GroupVersion.WithKind("Approval"), "approvals", true}

	sourceKinds = []*Kind{sourceKind(fluxsource.GitRepository), sourceKind(fluxsource.OCIRepository), sourceKind(fluxsource.Bucket)}

	// SummaryKinds say what is wrong, and are quick to read at any size. FleetKinds also say what is right.
	SummaryKinds = append([]*Kind{ClusterSets, Fleets, Placements}, sourceKinds...)
	FleetKinds   = append([]*Kind{SpokeClusters, Bundles}, SummaryKinds...)
	// readAfter makes the large kinds wait, so that the first screen does not share the API server with them.
	readAfter = map[*Kind][]*Kind{SpokeClusters: SummaryKinds, Bundles: append([]*Kind{SpokeClusters}, SummaryKinds...), Releases: SummaryKinds, ProjectedStatuses: FleetKinds}
	// kinds are those that are watched.
	kinds = append([]*Kind{Releases, Projections, ProjectedStatuses}, FleetKinds...)
)

func sourceKind(kind fluxsource.Kind) *Kind {
	return &Kind{sourcev1.GroupVersion.WithKind(kind.Name), kind.Resource, true}
}

// trim drops, in place, the large fields that no page shows.
func trim(object client.Object) {
	switch o := object.(type) {
	case *v1alpha1.SpokeCluster:
		if o.Status.Properties != nil {
			o.Status.Properties.APIs = nil
		}
		if o.Suspended() {
			return // Its managed fields say since when.
		}
	case *v1alpha1.Bundle:
		o.Status.Leftovers, o.Labels, o.OwnerReferences = nil, nil, nil
		// Only a withdrawal's envelope is read again.
		if statement, err := bundle.Peek(o.Spec.Envelope); err != nil || statement.Action == bundle.Apply {
			o.Spec.Envelope = ""
		}
	case *v1alpha1.Release:
		o.Spec.PlacementSpec, o.Status.Clusters = nil, nil
	case *v1alpha1.ProjectedStatus:
		o.Status.ObjectStatus = nil
	}
	object.SetManagedFields(nil)
}
