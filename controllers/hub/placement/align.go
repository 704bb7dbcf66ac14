package placement

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/commits"
	"pennant.dev/pennant/internal/condition"
)

// managers finds the Fleet behind an object.
type managers struct {
	fleets []v1alpha1.Fleet
	pinned map[client.ObjectKey]*commits.Commit
}

// of returns a nil Fleet for an object that none manages, and a nil commit if
// the Fleet has not been synced since the hub started.
func (m managers) of(object metav1.Object) (*v1alpha1.Fleet, *commits.Commit) {
	owner, managed := commits.OwnerOf(object)
	if !managed || (object.GetNamespace() != "" && object.GetNamespace() != owner.Namespace) {
		return nil, nil
	}
	for i := range m.fleets {
		if fleet := &m.fleets[i]; fleet.UID == owner.UID && client.ObjectKeyFromObject(fleet) == owner.NamespacedName {
			if commit := m.pinned[owner.NamespacedName]; commit != nil && commit.FleetUID == fleet.UID {
				return fleet, commit
			}
			return fleet, nil
		}
	}
	return nil, nil
}

// align makes sure that the Placement and the clusters are as their Fleets'
// pinned commits have them, and blocks the pass if not.
func (in *inputs) align(m managers) {
	fleet, commit := m.of(in.placement)
	if in.deleting() { // it needs no template and no labels, only git's word
		if in.commit = commit; fleet != nil && commit == nil {
			in.waitFor(fleet, false)
		}
		return
	}
	if fleet != nil {
		if commit != nil && commit.Stamps[commits.Key{Kind: "Placement", Name: in.key.Name}] == commits.StampOf(in.placement) {
			in.commit, in.behindGit = commit, commit.Superseded
		} else {
			in.waitFor(fleet, commit != nil)
		}
	}
	alignAll(in, m, "SpokeCluster", in.clusters)
	alignAll(in, m, "ClusterSet", in.sets)
}

func alignAll[T metav1.Object](in *inputs, m managers, kind string, objects map[string]T) {
	for name, object := range objects {
		fleet, commit := m.of(object)
		if fleet == nil {
			continue
		}
		if commit == nil {
			in.waitFor(fleet, false)
			continue
		}
		in.behindGit = in.behindGit || commit.Superseded
		if stamp, inCommit := commit.Stamps[commits.Key{Kind: kind, Name: name}]; !inCommit {
			delete(objects, name) // it is of the commit before or after
		} else if stamp != commits.StampOf(object) {
			in.waitFor(fleet, true)
		}
	}
}

// waitFor blocks the pass. A Fleet in good order that is only writing is about
// to finish, which is not worth a change of status.
func (in *inputs) waitFor(fleet *v1alpha1.Fleet, writing bool) {
	state, _ := condition.Read(fleet.Status.Conditions, fleet.Generation)
	if writing && state.Phase == condition.Ready {
		in.unsettled = true
	}
	in.block(condition.Unknown.Because("WaitingForFleet", "Nothing is signed until Fleet %s has been synced", fleet.Name))
}
