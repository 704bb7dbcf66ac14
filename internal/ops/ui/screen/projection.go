package screen

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/ops/overview"
	"pennant.dev/pennant/internal/ops/ui/live"
)

const (
	maxFieldColumns = 6
	maxBars         = 12
)

// NewProjections lists them. Its parameters are q and page.
func NewProjections(view *live.View, at Location) Page[*live.Projection] {
	query := parseSearch(at.Get("q"))
	found := slices.DeleteFunc(slices.Clone(view.Projections), func(p *live.Projection) bool {
		return !query.selects(p.Labels) || !query.matches(append(KindsOf(p), p.Namespace+"/"+p.Name)...)
	})
	return paginate(found, itemsPerPage, at, "page")
}

// KindsOf returns the kinds that a Projection names.
func KindsOf(p *live.Projection) []string {
	kinds := sets.New[string]()
	for _, resource := range p.Spec.Resources {
		kinds.Insert(resource.Kind)
	}
	return sets.List(kinds)
}

// TallyOf returns the hub's count of a Projection's objects.
func TallyOf(p *live.Projection) (tally overview.Tally) {
	counts := p.Status.Objects
	tally[overview.Healthy], tally[overview.Progressing] = int(counts.Healthy), int(counts.Progressing)
	tally[overview.Failing], tally[overview.Unknown] = int(counts.Failed), int(counts.Unknown)
	return tally
}

// StepOf returns a Projection's own state.
func StepOf(p *live.Projection) overview.Step {
	state, current := condition.Read(p.Status.Conditions, p.Generation)
	if !current {
		state = condition.Reconciling.Because(v1alpha1.ReasonProgressing, "Waiting for the hub")
	}
	return overview.Step{Kind: "Projection", Name: p.Name, State: state}
}

// Projection is the screen of one. Its parameters are q, state and page.
type Projection struct {
	*live.Projection
	Charts []Chart
	// Tally counts the objects that match, whatever their state.
	Tally   overview.Tally
	Objects Page[Object]
	// Fields are the names of the table's further columns.
	Fields         []string
	MayListObjects bool
	// OnlyProblems are the kinds of which Healthy objects may be counted but not listed.
	OnlyProblems []string
}

// Chart is a summary, with a bar for each of its largest groups.
type Chart struct {
	v1alpha1.SummaryResult
	Bars []Bar
	// Omitted is the number of groups that have no bar.
	Omitted int
}

// Bar is one group's figure.
type Bar struct {
	v1alpha1.SummaryGroup
	// Start and Width are in percent of the axis, which includes zero.
	Start, Width float64
}

// Object is a row of a Projection's table.
type Object struct {
	*v1alpha1.ProjectedStatus
	// Values has one for each of the Fields.
	Values []string
}

// NewProjection works the screen out.
func NewProjection(view *live.View, p *live.Projection, at Location) *Projection {
	s := &Projection{Projection: p, MayListObjects: view.May("list", live.ProjectedStatuses, p.Namespace), OnlyProblems: kindsWithProblemsOnly(p)}
	for _, summary := range p.Status.Summary {
		s.Charts = append(s.Charts, chartOf(summary))
	}
	query, labels := parseSearch(at.Get("q")), map[string]map[string]string{}
	for _, cluster := range view.Clusters {
		labels[cluster.Name] = cluster.Labels
	}
	var found []*v1alpha1.ProjectedStatus
	for _, status := range view.Statuses(p) {
		if query.empty() || query.selects(labels[status.Spec.Cluster]) && query.matches(searchable(status)...) {
			category := CategoryOfHealth(status.Status.Health)
			if s.Tally[category]++; at.wants(category) {
				found = append(found, status)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b *v1alpha1.ProjectedStatus) int {
		return cmp.Compare(CategoryOfHealth(b.Status.Health), CategoryOfHealth(a.Status.Health))
	})
	page := paginate(found, itemsPerPage, at, "page")
	s.Objects.Pager = page.Pager
	s.Fields, s.Objects.Items = withFields(page.Items)
	return s
}

func kindsWithProblemsOnly(p *live.Projection) []string {
	kinds := sets.New[string]()
	for _, resource := range p.Spec.Resources {
		if resource.Mirror != v1alpha1.MirrorProblems {
			continue
		}
		kinds.Insert(resource.Kind)
		for _, owned := range resource.Owned {
			kinds.Insert(owned.Kind)
		}
	}
	return sets.List(kinds)
}

func searchable(status *v1alpha1.ProjectedStatus) []string {
	texts := []string{status.Spec.Cluster, status.Spec.Object.String(), status.Status.Message}
	if status.Status.Fields != nil {
		texts = append(texts, string(status.Status.Fields.Raw))
	}
	return texts
}

// withFields returns the names of the fields that the objects have, and the objects with their values.
func withFields(statuses []*v1alpha1.ProjectedStatus) (names []string, objects []Object) {
	fields, all := make([]map[string]json.RawMessage, len(statuses)), sets.New[string]()
	for i, status := range statuses {
		if raw := status.Status.Fields; raw != nil && json.Unmarshal(raw.Raw, &fields[i]) == nil {
			all.Insert(slices.Collect(maps.Keys(fields[i]))...)
		}
	}
	names = sets.List(all)[:min(len(all), maxFieldColumns)]
	for i, status := range statuses {
		object := Object{ProjectedStatus: status}
		for _, name := range names {
			var value string
			if json.Unmarshal(fields[i][name], &value) != nil {
				value = string(fields[i][name])
			}
			object.Values = append(object.Values, value)
		}
		objects = append(objects, object)
	}
	return names, objects
}

func chartOf(summary v1alpha1.SummaryResult) Chart {
	valueOf := func(g v1alpha1.SummaryGroup) float64 { return *cmp.Or(g.Value, new(0.0)) }
	groups := slices.Clone(summary.Groups)
	slices.SortStableFunc(groups, func(a, b v1alpha1.SummaryGroup) int { return cmp.Compare(valueOf(b), valueOf(a)) })
	groups = groups[:min(len(groups), maxBars)]
	chart := Chart{SummaryResult: summary, Omitted: len(summary.Groups) - len(groups) + int(summary.OmittedGroups)}
	var low, high float64
	for _, group := range groups {
		low, high = min(low, valueOf(group)), max(high, valueOf(group))
	}
	for _, group := range groups {
		bar := Bar{SummaryGroup: group}
		if value := valueOf(group); high > low {
			bar.Start, bar.Width = (min(value, 0)-low)/(high-low)*100, max(value, -value)/(high-low)*100
		}
		chart.Bars = append(chart.Bars, bar)
	}
	return chart
}

// Percent returns "12.5%", as an SVG attribute takes it.
func Percent(value float64) string { return strconv.FormatFloat(value, 'f', 2, 64) + "%" }
