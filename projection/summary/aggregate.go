package summary

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/hub/tally"
	"pennant.dev/pennant/internal/kube/expr"
)

// maxGroups is the limit of SummaryResult's schema.
const maxGroups = 100

// row is one ProjectedStatus, and the health that it counts with.
type row struct {
	status *v1alpha1.ProjectedStatus
	health v1alpha1.Health
}

// clusterVariables returns a function that gives what expressions read of a cluster. It works that
// out on first use, as most clusters may have no ProjectedStatus.
func clusterVariables(in Input) func(name string) map[string]any {
	spokes, variables := make(map[string]*v1alpha1.SpokeCluster, len(in.Clusters)+len(in.Others)), map[string]map[string]any{}
	for _, spoke := range slices.Concat(in.Clusters, in.Others) {
		spokes[spoke.Name] = spoke
	}
	return func(name string) map[string]any {
		if variables[name] == nil && spokes[name] == nil {
			variables[name] = map[string]any{"name": name}
		} else if variables[name] == nil {
			variables[name] = tally.ClusterVariable(spokes[name])
		}
		return variables[name]
	}
}

// aggregator computes one summary.
type aggregator struct {
	tally.Formulas
	cluster   func(name string) map[string]any
	variables tally.Variables
	result    v1alpha1.SummaryResult
	message   tally.Note
	groups    map[string]*v1alpha1.Figure
}

// compute evaluates one summary. If it cannot finish, it gives no value rather than a wrong one.
func compute(ctx context.Context, spec v1alpha1.Summary, objects *objects, cluster func(string) map[string]any) v1alpha1.SummaryResult {
	formulas, err := tally.Compile(spec)
	a := &aggregator{Formulas: formulas, cluster: cluster, groups: map[string]*v1alpha1.Figure{}}
	a.result = v1alpha1.SummaryResult{Name: spec.Name, Figure: a.zero()}
	for i := 0; i < len(objects.rows) && err == nil; i++ {
		if err = a.addRow(objects.rows[i]); ctx.Err() != nil {
			err = tally.ErrTooLong
		}
	}
	for i := 0; i < len(objects.parts) && err == nil; i++ {
		if err = a.addPart(objects.parts[i]); ctx.Err() != nil {
			err = tally.ErrTooLong
		}
	}
	if err != nil {
		return v1alpha1.SummaryResult{Name: spec.Name, Partial: true, Message: text.Line("No value: "+err.Error(), tally.MaxMessageBytes)}
	}
	keys := slices.Sorted(maps.Keys(a.groups))
	for _, key := range keys[:min(len(keys), maxGroups)] {
		a.result.Groups = append(a.result.Groups, v1alpha1.SummaryGroup{Key: key, Figure: *a.groups[key]})
	}
	a.result.OmittedGroups, a.result.Message = int32(len(keys)-len(a.result.Groups)), a.message.Text
	return a.result
}

func (a *aggregator) zero() v1alpha1.Figure {
	if a.Op == v1alpha1.SummaryMin || a.Op == v1alpha1.SummaryMax {
		return v1alpha1.Figure{}
	}
	return v1alpha1.Figure{Value: new(0.0)}
}

func (a *aggregator) addRow(r row) error {
	var fields []byte
	if r.status.Status.Fields != nil {
		fields = r.status.Status.Fields.Raw
	}
	a.variables.Bind(a.cluster(r.status.Spec.Cluster), r.status.Spec.Object, r.health, fields)
	group := tally.Group{Unknown: 1}
	if r.health != v1alpha1.HealthUnknown {
		number, counts, err := a.Number(&a.variables)
		if err != nil {
			a.result.Skipped++
			return a.noteFailure(r, "value", err)
		}
		if !counts {
			return nil
		}
		group = tally.Group{Value: number, Counted: 1}
	}
	var err error
	group.Key, err = a.Key(&a.variables)
	return cmp.Or(a.noteFailure(r, "groupBy", err), a.addGroup(group))
}

// addGroup adds some objects of one group to that group's figure, and to the overall one.
func (a *aggregator) addGroup(group tally.Group) error {
	if group.Counted == 0 && group.Unknown == 0 {
		return nil
	}
	figures := []*v1alpha1.Figure{&a.result.Figure}
	if a.Grouped() {
		if a.groups[group.Key] == nil {
			a.groups[group.Key] = new(a.zero())
		}
		figures = append(figures, a.groups[group.Key])
	}
	for _, figure := range figures {
		figure.Unknown += group.Unknown
		switch {
		case group.Counted == 0:
		case figure.Value == nil:
			figure.Value = new(group.Value)
		default:
			if *figure.Value = a.Combine(*figure.Value, group.Value); math.IsInf(*figure.Value, 0) {
				return tally.ErrOverflow
			}
		}
	}
	return nil
}

// noteFailure keeps the first failure as the message. It returns an error, to stop the summary,
// only if the cost limit was exceeded: the other rows would likely do the same, and slowly.
func (a *aggregator) noteFailure(r row, expression string, err error) error {
	if err == nil {
		return nil
	}
	message := tally.DescribeFailure(expression, r.status.Spec.Object, r.status.Spec.Cluster, err.Error())
	if errors.Is(err, expr.ErrOverLimit) {
		return errors.New(message)
	}
	a.message = a.message.First(tally.Note{Object: r.status.Name, Text: message})
	return nil
}

func (a *aggregator) addPart(p part) error {
	at := slices.IndexFunc(p.Summaries, func(partial tally.Partial) bool { return partial.ID == a.ID })
	if at < 0 || p.Unknown {
		return a.addUnknownPart(p, at)
	}
	partial := p.Summaries[at]
	if partial.Failure.Text != "" {
		return errors.New(partial.Failure.Text)
	}
	a.result.Skipped += partial.Skipped
	a.message = a.message.First(partial.Message)
	for _, group := range partial.Groups {
		if err := a.addGroup(group); err != nil {
			return err
		}
	}
	return nil
}

// addUnknownPart counts all of a part's objects as Unknown. at is where the part has this summary; it
// has none if the summary is newer than the cluster's last report.
func (a *aggregator) addUnknownPart(p part, at int) error {
	if p.Objects.Total == 0 {
		return nil
	}
	a.result.Partial = true
	// A key that depends only on the cluster follows its labels, also while it is silent.
	key, err := a.SilentKey(a.cluster(p.cluster))
	if err == nil || at < 0 || p.Summaries[at].Failure.Text != "" {
		return a.addGroup(tally.Group{Key: key, Unknown: p.Objects.Total})
	}
	a.message = a.message.First(p.Summaries[at].SilentMessage)
	for _, group := range p.Summaries[at].Groups {
		if err := a.addGroup(tally.Group{Key: group.Key, Unknown: group.Silent}); err != nil {
			return err
		}
	}
	return nil
}
