package commits

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
)

const clusterKind = "SpokeCluster"

// Clusters holds SpokeClusters by name.
type Clusters = map[string]*v1alpha1.SpokeCluster

// AlignClusters is AlignAll for the SpokeClusters with some names, which need not exist. It returns those that
// their Fleet is deleting.
func (a *Alignment) AlignClusters(clusters Clusters, names ...string) (dropped []string) {
	for _, name := range names {
		if cluster := clusters[name]; cluster != nil {
			if a.drops(clusterKind, cluster) {
				dropped = append(dropped, name)
			}
			continue
		}
		for i := range a.Fleets {
			if a.commitOf(&a.Fleets[i]).Has(Key{Kind: clusterKind, Name: name}) { // deleted by hand, and about to come back
				a.waitFor(&a.Fleets[i], true)
			}
		}
	}
	return dropped
}

// Suspects keeps the names of the SpokeClusters that AlignClusters has anything to say about. As a rule there are
// none, so a pass need not check thousands. The zero value is ready.
type Suspects struct {
	// pins has the commit of each of the administrators' Fleets, or nil, as they were for names.
	pins  map[types.UID]*Commit
	names sets.Set[string]
}

// Update returns the suspects, sorted. changed must name each cluster that has come, gone or changed since the last
// call. Only those are checked again, unless the administrators' Fleets or their pins have changed.
func (s *Suspects) Update(of Alignment, clusters Clusters, changed []string) (names []string, checkedAll bool) {
	pins := map[types.UID]*Commit{}
	of.Fleets = slices.DeleteFunc(slices.Clone(of.Fleets), func(fleet v1alpha1.Fleet) bool { return fleet.Namespace != v1alpha1.FleetNamespace })
	for i := range of.Fleets {
		pins[of.Fleets[i].UID] = of.commitOf(&of.Fleets[i])
	}
	check := func(name string) {
		a := Alignment{Fleets: of.Fleets, Pinned: of.Pinned}
		if len(a.AlignClusters(clusters, name)) > 0 || a.Awaited != "" || a.BehindGit {
			s.names.Insert(name)
		} else {
			s.names.Delete(name)
		}
	}
	if checkedAll = s.names == nil || !maps.Equal(pins, s.pins); !checkedAll {
		for _, name := range changed {
			check(name)
		}
		return sets.List(s.names), false
	}
	s.pins, s.names = pins, sets.New[string]()
	for name := range clusters {
		check(name)
	}
	for _, commit := range pins {
		if commit == nil {
			continue
		}
		for _, name := range commit.named(clusterKind) {
			if clusters[name] == nil {
				check(name)
			}
		}
	}
	return sets.List(s.names), true
}
