// Package commits makes a Fleet's commit atomic for those who plan from it.
//
// A Fleet writes a commit's objects to the hub one by one, and then pins the
// commit here with a stamp of each. A planner uses an object only if it has
// the pinned stamp, so it never mixes two commits, nor acts on an edit by hand
// that git is about to undo. Pins are in memory: after a start, nothing is
// planned from a Fleet until it has been synced from a fresh fetch.
package commits

import (
	"maps"
	"strconv"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/sources"
)

// AnnotationFleetUID tells a Fleet's objects from the orphans of an earlier
// Fleet of the same name.
const AnnotationFleetUID = "pennant.dev/fleet-uid"

// FieldManager is the name under which Fleets apply their objects.
const FieldManager = "pennant-fleet"

// Owner identifies the Fleet that manages an object.
type Owner struct {
	types.NamespacedName
	UID types.UID
}

// OwnerOf returns the Fleet that an object names, which may no longer exist.
func OwnerOf(object metav1.Object) (Owner, bool) {
	owner := Owner{
		NamespacedName: types.NamespacedName{Namespace: object.GetLabels()[v1alpha1.LabelFleetNamespace], Name: object.GetLabels()[v1alpha1.LabelFleet]},
		UID:            types.UID(object.GetAnnotations()[AnnotationFleetUID]),
	}
	return owner, owner.Name != "" && owner.Namespace != ""
}

// Key identifies one of a Fleet's objects.
type Key struct{ Kind, Name string }

// Stamp is an object's UID, generation and labels: it changes with all that a plan reads, except the status.
type Stamp string

// StampOf returns an object's present stamp.
func StampOf(object metav1.Object) Stamp {
	return Stamp(string(object.GetUID()) + " " + strconv.FormatInt(object.GetGeneration(), 10) + " " + labels.Set(object.GetLabels()).String())
}

// Commit is a commit whose objects are all on the hub. It is never changed.
type Commit struct {
	FleetUID        types.UID
	FleetGeneration int64
	// Source is in the Fleet's namespace.
	Source   v1alpha1.SourceReference
	Snapshot *sources.Snapshot
	// Superseded is true if the source has moved on to a commit that was refused.
	Superseded bool
	Stamps     map[Key]Stamp
	// Dropped are the Fleet's objects that are on the hub and not in the commit.
	Dropped map[Key]Fate

	// names has the names in Stamps, by kind. Pin fills it in.
	names map[string][]string
}

// Has reports whether the commit, which may be nil, holds an object.
func (c *Commit) Has(key Key) bool { return c != nil && c.Stamps[key] != "" }

// named returns the names of its objects of one kind, so that no pass has to go through those of every cluster.
func (c *Commit) named(kind string) []string {
	if c.names == nil { // It has not been pinned.
		return namesByKind(c.Stamps)[kind]
	}
	return c.names[kind]
}

func namesByKind(stamps map[Key]Stamp) map[string][]string {
	names := map[string][]string{}
	for key := range stamps {
		names[key.Kind] = append(names[key.Kind], key.Name)
	}
	return names
}

// Pins holds each Fleet's pinned commit, which is the one "in force": the last that it has synced. It is safe
// for concurrent use.
type Pins struct {
	mu          sync.Mutex
	pinned      map[types.NamespacedName]*Commit
	subscribers []func(Change)
}

// NewPins returns Pins with nothing pinned.
func NewPins() *Pins { return &Pins{pinned: map[types.NamespacedName]*Commit{}} }

// Pin puts a commit in force; nil forgets the Fleet. If an equal commit is pinned already,
// that one stays, so commits can be compared by their pointers.
func (p *Pins) Pin(fleet types.NamespacedName, commit *Commit) {
	p.mu.Lock()
	if same(p.pinned[fleet], commit) {
		p.mu.Unlock()
		return
	}
	change := Change{fleet, fleet.Namespace == v1alpha1.FleetNamespace && !sameForTenants(p.pinned[fleet], commit)}
	if commit == nil {
		delete(p.pinned, fleet)
	} else {
		commit.names = namesByKind(commit.Stamps)
		p.pinned[fleet] = commit
	}
	subscribers := p.subscribers
	p.mu.Unlock()
	for _, notify := range subscribers {
		notify(change)
	}
}

func same(a, b *Commit) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.FleetUID == b.FleetUID && a.FleetGeneration == b.FleetGeneration && a.Source == b.Source &&
		a.Snapshot == b.Snapshot && a.Superseded == b.Superseded && maps.Equal(a.Stamps, b.Stamps) && maps.Equal(a.Dropped, b.Dropped)
}

// sameForTenants reports whether two commits of the administrators agree on the clusters, their sets, the windows,
// and what they put in other namespaces.
func sameForTenants(a, b *Commit) bool {
	if a == nil || b == nil || a.FleetUID != b.FleetUID || a.Superseded != b.Superseded {
		return false
	}
	for _, commit := range []*Commit{a, b} {
		for key := range commit.Stamps {
			shared := key.Kind == "SpokeCluster" || key.Kind == "ClusterSet" || key.Kind == kindWindow || strings.Contains(key.Name, "/")
			if shared && a.Stamps[key] != b.Stamps[key] {
				return false
			}
		}
	}
	return maps.Equal(a.Dropped, b.Dropped)
}

// Change is a change of one Fleet's pin.
type Change struct {
	Fleet      types.NamespacedName
	everywhere bool
}

// Concerns reports whether the change can matter to a namespace. A tenant's commit concerns no other.
func (c Change) Concerns(namespace string) bool {
	return c.everywhere || c.Fleet.Namespace == namespace
}

// All returns the commits in force. Read them before the objects that they
// stamp, so that no object of theirs can be missing from what is read.
func (p *Pins) All() map[types.NamespacedName]*Commit {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.pinned)
}

// Subscribe has notify called after each change. It must not block.
func (p *Pins) Subscribe(notify func(Change)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.subscribers = append(p.subscribers, notify)
}
