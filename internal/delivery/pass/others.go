package pass

import (
	"slices"
	"strings"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/ownership"
	"pennant.dev/pennant/internal/delivery/rollout"
)

// Others is what one pass has read of the Ledger.
type Others struct {
	// fleets are the Fleets that are behind, and so may want anything anywhere.
	fleets []ownership.Want
	// siblings are sorted by name.
	siblings []sibling
	clusters map[string]*v1alpha1.SpokeCluster
}

type sibling struct {
	*v1alpha1.Placement
	// entry is nil if it has not been planned from the reader's inputs.
	entry *entry
}

func (o *Others) find(name string) *sibling {
	if i, found := slices.BinarySearchFunc(o.siblings, name, func(s sibling, name string) int { return strings.Compare(s.Name, name) }); found {
		return &o.siblings[i]
	}
	return nil
}

// on returns a sibling's entry for an attached cluster, if it was made from the same version of that cluster.
func (o *Others) on(s *sibling, cluster string) (_ clusterEntry, current bool) {
	if s.entry == nil {
		return clusterEntry{}, false
	}
	theirs, own := s.entry.clusters[cluster], o.clusters[cluster]
	return s.entry.on(cluster), theirs != nil && theirs.ResourceVersion == own.ResourceVersion
}

// wants returns what the namespace's Fleets and other Placements want on a cluster.
func (o *Others) wants(cluster string) []ownership.Want {
	wants := append(make([]ownership.Want, 0, len(o.fleets)+len(o.siblings)+1), o.fleets...)
	for i := range o.siblings {
		s := &o.siblings[i]
		if c, current := o.on(s, cluster); !current {
			wants = append(wants, ownership.Want{Name: s.Name, Certainty: ownership.Planning})
		} else if c.selected {
			want := wantOf(s.Name, c.rendered)
			want.Accepted = c.accepted
			wants = append(wants, want)
		}
	}
	return wants
}

// wantOf takes nil for a Placement that could not be planned.
func wantOf(name string, r *Rendered) ownership.Want {
	if r == nil || r.Problem != nil && r.Problem.Reason != rollout.ReasonEmptyTemplate {
		return ownership.Want{Name: name, Certainty: ownership.Unknown}
	}
	return ownership.Want{Name: name, Objects: r.objects}
}

// whyNotReady says why a dependency is not Ready on a cluster, or is empty.
func (o *Others) whyNotReady(name, cluster string) (why string, planning bool) {
	s := o.find(name)
	if s == nil || s.DeletionTimestamp != nil {
		return "does not exist", false
	}
	switch c, current := o.on(s, cluster); {
	case current && s.entry.blocked:
		return "cannot be planned", false
	case current && !c.selected:
		return "does not select this cluster", false
	case !current || !c.ready:
		return "is not Ready on this cluster", !current
	}
	return "", false
}
