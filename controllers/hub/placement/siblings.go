package placement

import (
	"context"
	"slices"
	"strings"
	"sync"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/pass"
)

// siblingLists keeps each namespace's Placements, sorted by name, until one comes, goes or gets another spec. Without it,
// a commit to a thousand Placements would copy them all a thousand times.
type siblingLists struct{ byNamespace sync.Map }

type siblingList struct {
	mu         sync.Mutex
	placements []*v1alpha1.Placement
}

func (l *siblingLists) forget(namespace string) { l.byNamespace.Delete(namespace) }

// siblingsOf returns the Placements of a pass's namespace, with its own. They are at least as new as that one's spec.
// If they lack what a Fleet has just written, the Ledger finds that from the pins.
func (r *reconciler) siblingsOf(ctx context.Context, in *pass.Inputs) (_ []*v1alpha1.Placement, err error) {
	held, _ := r.siblings.byNamespace.LoadOrStore(in.Key.Namespace, &siblingList{})
	list := held.(*siblingList)
	list.mu.Lock()
	defer list.mu.Unlock()
	byName := func(p *v1alpha1.Placement, name string) int { return strings.Compare(p.Name, name) }
	if i, found := slices.BinarySearchFunc(list.placements, in.Key.Name, byName); found && in.Placement != nil &&
		list.placements[i].UID == in.Placement.UID && list.placements[i].Generation == in.Placement.Generation {
		return list.placements, nil
	}
	list.placements, err = r.listPlacements(ctx, in.Key.Namespace)
	slices.SortFunc(list.placements, func(a, b *v1alpha1.Placement) int { return byName(a, b.Name) })
	return list.placements, err
}
