package scale

import (
	"fmt"
	"slices"
	"time"
)

const (
	// peerBytesPerCluster is what Open Cluster Management wrote into etcd for the same change: 19.6 MiB for 1,000 clusters.
	peerBytesPerCluster = 19.6 * mebibyte / 1000
	// smallRSSLimit is for 1,000 × 20 with its statuses, and largeRSSLimit for 10,000 × 5.
	smallRSSLimit, largeRSSLimit = 500 * mebibyte, 2560 * mebibyte
	// tenfoldLimit is the most that ten times the work may cost.
	tenfoldLimit = 12
)

// judged returns the largest fleet of up to 1,000 clusters, and the largest above that, if they were measured.
func (r *results) judged() (judged []shape) {
	shapes := r.shapes()
	for i, s := range shapes {
		if i == len(shapes)-1 || s.clusters <= smallFleet && shapes[i+1].clusters > smallFleet {
			judged = append(judged, s)
		}
	}
	return judged
}

func (r *results) targets() (rows []row) {
	for _, s := range r.judged() {
		rows = slices.Concat(rows, r.changeTargets(s.clusters), r.memoryTargets(s), r.quietTargets(s), r.eventTargets(s), r.clusterGrowthTargets(s))
	}
	if len(r.growth) == 3 {
		base, objects, placements := r.growth[0], r.growth[1], r.growth[2]
		rows = append(rows, tenfold(fmt.Sprintf("Objects, %d to %d", base.objects, objects.objects), base.cost, objects.cost)...)
		rows = append(rows, tenfold(fmt.Sprintf("Placements, %d to %d", base.placements, placements.placements), base.cost, placements.cost)...)
		perBundle := func(g grown) float64 { return g.bytes / float64(g.written.to(bundles)) }
		rows = append(rows, atMost("Bytes into etcd for each Bundle write, with ten times the objects", fmt.Sprintf("%.0f", perBundle(objects)),
			fmt.Sprintf("%.0f", perBundle(base)), perBundle(objects)/perBundle(base), 1.05))
	}
	if r.rendering.clusters > 0 {
		rows = append(rows, r.rendering.target())
	}
	return rows
}

func (r *results) changeTargets(clusters int) (rows []row) {
	for _, run := range r.runs {
		if run.scenario != change || run.clusters != clusters || run.floor == 0 {
			continue
		}
		floor := func(writes int) string {
			return fmt.Sprintf("%s bare writes, %s", count(writes*clusters), seconds(time.Duration(writes)*run.floor))
		}
		peer := peerBytesPerCluster * float64(clusters)
		readyLimit := 3.0
		if clusters > smallFleet {
			readyLimit = 1.5
		}
		rows = append(rows,
			atMost("Push to all Bundles written, "+run.String(), seconds(run.offered), floor(1), ratio(run.offered, run.floor), 2.5),
			atMost("Push to all Ready, "+run.String(), seconds(run.wall), floor(2), ratio(run.wall, 2*run.floor), readyLimit),
			atMost("Bytes into etcd for that change, "+run.String(), size(run.bytes), "OCM, "+size(peer), run.bytes/peer, 1.0/3),
		)
	}
	return rows
}

func (r *results) memoryTargets(s shape) []row {
	peak, limit := r.peaks(s).peakRSS, float64(smallRSSLimit)
	if s.clusters > smallFleet {
		limit = largeRSSLimit
	}
	work := "Hub's peak RSS in any scenario, " + s.String()
	if r.find(steady, s) != nil {
		work += ", with " + count(s.clusters*standardObjects) + " statuses"
	}
	rows := []row{atMost(work, size(peak), size(limit), peak/limit, 1)}
	if three, lone := r.find(replicas, s), r.find(change, s); three != nil && lone != nil {
		work := "A replica that does not lead, one of three, " + s.String() + ": peak RSS "
		rows = append(rows,
			atMost(work+"in a change", size(three.followerRSS), "a lone one, "+size(lone.rss), three.followerRSS/lone.rss, 0.5),
			atMost(work+"since its start", size(three.followerPeak), "a lone one, "+size(peak), three.followerPeak/peak, 0.5))
	}
	return rows
}

