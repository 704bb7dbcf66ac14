package scale

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// chartApp is the number of the Placement that is a chart, in a fleet that has one.
const chartApp = 2

// fleet is a hub and its agents.
type fleet struct {
	*hub
	agents     []*agent
	placements int
	// charted makes one of the Placements a chart.
	charted bool
	// edits makes each change a new one, steps counts those of projected objects, and reconnects those of churn.
	edits, steps, reconnects int
}

// newFleet returns once every cluster is Connected. It has no Placement yet.
func newFleet(t testing.TB, clusters int, hubFlags ...string) *fleet {
	return newFleetIn(t, "", clusters, hubFlags...)
}

// newFleetIn keeps the fleet in dir, if that is set. A fleet that is there already has the Placements that it had.
func newFleetIn(t testing.TB, dir string, clusters int, hubFlags ...string) *fleet {
	f := &fleet{hub: newHub(t, dir, hubFlags)}
	f.clusters = clusters
	f.push(f.commit(clusterFiles(clusters)))
	commits, err := strconv.Atoi(f.git("rev-list", "--count", "HEAD"))
	check(t, err)
	f.edits = 100 * commits // No commit takes more fresh values than that.
	for f.read("fleet/"+appName(f.placements)+".yaml") != "" {
		f.placements++
	}
	f.makeAgents(clusters)
	f.pinKeys()
	f.start()
	f.connect(f.agents...)
	f.awaitConnected(func(string) string { return replicaName(0) })
	return f
}

// mend brings the fleet back to rest: a hub that runs, and every cluster connected and Ready.
func (f *fleet) mend() {
	if f.program.PID() == 0 {
		f.program.Kill() // Its death has been reported.
		f.start()
	}
	f.connect(slices.DeleteFunc(slices.Clone(f.agents), func(a *agent) bool { return a.hangUp != nil })...)
	for _, a := range f.agents {
		a.heal()
	}
	f.awaitAgents("to accept every Placement", func(i int) bool {
		a := f.agents[i]
		a.mu.Lock()
		defer a.mu.Unlock()
		return len(a.reports) == f.placements
	})
	f.deliver(f.changeNothing())
}

// growTo commits the Placements that the fleet lacks.
func (f *fleet) growTo(placements, objects int) (commit string) {
	added := files{}
	for ; f.placements < placements; f.placements++ {
		if f.charted && f.placements == chartApp {
			maps.Copy(added, chartFiles(appName(f.placements), objects))
		} else {
			maps.Copy(added, app(appName(f.placements), objects))
		}
	}
	return f.commit(added)
}

// moveAndDrop commits the move of an object between the first two Placements. The one that it leaves also renames
// another, which drops the old name.
func (f *fleet) moveAndDrop() (commit string) {
	const original, moved = "- config-3.yaml\n", "- moved.yaml\n"
	home, away := "apps/"+appName(0)+"/", "apps/"+appName(1)+"/"
	ofHome, ofAway := f.read(home+"kustomization.yaml"), f.read(away+"kustomization.yaml")
	// Both have an object of that name, each in its own namespace.
	changes := files{away + "moved.yaml": strings.Replace(f.read(home+"config-3.yaml"), "{name: config-3}", "{name: config-3, namespace: "+appName(0)+"}", 1)}
	if strings.Contains(ofHome, original) {
		changes[home+"kustomization.yaml"], changes[away+"kustomization.yaml"] = strings.Replace(ofHome, original, "", 1), ofAway+moved
		changes[home+"config-2.yaml"] = configMap(appName(0), f.fresh(), "first")
	} else {
		changes[home+"kustomization.yaml"], changes[away+"kustomization.yaml"] = ofHome+original, strings.Replace(ofAway, moved, "", 1)
		changes[away+"config-2.yaml"] = configMap(appName(1), f.fresh(), "first")
	}
	return f.commit(changes)
}

