package scale

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/fleetrepo"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/renderer"
)

// rendering compares the hub's planner with one run of kustomize for each cluster.
type rendering struct {
	clusters int
	planner  time.Duration
	// kustomize is the time of one run; zero if it is not installed.
	kustomize time.Duration
}

// measureRendering plans from cold: it includes the start of a build worker.
func measureRendering(b *testing.B, clusters int) rendering {
	dir := b.TempDir()
	check(b, clusterFiles(clusters).writeTo(dir))
	check(b, app(appName(0), standardObjects).writeTo(dir))
	contents, err := fleetrepo.Load(os.DirFS(dir), "fleet", v1alpha1.FleetNamespace)
	check(b, err)
	input := plan.Input{
		Placement: contents.Placements[0], Clusters: contents.Clusters, Source: os.DirFS(dir),
		Sets: selection.SetsOf([]v1alpha1.ClusterSet{*selection.DefaultSet()}),
	}
	result := rendering{clusters: clusters, planner: medianOf(5, func() {
		builds := renderer.New(renderer.Options{Lazy: true})
		defer builds.Close()
		planned, err := plan.New(builds).Plan(b.Context(), input)
		check(b, err)
		objects := 0
		for _, target := range planned.Targets {
			check(b, target.Err)
			objects += len(target.Content.Objects())
		}
		if objects != clusters*standardObjects {
			b.Fatalf("planned %d objects, want %d", objects, clusters*standardObjects)
		}
	})}
	if kustomize, err := exec.LookPath("kustomize"); err == nil {
		result.kustomize = medianOf(11, func() { check(b, exec.Command(kustomize, "build", filepath.Join(dir, "apps", appName(0))).Run()) })
	}
	return result
}

func medianOf(trials int, work func()) time.Duration {
	samples := make([]time.Duration, trials)
	for i := range samples {
		start := time.Now()
		work()
		samples[i] = time.Since(start)
	}
	slices.Sort(samples)
	return samples[trials/2]
}
