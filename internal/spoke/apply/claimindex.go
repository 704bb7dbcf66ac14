package apply

import (
	"cmp"
	"hash/maphash"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// claimIndex finds the Placements that may have a claim on an object, so that the work for one object does not grow
// with the number of Placements. It needs the engine's lock.
type claimIndex struct {
	// byName is keyed by a hash of an object's namespace and name, which its aliases in other API groups share.
	byName map[uint64][]*Applier
	// unread has the Placements whose offer is unread, by namespace and sorted by name.
	unread map[string][]*Applier
}

var nameSeed = maphash.MakeSeed()

// candidates returns every Placement that wants, is offered or lists an object of that name, and perhaps others.
func (x *claimIndex) candidates(name types.NamespacedName) []*Applier {
	return x.byName[maphash.Comparable(nameSeed, name)]
}

// update follows a change of a Placement's claims.
func (x *claimIndex) update(a *Applier) {
	x.remove(a)
	if x.byName == nil {
		x.byName, x.unread = map[uint64][]*Applier{}, map[string][]*Applier{}
	}
	add := func(name types.NamespacedName) {
		hash := maphash.Comparable(nameSeed, name)
		if all := x.byName[hash]; len(all) == 0 || all[len(all)-1] != a {
			x.byName[hash], a.indexed = append(all, a), append(a.indexed, hash)
		}
	}
	for _, content := range []*Content{a.accepted, a.offer.Content} {
		if content != nil {
			for id := range content.byID {
				add(id.NamespacedName)
			}
		}
	}
	for id := range a.listed {
		add(id.NamespacedName)
	}
	if a.offer.Unread {
		at, _ := x.findUnread(a)
		x.unread[a.placement.Namespace] = slices.Insert(x.unread[a.placement.Namespace], at, a)
	}
}

func (x *claimIndex) remove(a *Applier) {
	for _, hash := range a.indexed {
		if x.byName[hash] = slices.DeleteFunc(x.byName[hash], func(other *Applier) bool { return other == a }); len(x.byName[hash]) == 0 {
			delete(x.byName, hash)
		}
	}
	a.indexed = a.indexed[:0]
	if at, found := x.findUnread(a); found {
		x.unread[a.placement.Namespace] = slices.Delete(x.unread[a.placement.Namespace], at, at+1)
	}
}

func (x *claimIndex) findUnread(a *Applier) (at int, found bool) {
	return slices.BinarySearchFunc(x.unread[a.placement.Namespace], a, func(a, b *Applier) int { return cmp.Compare(a.placement.Name, b.placement.Name) })
}
