package latency

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// contestant is whoever a sample is of.
type contestant string

const (
	byPennant contestant = "Pennant"
	byFlux    contestant = "Flux"
	byOCM     contestant = "OCM"
	byFloor   contestant = "floor"
	// byTenth is Pennant with a tenth of the objects.
	byTenth contestant = "a tenth"
)

// goal is a limit on Pennant's median, as a multiple of another's. Without
// another, it is a limit on Pennant's highest sample.
type goal struct {
	against contestant
	limit   float64
}

type table int

const (
	times table = iota
	sizes
	growth
)

// tables gives each one's first heading, and those whom Pennant is shown beside.
var tables = []struct {
	heading string
	others  []contestant
}{
	times:  {"Work", []contestant{byFlux, byOCM, byFloor}},
	sizes:  {"Cost", []contestant{byFlux, byOCM}},
	growth: {"Growth", []contestant{byTenth}},
}

type row struct {
	table table
	work  string
	goal  goal
	// samples are in milliseconds, unless untimed is set.
	samples map[contestant][]float64
	untimed bool
}

func (r *row) note(who contestant, sample float64) { r.samples[who] = append(r.samples[who], sample) }

// record notes a trial, and for Pennant where its CPU time went.
func (r *row) record(who contestant, t trial) {
	r.note(who, t.took)
	if who == byPennant {
		for program, used := range t.cpu {
			r.note(program, used)
		}
	}
}

func (r *row) median(who contestant) float64 {
	sorted := slices.Sorted(slices.Values(r.samples[who]))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (r *row) format(value float64) string {
	switch {
	case r.untimed:
		return fmt.Sprintf("%.0f", value)
	case value >= 1000:
		return fmt.Sprintf("%.2f s", value/1000)
	case value >= 100:
		return fmt.Sprintf("%.0f ms", value)
	}
	return fmt.Sprintf("%.1f ms", value)
}

func (r *row) figure(who contestant) string {
	if len(r.samples[who]) == 0 {
		return "–"
	}
	return r.format(r.median(who))
}

func (r *row) judge() (ratio, target, result string) {
	verdicts := map[bool]string{true: "met", false: "**missed**"}
	if r.goal.against == "" {
		return "–", fmt.Sprint(r.goal.limit), verdicts[slices.Max(r.samples[byPennant]) <= r.goal.limit]
	}
	target = fmt.Sprintf("%g × %s", r.goal.limit, r.goal.against)
	if len(r.samples[r.goal.against]) == 0 {
		return "–", target, "needs PEERS"
	}
	multiple := r.median(byPennant) / r.median(r.goal.against)
	return fmt.Sprintf("%.2f", multiple), target, verdicts[multiple <= r.goal.limit]
}

type report struct{ rows []*row }

func (r *report) add(in table, work string, g goal) *row {
	r.rows = append(r.rows, &row{table: in, work: work, goal: g, samples: map[contestant][]float64{}, untimed: in == sizes})
	return r.rows[len(r.rows)-1]
}

func (r *report) markdown() string {
	var out strings.Builder
	line := func(cells ...string) { fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | ")) }
	head := func(cells []string) {
		line(cells...)
		out.WriteString(strings.Repeat("|---", len(cells)) + "|\n")
	}
	for in, layout := range tables {
		heads := []string{layout.heading, "Trials", string(byPennant), "Its worst"}
		for _, who := range layout.others {
			heads = append(heads, strings.ToUpper(string(who[:1]))+string(who[1:]))
		}
		head(append(heads, "Ratio", "Target", "Result"))
		for _, row := range r.rows {
			if row.table != table(in) {
				continue
			}
			own := row.samples[byPennant]
			cells := []string{row.work, fmt.Sprint(len(own)), row.figure(byPennant), row.format(slices.Max(own))}
			for _, who := range layout.others {
				cells = append(cells, row.figure(who))
			}
			ratio, target, result := row.judge()
			line(append(cells, ratio, target, result)...)
		}
		out.WriteString("\n")
	}
	heads := []string{"CPU time within Pennant's trial"}
	for _, program := range profiled {
		heads = append(heads, string(program))
	}
	head(heads)
	for _, row := range r.rows {
		if len(row.samples[profiled[0]]) > 0 {
			cells := []string{row.work}
			for _, program := range profiled {
				cells = append(cells, row.figure(program))
			}
			line(cells...)
		}
	}
	return out.String()
}

func TestARowIsMetOnlyWithinItsGoal(t *testing.T) {
	for _, c := range []struct {
		goal          goal
		pennant, flux []float64
		want          string
	}{
		{goal{byFlux, 0.5}, []float64{900, 40, 50}, []float64{90, 110}, "0.50, 0.5 × Flux, met"},
		{goal{byFlux, 0.5}, []float64{51}, []float64{100}, "0.51, 0.5 × Flux, **missed**"},
		{goal{byFlux, 0.5}, []float64{1}, nil, "–, 0.5 × Flux, needs PEERS"},
		{goal{limit: 5}, []float64{4, 5, 4}, nil, "–, 5, met"},
		{goal{limit: 5}, []float64{4, 6, 4}, nil, "–, 5, **missed**"},
	} {
		r := row{goal: c.goal, samples: map[contestant][]float64{byPennant: c.pennant, byFlux: c.flux}}
		if ratio, target, result := r.judge(); ratio+", "+target+", "+result != c.want {
			t.Errorf("%v against %v gives %s, %s, %s; want %s", c.pennant, c.flux, ratio, target, result, c.want)
		}
	}
}
