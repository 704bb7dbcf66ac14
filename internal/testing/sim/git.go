package sim

import (
	"fmt"
	"iter"
	"strings"
)

// The world is small, so that the events of a history often concern the same things.
const (
	numObjects    = 4
	numPlacements = 4
	numClusters   = 2
	numFleets     = 2
)

type (
	objectID    uint8
	placementID uint8
	clusterID   uint8
	fleetID     uint8
)

// nobody stands for no Placement.
const nobody placementID = numPlacements

func (o objectID) String() string    { return "wxyz"[o : o+1] }
func (p placementID) String() string { return "abcd-"[p : p+1] }
func (c clusterID) String() string   { return [...]string{"east", "west"}[c] }
func (f fleetID) String() string     { return [...]string{"first", "second"}[f] }

func objectNamed(name string) objectID       { return objectID(name[0] - 'w') }
func placementNamed(name string) placementID { return placementID(name[0] - 'a') }

func clusterNamed(name string) clusterID {
	if name == clusterID(0).String() {
		return 0
	}
	return 1
}

// version is that of an object's manifest.
type version uint8

const (
	absent version = iota
	v1
	v2
	// unhealthy is a manifest whose workload fails.
	unhealthy
)

func (v version) String() string { return [...]string{"absent", "v1", "v2", "unhealthy"}[v] }

// content is the manifests of a folder or a bundle.
type content [numObjects]version

func (c content) objects() (set objectSet) {
	for o, v := range c {
		set[o] = v != absent
	}
	return set
}

func (c content) String() string {
	var parts []string
	for o := range c.objects().all() {
		parts = append(parts, fmt.Sprintf("%s:%s", o, c[o]))
	}
	return "{" + strings.Join(parts, " ") + "}"
}

type objectSet [numObjects]bool

func (s objectSet) all() iter.Seq[objectID] {
	return func(yield func(objectID) bool) {
		for o, present := range s {
			if present && !yield(objectID(o)) {
				return
			}
		}
	}
}

// tree is the repository at one commit.
type tree struct {
	// versions has one for each object, so Placements that share an object agree on it.
	versions   content
	placements [numPlacements]placementFiles
	// clusters are in the first Fleet's folder.
	clusters     [numClusters]clusterSpec
	brokenFleets [numFleets]bool
	window       windowSpec
}

// placementFiles are a Placement's manifest and its template's folder.
type placementFiles struct {
	exists bool
	fleet  fleetID
	placementSpec
	objects objectSet
	// broken is true if the template does not render.
	broken bool
}

type placementSpec struct {
	prodOnly, observe, orphan bool
	strategy                  strategy
	dependsOn                 placementID
	checks                    checksVersion
	pruneLimit                pruneLimit
}

type clusterSpec struct{ prod, suspended bool }

type strategy uint8

const (
	allAtOnce strategy = iota
	manualApproval
	canaryThenHalt
	canaryThenRollBack
	numStrategies
)

func (s strategy) String() string {
	return [...]string{"no stages", "a manual approval", "a canary that halts", "a canary that rolls back"}[s]
}

func (t *tree) folder(p placementID) (folder content) {
	for o := range t.placements[p].objects.all() {
		folder[o] = t.versions[o]
	}
	return folder
}

func (t *tree) selects(p placementID, c clusterID) bool {
	return t.placements[p].exists && (!t.placements[p].prodOnly || t.clusters[c].prod)
}

// ensure returns a Placement's files, and adds them if there are none.
func (t *tree) ensure(p placementID) *placementFiles {
	files := &t.placements[p]
	if !files.exists {
		*files = placementFiles{exists: true, placementSpec: placementSpec{dependsOn: nobody}}
	}
	return files
}

// canBeReady reports whether a Placement's dependency can ever be Ready wherever the Placement goes.
func (t *tree) canBeReady(p placementID) bool {
	dependency := t.placements[p].dependsOn
	if dependency == nobody {
		return true
	}
	for c := range clusterID(numClusters) {
		if t.selects(p, c) && !t.selects(dependency, c) {
			return false
		}
	}
	for next, hops := dependency, 0; next != nobody; next, hops = t.placements[next].dependsOn, hops+1 {
		if !t.placements[next].exists || t.placements[next].observe || hops > numPlacements {
			return false
		}
	}
	return true
}

// mend undoes whatever in the tree keeps a Placement from becoming Ready.
func (t *tree) mend() {
	t.brokenFleets = [numFleets]bool{}
	for o, v := range t.versions {
		if v == unhealthy {
			t.versions[o] = v2
		}
	}
	for c := range t.clusters {
		t.clusters[c].suspended = false
	}
	for p := range placementID(numPlacements) {
		files := &t.placements[p]
		files.broken = false
		if files.exists && !t.canBeReady(p) {
			files.dependsOn = nobody
		}
	}
}

// describe returns a line for each Placement, cluster and Fleet that differs from an earlier tree.
func (t *tree) describe(earlier *tree) (lines []string) {
	for p := range placementID(numPlacements) {
		if line := t.describePlacement(p); line != earlier.describePlacement(p) {
			lines = append(lines, line)
		}
	}
	for c, spec := range t.clusters {
		if spec != earlier.clusters[c] {
			lines = append(lines, fmt.Sprintf("cluster %s: prod=%t, suspended=%t", clusterID(c), spec.prod, spec.suspended))
		}
	}
	if t.window != earlier.window {
		lines = append(lines, t.window.String())
	}
	for f, broken := range t.brokenFleets {
		if broken != earlier.brokenFleets[f] {
			lines = append(lines, fmt.Sprintf("Fleet %s: broken=%t", fleetID(f), broken))
		}
	}
	return lines
}

func (t *tree) describePlacement(p placementID) string {
	files := t.placements[p]
	if !files.exists {
		return fmt.Sprintf("Placement %s: removed", p)
	}
	line := fmt.Sprintf("Placement %s: %s", p, t.folder(p))
	note := func(holds bool, remark string) {
		if holds {
			line += ", " + remark
		}
	}
	note(files.fleet != 0, "in the second Fleet")
	note(files.broken, "does not render")
	note(files.prodOnly, "only on prod")
	note(files.observe, "Observe")
	note(files.orphan, "deletionPolicy Orphan")
	note(files.strategy != allAtOnce, files.strategy.String())
	note(files.checks != noChecks, files.checks.String())
	note(files.pruneLimit != noPruneLimit, "pruneLimit "+files.pruneLimit.toAPI().String())
	note(files.dependsOn != nobody, "depends on "+files.dependsOn.String())
	return line
}