// deliverMove returns once every agent has deleted the dropped object, and handed the moved one over.
func (f *fleet) deliverMove(commit string) {
	for _, a := range f.agents {
		a.mu.Lock()
		clear(a.pruned)
		a.mu.Unlock()
	}
	f.deliver(commit)
	f.awaitAgents("to prune", func(i int) bool {
		deleted, handedOver := f.agents[i].outcomes()
		if deleted > 1 {
			f.t.Fatalf("%s deleted the object that moved", clusterName(i))
		}
		return deleted == 1 && handedOver == 1
	})
}

func (f *fleet) fresh() string {
	f.edits++
	return fmt.Sprint("edit-", f.edits)
}

// changeApps commits a change to one object of each of the first Placements.
func (f *fleet) changeApps(placements int) (commit string) {
	changed := files{}
	for i := range placements {
		maps.Copy(changed, edit(appName(i), f.fresh()))
	}
	return f.commit(changed)
}

func (f *fleet) changeNothing() (commit string) { return f.commit(files{"README.md": f.fresh()}) }

func (f *fleet) relabel() (commit string) {
	return f.commit(clustersFile(0, min(len(f.agents), clustersPerFile), f.fresh()))
}

func (f *fleet) deliver(commit string) {
	f.push(commit)
	f.awaitReady(commit)
}

// awaitReady waits until each Placement says that every cluster is Ready at the commit.
func (f *fleet) awaitReady(commit string) {
	ready := map[string]bool{}
	watchUntil(f.hub, "every Placement to be Ready", &v1alpha1.PlacementList{}, func(p *v1alpha1.Placement) bool {
		if strings.HasSuffix(p.Status.LastReadyRevision, commit) && int(p.Status.Clusters.Ready) == len(f.agents) {
			ready[p.Name] = true
		}
		return len(ready) == f.placements
	})
}

// lastOffer is when the last agent got its present envelope of the first Placement.
func (f *fleet) lastOffer() (last time.Time) {
	for _, a := range f.agents {
		if offered := a.holds(bundle.Placement{Namespace: v1alpha1.FleetNamespace, Name: appName(0)}).offered; offered.After(last) {
			last = offered
		}
	}
	return last
}

// restart starts a hub that has been killed, and waits for every agent. The commit changes nothing, and was pushed while
// the hub was down: once it is Ready, every Placement has been planned again. It returns when the hub began to listen.
func (f *fleet) restart(commit string) (listening time.Time) {
	before := make([]int64, len(f.agents))
	for i, a := range f.agents {
		before[i] = a.states.Load()
	}
	f.start()
	listening = time.Now()
	f.awaitAgents("to reconnect", func(i int) bool { return f.agents[i].states.Load() > before[i] })
	f.awaitReady(commit)
	return listening
}

func (f *fleet) awaitAgents(what string, done func(i int) bool) {
	f.await("the agents "+what, func(context.Context) error {
		for i := range f.agents {
			if !done(i) {
				return fmt.Errorf("%s has yet %s", clusterName(i), what)
			}
		}
		return nil
	})
}

// project returns once every agent has sent its objects, which is long before the hub has written them.
func (f *fleet) project(commit string) {
	f.push(commit)
	f.awaitAgents("to report", func(i int) bool { return f.agents[i].mirror.reporting() })
}

// step changes the next projected object, going round the clusters.
func (f *fleet) step() (cluster, deployment int) {
	cluster, deployment = f.steps%len(f.agents), f.steps/len(f.agents)%standardObjects
	f.agents[cluster].mirror.change(deployment)
	f.steps++
	return cluster, deployment
}

// awaitMirrored waits until the Projection has counted every object, and summed every change.
func (f *fleet) awaitMirrored() {
	watchUntil(f.hub, "the Projection to catch up", &v1alpha1.ProjectionList{}, func(p *v1alpha1.Projection) bool {
		sums := p.Status.Summary
		return int(p.Status.Objects.Healthy) == len(f.agents)*standardObjects && len(sums) == 1 && sums[0].Value != nil && int(*sums[0].Value) == f.steps
	})
}
