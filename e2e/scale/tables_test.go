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

func (r *results) tables() string {
	var costs, traffic []row
	for _, run := range r.runs {
		costs = append(costs, costRow(run))
		if run.scenario == steady {
			traffic = append(traffic, r.trafficRow(run))
		}
	}
	return strings.Join(slices.DeleteFunc([]string{
		table(row{"Work", "Reached", "Against", "Ratio", "Target", "Verdict"}, r.targets()),
		table(row{"Clusters × Placements", "Scenario", "Time", "Hub CPU", "Server CPU", "Agents' CPU", "Peak RSS", "Write requests", "Bundle writes", "Into etcd"}, costs),
		table(row{"ProjectedStatuses", "Changes a second", "Lag, median", "Lag, p99", "Delivery when quiet", "Under steady change", "In the burst", "Unwritten by then"}, traffic),
	}, func(table string) bool { return table == "" }), "\n")
}

var titles = map[string]string{
	bare: "Floor: one bare write a cluster", first: "Add the Placements", change: "Change one Placement", noop: "Commit that changes nothing", relabel: "Relabel one cluster",
	burst: "Burst of statuses, and a change", steady: "Steady statuses", restart: "Restart the hub", idle: "Idle",
}

func costRow(r result) row {
	return row{
		r.String(), titles[r.scenario], seconds(r.wall), seconds(r.cpu), seconds(r.serverCPU), seconds(r.ownCPU),
		size(r.rss), count(int(r.requests)), count(r.written.to(bundles)), size(r.bytes),
	}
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
	objects, whenQuiet := run.clusters*standardObjects, ""
	if quiet != nil {
		whenQuiet = seconds(quiet.wall)
	}
	return row{
		count(objects), count(objects / int(changeEvery.Seconds())), lag(0.5), lag(0.99),
		whenQuiet, seconds(run.delivery), seconds(flooded.delivery), count(flooded.backlog),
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

func size(bytes float64) string {
	switch {
	case bytes < mebibyte:
		return fmt.Sprintf("%.0f KiB", bytes/1024)
	case bytes < 100*mebibyte:
		return fmt.Sprintf("%.1f MiB", bytes/mebibyte)
	}
	return count(int(bytes/mebibyte+0.5)) + " MiB"
}
