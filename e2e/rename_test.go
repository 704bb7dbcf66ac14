package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/prometheus/procfs"
)

// BenchmarkRenameInEveryPlacement has one commit rename a ConfigMap in each of many Placements on one cluster.
// It starts both programs afresh for each size, so that their peak memory is that size's. If the sizes 100 and 1000
// both run, it judges the growth.
func BenchmarkRenameInEveryPlacement(b *testing.B) {
	figures := map[int]map[string]float64{}
	defer func() { printGrowth(figures[100], figures[1000]) }()
	for _, placements := range []int{100, 300, 1000} {
		b.Run(fmt.Sprint(placements), func(b *testing.B) {
			borrowRepo(b)
			original := git(b, "rev-parse", "HEAD")
			defer func() { // borrowRepo would give up before a thousand Placements are withdrawn.
				git(b, "read-tree", "-u", "--reset", original)
				settleSlowly(b, push(b, nil))
			}()
			version := func(n int) files {
				all := files{}
				for i := range placements {
					name := fmt.Sprint("many-", i)
					all["fleet/"+name+".yaml"] = placement(name, on(staging))
					all["apps/"+name+"/config.yaml"] = fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s-v%d, namespace: default}}", name, n)
				}
				return all
			}
			settleSlowly(b, push(b, version(0)))
			programs := map[string]string{hub: "hub", staging: "agent"}
			for name := range programs {
				stop(b, name)
				start(b, name)
			}
			// The status is from before the restart. Once this commit is Ready, the hub has planned everything again.
			settleSlowly(b, push(b, files{"README.md": fmt.Sprint(placements, " Placements")}))
			before := map[string]float64{}
			for name := range programs {
				before[name], _ = usage(b, name)
			}
			for n := 1; b.Loop(); n++ {
				settleSlowly(b, push(b, version(n)))
			}
			figures[placements] = map[string]float64{}
			for name, program := range programs {
				seconds, peak := usage(b, name)
				seconds = (seconds - before[name]) / float64(b.N)
				b.ReportMetric(seconds, program+"-CPU-s/op")
				b.ReportMetric(peak, program+"-peak-MiB")
				figures[placements][program+"'s CPU, s"], figures[placements][program+"'s peak RSS, MiB"] = seconds, peak
			}
		})
	}
}

// settleSlowly is settle with five times the patience.
func settleSlowly(b *testing.B, commit string) {
	var err error
	for range 5 {
		if _, err = try(pennantPath, "wait", "--revision", commit, "--timeout", "2m"); err == nil {
			return
		}
	}
	b.Fatal(err)
}

// printGrowth prints rows for the table of targets in docs/reference/scale.md.
func printGrowth(base, tenfold map[string]float64) {
	const limit = 12
	if base == nil {
		return
	}
	for _, what := range slices.Sorted(maps.Keys(tenfold)) {
		ratio, verdict := tenfold[what]/base[what], "met"
		if ratio > limit {
			verdict = "**missed**"
		}
		fmt.Printf("| A rename in each of 1,000 Placements: the %s | %.1f | 100 Placements, %.1f | %.2f | ≤ %d | %s |\n", what, tenfold[what], base[what], ratio, limit, verdict)
	}
}

func usage(b *testing.B, name string) (cpuSeconds, peakMiB float64) {
	pids, err := box.PIDs(b.Context())
	check(b, err)
	process, err := procfs.NewProc(pids[name])
	check(b, err)
	stat, err := process.Stat()
	check(b, err)
	status, err := process.NewStatus()
	check(b, err)
	return stat.CPUTime(), float64(status.VmHWM) / (1 << 20)
}
