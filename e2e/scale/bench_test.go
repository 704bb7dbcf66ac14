package scale

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// allScenarios are in the order in which they run.
var allScenarios = []string{change, noop, relabel, events, move, status, restart, idle, commands, web, replicas, growth, render}

// smallFleet is the most clusters that get a status for each of their objects.
const smallFleet = 1000

var (
	fleetShapes   = flag.String("fleets", "100x1,100x5,100x20,300x1,300x20,1000x1,1000x20,10000x5", "the fleets to measure, each as CLUSTERSxPLACEMENTS")
	scenarioNames = flag.String("scenarios", strings.Join(allScenarios, ","), "what to measure")
	trials        = flag.Int("trials", 3, "how often to repeat a change and its floor")
	offlineAfter  = flag.Duration("offline-after", 30*time.Second, "the hub's flag, which also sets how long the scenarios events, restart and idle wait")
	keepDir       = flag.String("keep", "", "a `folder` in which each fleet is kept, and from which a later run takes it up")
	profileDir    = flag.String("profiles", "", "a `folder` for CPU and heap profiles of the hub, which distort the times")
	chartPath     = flag.String("chart", "", "a `file` for the chart, in SVG")
)

type results struct {
	runs      []result
	growth    []grown
	rendering rendering
	// web and commands are rows of their tables, and failed names the scenarios that did not end.
	web, commands []row
	failed        []string
	// printed has the rows of targets that have been printed.
	printed map[string]bool
}

// BenchmarkScale prints its own tables; run it with -benchtime 1x.
func BenchmarkScale(b *testing.B) {
	shapes, scenarios := parseShapes(b), strings.Split(*scenarioNames, ",")
	for _, name := range scenarios {
		if !slices.Contains(allScenarios, name) {
			b.Fatalf("-scenarios: %q is not one of %s", name, strings.Join(allScenarios, ", "))
		}
	}
	if *trials < 1 || *trials > 100 {
		b.Fatalf("-trials: %d is not from 1 to 100", *trials)
	}
	largest := shapes[len(shapes)-1]
	checkOpenFiles(b, largest.clusters)

	all := results{printed: map[string]bool{}}
	for i, s := range shapes {
		if i > 0 && shapes[i-1].clusters == s.clusters {
			continue
		}
		failures := len(all.failed)
		if !b.Run(fmt.Sprint(s.clusters, " clusters"), func(b *testing.B) { all.measureFleet(b, s.clusters, shapes, scenarios) }) && len(all.failed) == failures {
			all.failed = append(all.failed, fmt.Sprint("the fleet of ", count(s.clusters), " clusters"))
		}
	}
	if slices.Contains(scenarios, growth) {
		all.growth = measureGrowth(b, shapes[0].clusters)
	}
	if slices.Contains(scenarios, render) {
		b.Run(render, func(b *testing.B) { all.rendering = measureRendering(b, min(largest.clusters, smallFleet)) })
	}
	fmt.Print("\n", all.tables(), "\n")
	if *chartPath != "" && !b.Failed() {
		check(b, os.WriteFile(*chartPath, all.chart(), 0o644))
	}
}

// measureFleet runs the scenarios on one fleet, as it grows through the shapes that have its number of clusters.
func (r *results) measureFleet(b *testing.B, clusters int, shapes []shape, scenarios []string) {
	dir, start := "", time.Now()
	if *keepDir != "" {
		dir = filepath.Join(*keepDir, fmt.Sprint(clusters))
	}
	t := &trial{fleet: newFleetIn(b, dir, clusters, "--offline-after="+offlineAfter.String()), results: r}
	t.charted = true
	fmt.Printf("%s clusters are connected after %s\n", count(clusters), seconds(time.Since(start)))
	for _, s := range shapes {
		if s.clusters != clusters {
			continue
		}
		if s.placements < t.placements {
			fmt.Printf("%s is left out, as the kept fleet has %d Placements\n", s, t.placements)
			continue
		}
		t.patience = 5*time.Minute + time.Duration(s.clusters*s.placements)*30*time.Millisecond
		if !t.attempt(b, first, s, func() { t.grow(s.placements) }) {
			return
		}
		t.patience = 2*time.Minute + time.Duration(s.clusters*s.placements)*8*time.Millisecond
		for _, scenario := range allScenarios {
			if run := t.scenario(scenario); run != nil && slices.Contains(scenarios, scenario) && runsOn(scenario, s, shapes) {
				t.attempt(b, scenario, s, run)
			}
		}
	}
}

