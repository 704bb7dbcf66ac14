package tally

import (
	"cmp"
	"math"
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
)

// maxExact is the largest whole number of which maxObjects add up without rounding.
const maxExact = 1 << 39

// running is one summary over a Counter's objects, kept up to date as they come and go.
type running struct {
	Formulas
	groups                 map[word]*runningGroup
	skipped                int32
	message, silentMessage Note
	// inexact counts the numbers in a sum that may round. Such a sum depends on their order.
	inexact int32
	// stale is set by a change that cannot be made in place. The shares must then be added up again.
	stale bool
	// failure is set while an object takes an expression over its limits. The others are not evaluated
	// meanwhile: they would likely do the same, and slowly.
	failure Note
}

type runningGroup struct {
	Group
	// ties counts the objects whose number is the group's Min or Max.
	ties int32
}

func (r *running) sums() bool { return r.Op != v1alpha1.SummaryMin && r.Op != v1alpha1.SummaryMax }

func (r *running) reset() { *r = running{Formulas: r.Formulas} }

// apply adds an object's share, or with a sign of -1 takes it away.
func (r *running) apply(cluster, name string, object *Object, s share, sign int32) {
	note := func(first *Note, expression string, cause word) {
		switch {
		case cause == (word{}):
		case sign < 0:
			r.stale = r.stale || first.Object == name
		case first.Text == "" || name < first.Object:
			*first = Note{name, DescribeFailure(expression, object.ref(), cluster, cause.String())}
		}
	}
	note(&r.silentMessage, "groupBy", s.silentCause)
	r.changeGroup(s.silentKey, func(g *runningGroup) { g.Silent += sign })
	switch s.outcome {
	case skipped:
		r.skipped += sign
		note(&r.message, "value", s.cause)
	case unknown:
		r.changeGroup(s.key, func(g *runningGroup) { g.Unknown += sign })
		note(&r.message, "groupBy", s.cause)
	case counted:
		r.changeGroup(s.key, func(g *runningGroup) { r.applyNumber(g, s.number, sign) })
		note(&r.message, "groupBy", s.cause)
	}
}

func (r *running) changeGroup(key word, change func(*runningGroup)) {
	if r.groups == nil {
		r.groups = map[word]*runningGroup{}
	}
	g := r.groups[key]
	if g == nil {
		g = &runningGroup{Group: Group{Key: key.String()}}
		r.groups[key] = g
	}
	change(g)
	if g.Counted == 0 {
		g.Value, g.ties = 0, 0
	}
	if g.Counted == 0 && g.Unknown == 0 && g.Silent == 0 {
		delete(r.groups, key)
	}
}

func (r *running) applyNumber(g *runningGroup, number float64, sign int32) {
	switch {
	case r.sums():
		exact := number == math.Trunc(number) && math.Abs(number) <= maxExact
		r.stale = r.stale || !exact || r.inexact > 0
		if !exact {
			r.inexact += sign
		}
		g.Value += float64(sign) * number
	case g.Counted > 0 && number == g.Value:
		g.ties += sign
		r.stale = r.stale || g.ties == 0 && g.Counted > 1
	case sign > 0 && (g.Counted == 0 || r.Combine(g.Value, number) == number):
		g.Value, g.ties = number, 1
	}
	g.Counted += sign
}

func (r *running) partial() Partial {
	if r.failure.Text != "" {
		return Partial{ID: r.ID, Failure: r.failure}
	}
	p := Partial{ID: r.ID, Skipped: r.skipped, Message: r.message, SilentMessage: r.silentMessage}
	for _, g := range r.groups {
		if math.IsInf(g.Value, 0) || math.IsNaN(g.Value) {
			return Partial{ID: r.ID, Failure: Note{Text: ErrOverflow.Error()}}
		}
		p.Groups = append(p.Groups, g.Group)
	}
	slices.SortFunc(p.Groups, func(a, b Group) int { return cmp.Compare(a.Key, b.Key) })
	return p
}
