package live

import (
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Objects stands in for a Hub's watches.
type Objects index

// Put adds or replaces an object, as a watch would.
func (o Objects) Put(kind *Kind, object client.Object) {
	trim(object)
	var old client.Object
	if g := o[keyOf(kind, object)]; g != nil {
		old = g.byName[object.GetName()]
	}
	index(o).update(kind, old, object)
}

// Remove deletes an object.
func (o Objects) Remove(kind *Kind, object client.Object) { index(o).update(kind, object, nil) }

// View returns what an administrator sees.
func (o Objects) View() *View {
	all := rights{}
	for _, kind := range kinds {
		all[right{permission{"list", kind}, ""}] = true
	}
	return newView(index(o).snapshot(), &access{rights: all})
}

// Unlisted makes the View one of a Hub that has yet to read some kinds.
func (v *View) Unlisted(kinds ...*Kind) *View {
	v.unlisted = sets.New(kinds...)
	return v
}
