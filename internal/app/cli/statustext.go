package cli

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/ops/overview"
)

// These limits keep the output short for a fleet of any size, unless -o wide is given.
const (
	maxStatusRows  = 30
	maxStatusCell  = 400
	maxStatusNames = 8
)

// statusPrinter writes a statusReport as tables.
type statusPrinter struct {
	*tabwriter.Writer
	maxRows, maxCell, maxNames int
	withNamespaces             bool
}

func printStatus(out io.Writer, report *statusReport, wide, withNamespaces bool) error {
	w := statusPrinter{tabwriter.NewWriter(out, 0, 0, 3, ' ', 0), maxStatusRows, maxStatusCell, maxStatusNames, withNamespaces}
	if wide {
		w.maxRows, w.maxCell, w.maxNames = math.MaxInt, math.MaxInt, math.MaxInt
	}
	w.head(report)
	w.placements(report.Placements)
	w.steering(report.Steering)
	w.drains(report.Drains)
	if len(report.Placements) == 1 {
		w.stages(report.Placements[0].Rollout)
	}
	w.deliveries(report.Deliveries)
	return w.Flush()
}

func (w statusPrinter) row(cells ...string) {
	for i := range cells {
		cells[i] = text.Line(cmp.Or(cells[i], "-"), w.maxCell)
	}
	fmt.Fprintln(w, strings.Join(cells, "\t"))
}

func (w statusPrinter) header(cells ...string) {
	fmt.Fprintln(w)
	w.row(cells...)
}

// countRest says how many of a table's rows were left out, if any.
func (w statusPrinter) countRest(rows int) {
	if more := rows - w.maxRows; more > 0 {
		fmt.Fprintf(w, "and %d more; -o wide shows all\n", more)
	}
}

func (w statusPrinter) name(namespace, name string) string {
	if w.withNamespaces && namespace != "" {
		return namespace + "/" + name
	}
	return name
}

// head writes the lines about sources, Fleets, connections and withdrawals.
func (w statusPrinter) head(report *statusReport) {
	for _, source := range report.Sources {
		if !source.Ready {
			w.row("Source "+w.name(source.Namespace, source.Name)+":", source.Message)
		}
	}
	for _, fleet := range report.Fleets {
		message := fleet.Message
		if fleet.Ready {
			message = "synced at " + overview.Short(fleet.Revision)
		}
		w.row("Fleet "+w.name(fleet.Namespace, fleet.Name)+":", message)
	}
	connection := fmt.Sprintf("%d of %d connected", report.Clusters.Connected, report.Clusters.Connected+len(report.Clusters.Offline))
	if len(report.Clusters.Offline) > 0 {
		connection += "; offline: " + text.Sample(report.Clusters.Offline, w.maxNames)
	}
	if report.Clusters.Connected+len(report.Clusters.Offline) > 0 { // a tenant sees none
		w.row("Clusters:", connection)
	}
	for _, withdrawal := range report.Withdrawals[:min(len(report.Withdrawals), w.maxNames)] {
		w.row("Bundle "+w.name(withdrawal.Namespace, withdrawal.Name)+":", withdrawal.Message)
	}
	if more := len(report.Withdrawals) - w.maxNames; more > 0 {
		fmt.Fprintf(w, "and %d more withdrawals; -o wide shows all\n", more)
	}
}

// placements writes their table. It has the column DRIFTED only while a cluster has drifted.
func (w statusPrinter) placements(placements []placementLine) {
	if len(placements) == 0 {
		fmt.Fprint(w, "\nThere are no Placements.\n")
		return
	}
	anyDrift := slices.ContainsFunc(placements, func(p placementLine) bool { return p.Clusters.Drifted > 0 })
	cells := func(before []string, drifted string, after ...string) []string {
		if anyDrift {
			before = append(before, drifted)
		}
		return append(before, after...)
	}
	w.header(cells([]string{"PLACEMENT", "STATE", "READY", "FAILED", "OFFLINE"}, "DRIFTED", "RELEASE", "REVISION", "MESSAGE")...)
	for _, p := range placements {
		n, release := p.Clusters, ""
		if p.Release > 0 {
			release = fmt.Sprint(p.Release)
		}
		counts := []string{w.name(p.Namespace, p.Name), p.Reason, fmt.Sprintf("%d/%d", n.Ready, n.Selected), failedCell(n), fmt.Sprint(n.Unknown)}
		w.row(cells(counts, fmt.Sprint(n.Drifted), release, overview.Short(p.Revision), p.Message)...)
	}
}

func (w statusPrinter) steering(all []overview.Steering) {
	if len(all) > 0 {
		w.header("STEERING", "PLACEMENT", "CLUSTER", "BY", "SINCE", "REASON")
	}
	for _, s := range all[:min(len(all), w.maxRows)] {
		state, since := s.State, ""
		if s.NoRepair {
			state += ", no repair"
		}
		if s.Since != nil {
			since = s.Since.UTC().Format(time.RFC3339)
		}
		w.row(state, cmp.Or(w.name(s.Namespace, s.Placement), "(all)"), cmp.Or(s.Cluster, "(all)"), s.By(), since, s.Reason)
	}
	w.countRest(len(all))
}

func (w statusPrinter) drains(all []overview.Drain) {
	if len(all) > 0 {
		w.header("CLUSTER", "DRAIN")
	}
	for _, drain := range all[:min(len(all), w.maxRows)] {
		w.row(drain.Cluster, drain.Progress)
	}
	w.countRest(len(all))
}

func (w statusPrinter) stages(rollout *v1alpha1.RolloutStatus) {
	if rollout == nil || len(rollout.Stages) == 0 {
		return
	}
	w.header("STAGE", "PHASE", "UPDATED", "READY", "FAILED", "OFFLINE")
	for _, stage := range rollout.Stages {
		n := stage.Clusters
		w.row(stage.Name, string(stage.Phase), fmt.Sprintf("%d/%d", n.Updated, n.Selected), fmt.Sprint(n.Ready), failedCell(n), fmt.Sprint(n.Unknown))
	}
}

func (w statusPrinter) deliveries(all []overview.Delivery) {
	if len(all) > 0 {
		w.header("CLUSTER", "PLACEMENT", "STATE", "CONTENT FROM", "MESSAGE")
	}
	for _, d := range all[:min(len(all), w.maxRows)] {
		w.row(d.Cluster, w.name(d.Namespace, d.Placement), d.State, overview.Short(d.Revision), d.Message)
	}
	w.countRest(len(all))
}

func failedCell(counts v1alpha1.ClusterCounts) string {
	if counts.Degraded > 0 {
		return fmt.Sprintf("%d (%d degraded)", counts.Failed, counts.Degraded)
	}
	return fmt.Sprint(counts.Failed)
}
