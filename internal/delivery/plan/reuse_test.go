package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/kube/decode"
)

// repository is what a plan is made from, as numbers that a test can change one at a time.
type repository struct {
	spec, readme int
	// apps holds a version for each folder, and the rest one for each cluster.
	apps                  [2]int
	labels, values, nodes [3]int
}

func (r repository) input(t *testing.T, earlier plan.Plan) plan.Input {
	source := files("README.md", fmt.Sprint(r.readme))
	for i, version := range r.apps {
		folder := fmt.Sprint("app-", i)
		own := configMap("own", "a: ${{ cluster.labels.app }} ${{ cluster.values.v }} ${{ cluster.properties.nodes }} ${{ values.v }}")
		pairs := []string{folder + "/shared.yaml", configMap(fmt.Sprint("shared-", version)), folder + "/own.yaml", own}
		switch version {
		case 2:
			pairs = []string{folder + "/shared.yaml", "{"}
		case 3:
			pairs = append(pairs, folder+"/Chart.yaml", "{")
		case 4, 5:
			pairs = []string{
				folder + "/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}",
				folder + "/templates/own.yaml", configMap(fmt.Sprint("chart-", version), "a: '{{ .Values.v }} {{ .Values.own }}'"),
			}
		}
		for name, file := range files(pairs...) {
			source[name] = file
		}
	}
	input := plan.Input{
		Sets: installed, Source: source, Earlier: earlier,
		Placement: placement(t, fmt.Sprintf("{template: {path: 'app-${{ cluster.labels.app }}'}, values: {v: %d, own: '${{ cluster.values.v }}'}}", r.spec)),
	}
	for i := range r.labels {
		spoke := cluster(fmt.Sprint("c", i), fmt.Sprintf(`{"v":%d}`, r.values[i]))
		spoke.Labels["app"] = fmt.Sprint(r.labels[i] % len(r.apps))
		if r.nodes[i] < 3 {
			spoke.Status.Properties = &v1alpha1.ClusterProperties{Nodes: int32(r.nodes[i])}
		}
		input.Clusters = append(input.Clusters, spoke)
	}
	return input
}

func (r repository) plan(t *testing.T, earlier plan.Plan) plan.Plan {
	result, err := planner.Plan(t.Context(), r.input(t, earlier))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestOnlyWhatAChangeTouchesIsRenderedAgain(t *testing.T) {
	t.Run("manifests", func(t *testing.T) { testReuse(t, repository{labels: [3]int{0, 0, 1}}) })
	t.Run("charts", func(t *testing.T) {
		testReuse(t, repository{labels: [3]int{0, 0, 1}, values: [3]int{0, 1, 2}, apps: [2]int{4, 4}})
	})
}

func testReuse(t *testing.T, before repository) {
	for name, c := range map[string]struct {
		change func(*repository)
		reused []bool
	}{
		"another file": {func(r *repository) { r.readme++ }, []bool{true, true, true}},
		"one folder":   {func(r *repository) { r.apps[0]++ }, []bool{false, false, true}},
		"a label":      {func(r *repository) { r.labels[1]++ }, []bool{true, false, true}},
		"a value":      {func(r *repository) { r.values[0]++ }, []bool{false, true, true}},
		"a property":   {func(r *repository) { r.nodes[2]++ }, []bool{true, true, false}},
		"the spec":     {func(r *repository) { r.spec++ }, []bool{false, false, false}},
	} {
		after := before
		c.change(&after)
		var reused []bool
		for _, target := range after.plan(t, before.plan(t, before.plan(t, plan.Plan{}))).Targets {
			reused = append(reused, target.Reused)
		}
		if !slices.Equal(reused, c.reused) {
			t.Errorf("%s: reused %v, want %v", name, reused, c.reused)
		}
	}
}

func TestAnEarlierPlanNeverChangesTheResult(t *testing.T) {
	describe := func(target plan.Target) string {
		if target.Err != nil {
			return target.Err.Error()
		}
		return text(t, target)
	}
	var r repository
	numbers := []*int{&r.spec, &r.readme, &r.apps[0], &r.apps[1]}
	for i := range r.labels {
		numbers = append(numbers, &r.labels[i], &r.values[i], &r.nodes[i])
	}
	random := rand.New(rand.NewPCG(1, 2))
	var chained plan.Plan
	for range 200 {
		*numbers[random.IntN(len(numbers))] = random.IntN(6)
		chained = r.plan(t, chained)
		for i, fresh := range r.plan(t, plan.Plan{}).Targets {
			if got, want := describe(chained.Targets[i]), describe(fresh); got != want {
				t.Fatalf("at %+v, cluster %d gets\n%s\nbut from scratch\n%s", r, i, got, want)
			}
		}
	}
}

func TestAClusterThatCannotBeDecodedIsNotTheSameAsOneThatCan(t *testing.T) {
	var odd, mended v1alpha1.SpokeCluster
	if err := decode.Unmarshal([]byte(`{"metadata": {"name": "a"}, "spec": {"suspend": "yes"}}`), &odd); err != nil {
		t.Fatal(err)
	}
	if plan.SameVariables(&odd, &mended) || plan.SameVariables(&mended, &odd) {
		t.Error("a plan for one would be used for the other")
	}
}
