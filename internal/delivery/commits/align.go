package commits

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/condition"
)

// Alignment checks that the objects which one pass has read are exactly as their Fleets'
// pinned commits have them. Fill in Fleets and Pinned; the other fields are the result.
type Alignment struct {
	Fleets []v1alpha1.Fleet
	Pinned map[types.NamespacedName]*Commit

	// Awaited names a Fleet that must be synced before the objects are acted on.
	Awaited string
	// FleetWriting is true if that is only because a healthy Fleet is writing a commit. It is
	// about to finish, so the wait is not worth a change of status.
	FleetWriting bool
	// BehindGit is true if some object is from a last good commit, not the newest.
	BehindGit bool
}

// managerOf returns the Fleet that manages an object, or nil, and that Fleet's commit,
// which is nil if it has not been synced since the hub started. A pinned commit that has
// the object counts for more than the object's labels, which an edit can remove.
func (a *Alignment) managerOf(kind string, object metav1.Object) (manager *v1alpha1.Fleet, pinned *Commit) {
	owner, _ := OwnerOf(object)
	for i := range a.Fleets {
		fleet := &a.Fleets[i]
		if fleet.Namespace != cmp.Or(object.GetNamespace(), v1alpha1.FleetNamespace) {
			continue
		}
		commit := a.commitOf(fleet)
		if commit.Has(Key{Kind: kind, Name: object.GetName()}) {
			return fleet, commit
		}
		if fleet.UID == owner.UID && fleet.Name == owner.Name {
			manager, pinned = fleet, commit
		}
	}
	return manager, pinned
}

func (a *Alignment) commitOf(fleet *v1alpha1.Fleet) *Commit {
	if commit := a.Pinned[types.NamespacedName{Namespace: fleet.Namespace, Name: fleet.Name}]; commit != nil && commit.FleetUID == fleet.UID {
		return commit
	}
	return nil
}

// Object checks the object that a pass is about, and returns its commit, if any. It skips
// the stamp of an object that is being deleted: only whether git still has it matters.
func (a *Alignment) Object(kind string, object metav1.Object) *Commit {
	fleet, commit := a.managerOf(kind, object)
	switch {
	case fleet == nil:
		return nil
	case commit != nil && object.GetDeletionTimestamp() != nil:
		return commit
	case commit == nil || commit.Stamps[Key{Kind: kind, Name: object.GetName()}] != StampOf(object):
		a.waitFor(fleet, commit != nil)
		return nil
	}
	a.BehindGit = a.BehindGit || commit.Superseded
	return commit
}

// AlignAll checks all objects of one cluster-scoped kind, by name. It removes from the
// map those that their Fleet is deleting.
func AlignAll[T metav1.Object](a *Alignment, kind string, objects map[string]T) {
	for i := range a.Fleets {
		if commit := a.commitOf(&a.Fleets[i]); commit != nil {
			for _, name := range commit.named(kind) {
				if _, present := objects[name]; !present { // deleted by hand, and about to come back
					a.waitFor(&a.Fleets[i], true)
				}
			}
		}
	}
	AlignSome(a, kind, objects)
}

// AlignSome is AlignAll for a map that holds only some objects of the kind, so
// that one's absence from it says nothing.
func AlignSome[T metav1.Object](a *Alignment, kind string, objects map[string]T) {
	for name, object := range objects {
		if a.drops(kind, object) {
			delete(objects, name)
		}
	}
}

// drops checks one cluster-scoped object, and reports whether its Fleet is deleting it.
func (a *Alignment) drops(kind string, object metav1.Object) bool {
	fleet, commit := a.managerOf(kind, object)
	if fleet == nil {
		return false
	}
	if commit == nil {
		a.waitFor(fleet, false)
		return false
	}
	a.BehindGit = a.BehindGit || commit.Superseded
	switch key := (Key{Kind: kind, Name: object.GetName()}); {
	case commit.Stamps[key] == StampOf(object), commit.Dropped[key] == Kept:
	case commit.Dropped[key] == Deleted, !commit.Has(key) && object.GetDeletionTimestamp() != nil:
		return true
	default:
		// It was edited by hand, or the next commit is being written. An object that is in no pinned
		// commit may be moving between Fleets, so to plan without it could revoke a grant.
		a.waitFor(fleet, true)
	}
	return false
}

func (a *Alignment) waitFor(fleet *v1alpha1.Fleet, writing bool) {
	state, _ := condition.Read(fleet.Status.Conditions, fleet.Generation)
	a.FleetWriting = a.FleetWriting || (writing && state.Phase == condition.Ready)
	if a.Awaited == "" {
		a.Awaited = fleet.Name
	}
}
