package ownership

import (
	"iter"
	"slices"
	"strings"

	"pennant.dev/pennant/internal/protocol/bundle"
)

// maxNamed keeps a statement small. Beyond this many objects, it keeps all its leftovers.
const maxNamed = 200

// Certainty says how much is known of what a Placement or Fleet wants.
type Certainty int

const (
	// Known wants exactly its objects.
	Known Certainty = iota
	// Unknown may want any object, and stays so until a user fixes it: a template
	// that does not render, say, or a Fleet whose newest commit is refused.
	Unknown
	// Planning may want any object, as the hub is still working on the newest inputs.
	Planning
)

// Want is what one Placement wants on one cluster at the hub's newest commit, whether
// or not a stage, an approval, a dependency or a suspension holds it back.
type Want struct {
	// Name is that of the Placement, or what FleetName or DependentName returns.
	Name      string
	Certainty Certainty
	// Objects is set if they are Known. Each has a namespace, whatever its kind.
	Objects iter.Seq[bundle.ObjectKey]
	// Accepted is true if the agent has accepted this content, and so knows the objects itself.
	Accepted bool
}

const fleetPrefix = "Fleet "

// FleetName names the Want of a Fleet that is behind, and so may hold any Placement.
func FleetName(fleet string) string { return fleetPrefix + fleet }

// dependentSuffix reads well in the message of an agent that does not know it.
const dependentSuffix = " (being withdrawn)"

// DependentName names the Want of a Placement that depends on a withdrawing one, and has to be withdrawn first.
func DependentName(placement string) string { return placement + dependentSuffix }

// IsDependentName reports whether a name is from DependentName.
func IsDependentName(name string) bool { return strings.HasSuffix(name, dependentSuffix) }

// undecided stands in the place of a Placement's name while the hub has yet to decide.
const undecided = "*"

// Undecided reports whether a statement keeps everything only until the hub has decided.
func Undecided(handovers []bundle.Handover) bool {
	return len(handovers) > 0 && handovers[0].To == undecided
}

// Handovers returns what a statement must keep in place, given what its cluster's
// Placements want, in a fixed order.
//
// The hub does not remember what a cluster was sent before. So if anyone else wants
// anything on the cluster, a new statement keeps everything. Most changes drop
// nothing, and that is the end of it. Otherwise the agent reports its leftovers, and
// Revise has the statement signed again with just those of them that are wanted.
func Handovers(wants []Want, leftovers Leftovers) (handovers []bundle.Handover) {
	mayBeLeft, named := leftovers.matcher(), 0
	var wanted []bundle.ObjectKey
	collect := func(key bundle.ObjectKey) bool { // A range over each want's objects would allocate for each.
		if mayBeLeft(key) {
			wanted, named = append(wanted, key), named+1
		}
		return named <= maxNamed
	}
	for _, want := range wants {
		switch {
		case !leftovers.Accepted || want.Certainty == Planning:
			return []bundle.Handover{{To: undecided, Any: true}}
		case want.Accepted && !leftovers.Listed:
			continue // Naming every object of every Placement would keep too much, so this is left to the agent.
		case want.Certainty == Unknown:
			return []bundle.Handover{{To: want.Name, Any: true}}
		}
		if want.Objects(collect); named > maxNamed {
			return []bundle.Handover{{To: want.Name, Any: true}}
		}
		if len(wanted) > 0 {
			handovers, wanted = append(handovers, bundle.Handover{To: want.Name, Objects: wanted}), nil
		}
	}
	return handovers
}

// Revise returns the handovers that a signed statement should have now, and whether
// it must be signed again for them.
func Revise(signed []bundle.Handover, wants []Want, leftovers Leftovers) (due []bundle.Handover, again bool) {
	if leftovers.None() || slices.ContainsFunc(wants, func(want Want) bool { return want.Certainty == Planning }) {
		return signed, false
	}
	due = Handovers(wants, leftovers)
	if !leftovers.Accepted {
		// Keeping less can wait for the agent's report, which mostly shows nothing to prune.
		return due, len(due) > 0 && !Undecided(signed)
	}
	return due, !slices.EqualFunc(signed, due, func(a, b bundle.Handover) bool {
		return a.To == b.To && a.Any == b.Any && slices.Equal(a.Objects, b.Objects)
	})
}

// Kept indexes the objects that a statement's handovers keep. The zero value keeps none.
type Kept struct {
	// named has each object as the statement names it, and unscoped has each without its namespace.
	named, unscoped map[bundle.ObjectKey]string
	all             string
}

// KeptBy indexes a statement's handovers.
func KeptBy(statement bundle.Statement) (kept Kept) {
	if statement.Action == bundle.Orphan { // It deletes nothing anyway.
		return kept
	}
	for _, handover := range statement.Handovers {
		if handover.Any {
			kept.all = handover.To
		}
		for _, key := range handover.Objects {
			if kept.named == nil {
				kept.named, kept.unscoped = map[bundle.ObjectKey]string{}, map[bundle.ObjectKey]string{}
			}
			kept.named[key], kept.unscoped[withoutNamespace(key)] = handover.To, handover.To
		}
	}
	return kept
}

// For returns the name of the Want for which an object is kept, or "". A handover without
// a namespace matches any, and an object without one is cluster-scoped.
func (k Kept) For(object bundle.ObjectKey) string {
	for _, name := range []string{k.named[object], k.named[withoutNamespace(object)], k.unscoped[object]} {
		if name != "" {
			return name
		}
	}
	return k.all
}

func withoutNamespace(key bundle.ObjectKey) bundle.ObjectKey {
	key.Namespace = ""
	return key
}
