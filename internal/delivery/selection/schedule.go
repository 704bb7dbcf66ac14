package selection

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/condition"
)

// CopyHealth ranks the copies that a Placement runs, whatever their content.
type CopyHealth int

// The ranks, worst first.
const (
	// CopyDown is not healthy, or not known to be.
	CopyDown CopyHealth = iota
	// CopyFailing is healthy, but has failed its checks.
	CopyFailing
	// CopyStarting is healthy, but not yet for minHealthyTime, or its checks are running.
	CopyStarting
	CopyHealthy
)

// Facts are what scheduling needs to know of the incumbents, beside their SpokeClusters. They stand in for the clock.
type Facts struct {
	// Lost are to be replaced, as they have been offline for failoverAfter.
	Lost sets.Set[string]
	// Health matters only while there are more incumbents than places.
	Health map[string]CopyHealth
}

// Version is equal for equal Facts.
func (f Facts) Version() string {
	if len(f.Lost)+len(f.Health) == 0 {
		return ""
	}
	return fmt.Sprint(sets.List(f.Lost), f.Health)
}

// Choice is the result of scheduling.
type Choice struct {
	// Places is how many clusters it set out to choose.
	Places int
	Chosen sets.Set[string]
	// Surplus are the incumbents that could have stayed, had there been more places.
	Surplus sets.Set[string]
	// Spare is true if a further cluster could take a copy now.
	Spare bool
}

type candidate struct {
	name, group string
	health      CopyHealth
	// away is 1 if it is offline or suspended.
	away int
	rank [sha256.Size]byte
}

// Schedule chooses scheduling.Count of the candidates, less one for each incumbent that is detached. It takes, in order:
//
//  1. Incumbents that are neither drained nor lost, the healthy ones first.
//  2. Other clusters that are connected, and neither suspended nor drained.
//  3. Incumbents that are drained or lost. With nowhere to go, they are best kept up to date.
//
// Among equals it takes the least used value of spreadBy. Ties fall by a hash with seed,
// so that Placements spread out, and a choice that is made again comes out the same.
func Schedule(scheduling v1alpha1.Scheduling, seed string, candidates []*v1alpha1.SpokeCluster, incumbents, detached sets.Set[string], facts Facts) Choice {
	var sitting, available, displaced []candidate
	for _, cluster := range candidates {
		c := candidate{
			name: cluster.Name, group: cluster.Labels[scheduling.SpreadBy], health: facts.Health[cluster.Name],
			rank: sha256.Sum256([]byte(seed + "/" + cluster.Name)),
		}
		if cluster.Suspended() || !condition.Connected(cluster) {
			c.away = 1
		}
		switch runs := incumbents.Has(c.name); {
		case runs && (cluster.Spec.Drain || facts.Lost.Has(c.name)):
			displaced = append(displaced, c)
		case runs:
			sitting = append(sitting, c)
		case c.away == 0 && !cluster.Spec.Drain:
			available = append(available, c)
		}
	}
	// A detached cluster still runs its copy, so it keeps its place until it leaves. It pushes no attached
	// copy out, though. A copy that is moving and its replacement are one.
	count, moving := int(scheduling.Count), incumbents.Len()-detached.Len()-len(sitting)
	choice := Choice{Places: max(count-detached.Len(), min(count, max(len(sitting), moving))), Chosen: sets.New[string](), Surplus: sets.New[string]()}
	used := map[string]int{}
	take := func(pool []candidate) (rest []candidate) {
		for choice.Chosen.Len() < choice.Places && len(pool) > 0 {
			best := slices.MinFunc(pool, func(a, b candidate) int {
				return cmp.Or(cmp.Compare(b.health, a.health), cmp.Compare(used[a.group], used[b.group]), cmp.Compare(a.away, b.away), bytes.Compare(a.rank[:], b.rank[:]))
			})
			choice.Chosen.Insert(best.name)
			used[best.group]++
			pool = slices.DeleteFunc(pool, func(c candidate) bool { return c.name == best.name })
		}
		return pool
	}
	for _, c := range take(sitting) {
		choice.Surplus.Insert(c.name)
	}
	choice.Spare = len(take(available)) > 0
	take(displaced)
	return choice
}
