package scale

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// row is a line of a Markdown table.
type row []string

func (r row) line() string { return "| " + strings.Join(r, " | ") + " |" }

func table(header row, rows []row) string {
	if len(rows) == 0 {
		return ""
	}
	lines := []string{header.line(), strings.Repeat("|---", len(header)) + "|"}
	for _, r := range rows {
		lines = append(lines, r.line())
	}
	return strings.Join(lines, "\n") + "\n"
}

// add prints a row at once, and keeps it for one of the tables.
func (r *results) add(rows *[]row, added row) {
	fmt.Println(added.line())
	*rows = append(*rows, added)
}

func (r *results) tables() string {
	var costs, perEvent, traffic []row
	for _, run := range r.runs {
		if run.events > 0 {
			perEvent = append(perEvent, eventRow(run))
		} else {
			costs = append(costs, costRow(run))
		}
		if run.scenario == steady {
			traffic = append(traffic, r.trafficRow(run))
		}
	}
	failures := ""
	if len(r.failed) > 0 {
		failures = "**Failed:** " + strings.Join(r.failed, "; ") + "\n"
	}
	return strings.Join(slices.DeleteFunc([]string{
		table(row{"Work", "Reached", "Against", "Ratio", "Target", "Verdict"}, r.targets()),
		table(row{"Clusters × Placements", "Hub's peak RSS", "API server's", "etcd's", "etcd's file", "Idle cores: hub, API server, etcd", "CPU for a change: hub, API server, etcd", "Agents' peak RSS"}, r.sizingRows()),
		table(row{"Clusters × Placements", "Scenario", "Time", "Hub CPU", "API server CPU", "etcd CPU", "Agents' CPU", "Peak RSS", "Write requests", "Bundle writes", "Into etcd"}, costs),
		table(row{"Clusters × Placements", "One cluster", "Hub CPU for each", "Events", "In", "Hub CPU", "Of that, idle"}, perEvent),
		table(row{"ProjectedStatuses", "Changes a second", "Lag, median", "Lag, p99", "Delivery when quiet", "Under steady change", "In the burst", "Unwritten by then"}, traffic),
		table(row{"Command", "Time", "Lines", "Its CPU"}, r.commands),
		table(row{"Web view", "Median", "Worst", "Target", "Verdict"}, r.web),
		failures,
	}, func(table string) bool { return table == "" }), "\n")
}

var titles = map[string]string{
	bare: "Floor: one bare write a cluster", first: "Add the Placements", change: "Change one Placement", noop: "Commit that changes nothing", relabel: "Relabel one cluster",
	move: "Drop an object, and move one", burst: "Burst of statuses, and a change", steady: "Steady statuses", restart: "Restart the hub", idle: "Idle",
	replicas:     "Change one Placement, with three replicas",
	reconnectOne: "reconnects within `--offline-after`", offlineOne: "goes offline and returns", relabelOne: "is relabelled by a commit",
}

func costRow(r result) row {
	return row{
		r.String(), titles[r.scenario], seconds(r.wall), seconds(r.cpu), seconds(r.serverCPU - r.etcdCPU), seconds(r.etcdCPU), seconds(r.ownCPU),
		size(r.rss), count(int(r.requests)), count(r.written.to(bundles)), size(r.bytes),
	}
}

func eventRow(r result) row {
	return row{r.String(), titles[r.scenario], milliseconds(r.perEvent()), count(r.events), seconds(r.wall), seconds(r.cpu), seconds(r.idleCPU)}
}

// shapes returns those that were measured, the smallest first.
func (r *results) shapes() (shapes []shape) {
	for _, run := range r.runs {
		shapes = append(shapes, run.shape)
	}
	return slices.Compact(shapes)
}

// peaks returns the most memory and disk that a fleet has needed with a lone hub.
func (r *results) peaks(of shape) (c cost) {
	for _, run := range r.runs {
		if run.shape == of {
			c.peakRSS, c.apiServerRSS, c.etcdRSS = max(c.peakRSS, run.peakRSS), max(c.apiServerRSS, run.apiServerRSS), max(c.etcdRSS, run.etcdRSS)
			c.ownRSS, c.database = max(c.ownRSS, run.ownRSS), max(c.database, run.database)
		}
	}
	return c
}

func (r *results) sizingRows() (rows []row) {
	for _, s := range r.shapes() {
		var atRest, inChange string
		if run := r.find(idle, s); run != nil {
			atRest = fmt.Sprintf("%.2f, %.2f, %.2f", ratio(run.cpu, run.wall), ratio(run.serverCPU-run.etcdCPU, run.wall), ratio(run.etcdCPU, run.wall))
		}
		if run := r.find(change, s); run != nil {
			inChange = seconds(run.cpu) + ", " + seconds(run.serverCPU-run.etcdCPU) + ", " + seconds(run.etcdCPU)
		}
		peak := r.peaks(s)
		rows = append(rows, row{s.String(), size(peak.peakRSS), size(peak.apiServerRSS), size(peak.etcdRSS), size(peak.database), atRest, inChange, size(peak.ownRSS)})
	}
	return rows
}

func (r *results) trafficRow(run result) row {
	quiet, flooded := r.find(change, run.shape), r.find(burst, run.shape)
	lags := slices.Sorted(slices.Values(run.lags))
	lag := func(quantile float64) string {
		if len(lags) == 0 {
			return ""
		}
		return seconds(lags[int(quantile*float64(len(lags)))])
	}
	objects, whenQuiet, inBurst, backlog := run.clusters*standardObjects, "", "", ""
	if flooded != nil {
		inBurst, backlog = seconds(flooded.delivery), count(flooded.backlog)
	}
	if quiet != nil {
		whenQuiet = seconds(quiet.wall)
	}
	return row{
		count(objects), count(objects / int(changeEvery.Seconds())), lag(0.5), lag(0.99),
		whenQuiet, seconds(run.delivery), inBurst, backlog,
	}
}

// find returns nil for what was not measured.
func (r *results) find(scenario string, of shape) *result {
	if i := slices.IndexFunc(r.runs, func(run result) bool { return run.scenario == scenario && run.shape == of }); i >= 0 {
		return &r.runs[i]
	}
	return nil
}

func (s shape) String() string { return count(s.clusters) + " × " + count(s.placements) }

func count(n int) string {
	if n >= 1000 {
		return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
	}
	return strconv.Itoa(n)
}

func seconds(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%.0f ms", d.Seconds()*1000)
	case d < 10*time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func size(bytes float64) string {
	switch {
	case bytes < mebibyte:
		return fmt.Sprintf("%.0f KiB", bytes/1024)
	case bytes < 100*mebibyte:
		return fmt.Sprintf("%.1f MiB", bytes/mebibyte)
	}
	return count(int(bytes/mebibyte+0.5)) + " MiB"
}