// eventTargets compare the hub's CPU for one cluster with that in the smallest fleet.
func (r *results) eventTargets(s shape) (rows []row) {
	for _, scenario := range []string{reconnectOne, offlineOne, relabelOne} {
		base, grown := r.find(scenario, shape{r.runs[0].clusters, s.placements}), r.find(scenario, s)
		if base == nil || grown == nil || base == grown {
			continue
		}
		target := atMost("Hub CPU for one cluster that "+titles[scenario]+", "+s.String(), milliseconds(grown.perEvent()),
			base.String()+", "+milliseconds(base.perEvent()), ratio(grown.perEvent(), base.perEvent()), 2)
		if base.perEvent() <= 0 || grown.perEvent() <= 0 {
			target[len(target)-1] = "lost in the idle hub's noise"
		}
		rows = append(rows, target)
	}
	return rows
}

// quietTargets are about what must not happen.
func (r *results) quietTargets(largest shape) (rows []row) {
	none := func(work string, writes int) {
		rows = append(rows, row{work + ", " + largest.String(), count(writes), "", "", "0", verdict(writes == 0)})
	}
	if run := r.find(noop, largest); run != nil {
		none("Bundle writes for a commit that changes nothing", run.written.to(bundles))
	}
	if run := r.find(restart, largest); run != nil {
		none("Clusters that turn Unknown in a restart", run.unknown)
		none("Bundle and ProjectedStatus writes for a restart", run.written.to(bundles, statuses))
	}
	if run := r.find(idle, largest); run != nil {
		none(fmt.Sprint("Writes for idle clusters in ", idleFor()), run.written.aboutClusters())
	}
	if run := r.find(burst, largest); run != nil {
		all := run.clusters * standardObjects
		rows = append(rows, row{
			"Statuses that a delivery overtakes in a burst", count(run.backlog), count(all) + " queued before it",
			fmt.Sprintf("%.2f", float64(run.backlog)/float64(all)), "≥ 0.5", verdict(2*run.backlog >= all),
		})
	}
	return rows
}

func (r *results) clusterGrowthTargets(largest shape) []row {
	base, grown := r.find(change, shape{largest.clusters / 10, largest.placements}), r.find(change, largest)
	if base == nil || grown == nil {
		return nil
	}
	return tenfold(fmt.Sprintf("Clusters, %s to %s", count(base.clusters), count(grown.clusters)), base.cost, grown.cost)
}

func tenfold(what string, base, grown cost) []row {
	return []row{
		atMost(what+": time of a change", seconds(grown.wall), seconds(base.wall), ratio(grown.wall, base.wall), tenfoldLimit),
		atMost(what+": peak RSS", size(grown.rss), size(base.rss), grown.rss/base.rss, tenfoldLimit),
	}
}

func (r rendering) target() row {
	work := fmt.Sprintf("Rendering %d objects for %s clusters", standardObjects, count(r.clusters))
	if r.kustomize == 0 {
		return row{work, seconds(r.planner), "kustomize is not on PATH", "", "≥ 50 × faster", "not measured"}
	}
	floor := r.kustomize * time.Duration(r.clusters)
	return row{
		work, seconds(r.planner), fmt.Sprintf("%s × `kustomize build`, %s", count(r.clusters), seconds(floor)),
		fmt.Sprintf("%.0f × faster", ratio(floor, r.planner)), "≥ 50 × faster", verdict(ratio(floor, r.planner) >= 50),
	}
}

func atMost(work, reached, against string, ratio, limit float64) row {
	return row{work, reached, against, fmt.Sprintf("%.2f", ratio), fmt.Sprintf("≤ %.3g", limit), verdict(ratio <= limit)}
}

func ratio(a, b time.Duration) float64 { return a.Seconds() / b.Seconds() }

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}
