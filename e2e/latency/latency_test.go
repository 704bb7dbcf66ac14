// Package latency measures delivery to one cluster and status from it, with the
// built programs and real API servers. Floors, Flux and OCM take turns with
// Pennant on the same servers. See docs/reference/performance.md.
package latency

import (
	"flag"
	"fmt"
	"testing"

	"pennant.dev/pennant/renderer"
)

var (
	pennantPath = flag.String("pennant", "../../bin/pennant", "the pennant `program`, with the hub and the agent beside it")
	peersFolder = flag.String("peers", "", "a `folder` with the programs and CRDs of Flux, and optionally of OCM; without it they are not run")
	maxTrials   = flag.Uint("trials", 0, "the most trials for one figure, for a quick look; 0 is no limit")
)

func trials(usual int) int {
	if *maxTrials == 0 {
		return usual
	}
	return min(usual, int(*maxTrials))
}

func TestMain(m *testing.M) {
	renderer.RunWorkerIfAsked()
	m.Run()
}

// BenchmarkLatency prints its own tables; run it with -benchtime 1x.
func BenchmarkLatency(b *testing.B) {
	r := newRig(b)
	var results report
	for _, series := range []struct {
		name    string
		measure func(*testing.B, *rig, *report)
	}{
		// First, as it also measures memory, which other work would leave its mark on.
		{"first-apply", measureFirstApply},
		{"change", measureChanges},
		{"repair", measureRepair},
		{"status", measureStatus},
		{"growth", measureGrowth},
	} {
		if !b.Run(series.name, func(b *testing.B) { series.measure(b, r, &results) }) {
			b.FailNow()
		}
	}
	fmt.Print("\n", results.markdown())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
