package preview

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/fleetrepo"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/sources"
)

// installedSource is the GitRepository that pennant install --repo creates.
const installedSource = "fleet"

// Fleet holds the objects that the hub would have after it has synced one version of the repository.
type Fleet struct {
	// Objects are those of the Fleet's folder, as written.
	Objects    []fleetrepo.Object
	Placements []*v1alpha1.Placement
	Clusters   map[string]*v1alpha1.SpokeCluster
	Sets       selection.Sets

	repository *Repository
	source     *sources.Snapshot
	// ownSource is the hub's source object for this repository.
	ownSource v1alpha1.SourceReference
	// otherPlacements are the Placements on the hub that this repository does not manage.
	otherPlacements []*v1alpha1.Placement
	written         map[objectKey]fleetrepo.Object
	// windows are the DeliveryWindows of its namespace and, as far as they are known, of fleet.
	windows []*v1alpha1.DeliveryWindow
	// defaults have been filled in to Placements, but for those that have an error in defaultsErrs.
	defaults     []*v1alpha1.PlacementDefaults
	defaultsErrs map[string]error
}

type objectKey struct{ kind, name string }

func (r *Repository) newFleet(source *sources.Snapshot, contents *fleetrepo.Contents) *Fleet {
	f := &Fleet{
		Objects: contents.Objects, Placements: contents.Placements, Clusters: map[string]*v1alpha1.SpokeCluster{}, Sets: selection.Sets{},
		repository: r, source: source, written: map[objectKey]fleetrepo.Object{}, defaults: contents.Defaults,
	}
	for _, object := range contents.Objects {
		if namespace := object.Content.GetNamespace(); namespace == "" || namespace == r.options.Namespace {
			f.written[objectKey{object.Content.GetKind(), object.Content.GetName()}] = object
		}
	}
	f.windows = contents.Windows
	for _, cluster := range contents.Clusters {
		f.Clusters[cluster.Name] = cluster
	}
	for _, set := range contents.Sets {
		f.Sets[set.Name] = set
	}
	if hub := r.options.Hub; hub != nil {
		hub.mergeInto(f)
	} else if r.options.Namespace == v1alpha1.FleetNamespace {
		f.ownSource = v1alpha1.SourceReference{Kind: "GitRepository", Name: installedSource}
		if f.Sets[v1alpha1.AllClusters] == nil {
			f.Sets[v1alpha1.AllClusters] = selection.DefaultSet()
		}
	}
	f.applyDefaults()
	return f
}

// setOfAllClusters is used in place of a ClusterSet that only the hub has. It grants no namespace access.
func setOfAllClusters(name string) *v1alpha1.ClusterSet {
	set := &v1alpha1.ClusterSet{Spec: v1alpha1.ClusterSetSpec{All: true}}
	set.Name = name
	return set
}

// Live reports whether the Fleet includes what the hub knows.
func (f *Fleet) Live() bool { return f.repository.options.Hub != nil }

// Placement returns the Placement of that name, or nil.
func (f *Fleet) Placement(name string) *v1alpha1.Placement {
	if i := slices.IndexFunc(f.Placements, func(p *v1alpha1.Placement) bool { return p.Name == name }); i >= 0 {
		return f.Placements[i]
	}
	return nil
}

// Defines reports whether the Fleet's folder holds an object.
func (f *Fleet) Defines(kind, name string) bool {
	_, found := f.written[objectKey{kind, name}]
	return found
}

// OtherFleets names the Fleets that the folder defines for its own namespace, and that read another folder.
func (f *Fleet) OtherFleets() (names []string) {
	options := f.repository.options
	for _, object := range f.Objects {
		folder, _, _ := unstructured.NestedString(object.Content.Object, "spec", "path")
		sameFolder := path.Clean(cmp.Or(folder, v1alpha1.DefaultFleetPath)) == path.Clean(options.FleetPath)
		if object.Content.GetKind() == "Fleet" && object.Content.GetNamespace() == options.Namespace && !sameFolder {
			names = append(names, object.Content.GetName())
		}
	}
	return names
}

func (f *Fleet) clusterList() []*v1alpha1.SpokeCluster {
	return slices.SortedFunc(maps.Values(f.Clusters), func(a, b *v1alpha1.SpokeCluster) int { return strings.Compare(a.Name, b.Name) })
}

// templateSource returns the snapshot that holds a Placement's template, or nil if that repository is not checked out.
func (f *Fleet) templateSource(placement *v1alpha1.Placement) *sources.Snapshot {
	ref := placement.Spec.SourceRef
	if ref == nil {
		return f.source
	}
	checkout, given := f.repository.checkouts[ref.Name]
	if checkout == nil && (given || *ref == f.ownSource) {
		return f.source
	}
	return checkout
}
