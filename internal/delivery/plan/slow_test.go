package plan_test

import (
	"errors"
	"io/fs"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/expr"
)

// Running out of time says nothing about a cluster. Taken for a no, it would leave the cluster out without an error.
func TestAWhereThatRunsOutOfTimeIsNoAnswer(t *testing.T) {
	defer func(limit time.Duration) { expr.MaxScopeTime = limit }(expr.MaxScopeTime)
	expr.MaxScopeTime = 0
	const slow = "lists.range(100).all(i, true)"
	spoke := cluster("a", "{}")
	t.Run("Placement", func(t *testing.T) {
		selected, err := plan.Select(plan.Input{
			Placement: placement(t, `clusters: {where: "`+slow+`"}`), Clusters: []*v1alpha1.SpokeCluster{spoke}, Sets: installed, Incumbents: sets.New[string](),
		})
		if err != nil || len(selected.Targets) != 1 || !errors.Is(selected.Targets[0].Err, expr.ErrTooSlow) {
			t.Errorf("got %d targets, and %v", len(selected.Targets), err)
		}
	})
	t.Run("Projection", func(t *testing.T) {
		projection := &v1alpha1.Projection{Spec: v1alpha1.ProjectionSpec{Clusters: &v1alpha1.ClusterSelection{Where: slow}}}
		projection.Namespace = v1alpha1.FleetNamespace
		reach, err := selection.CompileProjection(projection, installed)
		if err == nil {
			_, err = reach.Includes(spoke, false)
		}
		if !errors.Is(err, expr.ErrTooSlow) {
			t.Errorf("got %v", err)
		}
	})
}

// watchedFolder notes whether anything in one folder of a source is opened.
type watchedFolder struct {
	source fs.FS
	name   string
	opened atomic.Bool
}

func (w *watchedFolder) Open(name string) (fs.File, error) {
	if strings.HasPrefix(name, w.name) {
		w.opened.Store(true)
	}
	return w.source.Open(name)
}

func TestAnEarlierPlanDoesNotMakeEveryClusterRunOutOfTime(t *testing.T) {
	input := plan.Input{Sets: installed, Placement: placement(t, "template: {path: '${{ cluster.name }}'}")}
	var before, after []string
	for _, name := range []string{"a", "b", "c", "d", "last"} {
		input.Clusters = append(input.Clusters, cluster(name, "{}"))
		before = append(before, name+"/own.yaml", configMap("own", "k: v"))
		after = append(after, name+"/own.yaml", configMap("own", `k: "${{ string(lists.range(100).all(i, true)) }}"`))
	}
	input.Source = files(before...)
	input.Earlier = mustPlan(t, input)
	wantText(t, input.Earlier.Targets[4], "own")

	defer func(limit time.Duration) { expr.MaxScopeTime = limit }(expr.MaxScopeTime)
	expr.MaxScopeTime = 0
	last := &watchedFolder{source: files(after...), name: "last"}
	input.Source = last
	if err := mustPlan(t, input).Targets[4].Err; !errors.Is(err, expr.ErrTooSlow) || last.opened.Load() {
		t.Errorf("the last cluster has the error %v; it was tried: %t", err, last.opened.Load())
	}
}