// runsOn reports whether a scenario is for a shape, among all those that are measured.
func runsOn(scenario string, s shape, shapes []shape) bool {
	largest := shapes[len(shapes)-1]
	grown := !slices.ContainsFunc(shapes, func(other shape) bool { return other.clusters == s.clusters && other.placements > s.placements })
	switch scenario {
	case events:
		return s == largest || s == shape{shapes[0].clusters, largest.placements}
	case move:
		return grown && s.placements > 1
	case status:
		return grown && s.clusters <= smallFleet
	case restart:
		return grown
	case idle:
		return grown && (s == largest || s.clusters == smallFleet)
	case commands, web, replicas:
		return s == largest
	}
	return true
}

// scenario returns nil for one that needs no trial's fleet.
func (t *trial) scenario(name string) func() {
	churning := func(run func()) func() {
		return func() {
			defer t.churn()()
			run()
		}
	}
	return map[string]func(){
		change:   t.change,
		noop:     func() { t.deliver(noop, t.changeNothing()) },
		relabel:  func() { t.deliver(relabel, t.relabel()) },
		events:   t.events,
		move:     churning(t.move),
		status:   churning(t.status),
		restart:  t.restart,
		idle:     t.idle,
		commands: churning(t.commands),
		web:      churning(t.web),
		replicas: t.replicas,
	}[name]
}

// attempt runs a scenario as a benchmark of its own, so that its failure ends no other.
func (t *trial) attempt(b *testing.B, scenario string, s shape, run func()) bool {
	defer func() { t.t = b }()
	start := time.Now()
	passed := b.Run(fmt.Sprintf("%s-%dx%d", scenario, s.clusters, s.placements), func(b *testing.B) {
		if t.t = b; t.unsettled {
			t.mend()
		}
		run()
	})
	fmt.Printf("%s on %s took %s in all\n", scenario, s, seconds(time.Since(start)))
	if t.unsettled = t.unsettled || !passed; !passed {
		t.results.failed = append(t.results.failed, fmt.Sprintf("%s on %s", scenario, s))
	}
	return passed
}

// grown is the cost of a change to every Placement, on a fleet of its own.
type grown struct {
	shape
	objects int
	cost
}

// measureGrowth returns a base, then ten times its objects, then ten times its Placements.
func measureGrowth(b *testing.B, clusters int) (all []grown) {
	for _, g := range []grown{{shape: shape{clusters, 2}, objects: 20}, {shape: shape{clusters, 2}, objects: 200}, {shape: shape{clusters, 20}, objects: 20}} {
		name := fmt.Sprintf("%s-%dx%dx%d", growth, clusters, g.placements, g.objects)
		b.Run(name, func(b *testing.B) {
			f := newFleet(b, clusters)
			f.deliver(f.growTo(g.placements, g.objects))
			var runs []result
			for range *trials {
				commit := f.changeApps(g.placements)
				runs = append(runs, result{cost: f.measure(name, func() { f.deliver(commit) })})
			}
			g.cost = medianRun(runs).cost
			all = append(all, g)
		})
	}
	return all
}

// parseShapes returns those of -fleets, the smallest first.
func parseShapes(b *testing.B) (shapes []shape) {
	for word := range strings.SplitSeq(*fleetShapes, ",") {
		var s shape
		if _, err := fmt.Sscanf(word+"\n", "%dx%d\n", &s.clusters, &s.placements); err != nil || s.clusters < 1 || s.clusters > 10_000 || s.placements < 1 || s.placements > 100 {
			b.Fatalf("-fleets: %q is not CLUSTERSxPLACEMENTS, with 1 to 10000 clusters and 1 to 100 Placements", word)
		}
		shapes = append(shapes, s)
	}
	slices.SortFunc(shapes, func(a, b shape) int { return cmp.Or(a.clusters-b.clusters, a.placements-b.placements) })
	return slices.Compact(shapes)
}
