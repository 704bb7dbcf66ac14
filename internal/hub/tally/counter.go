package tally

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/expr"
)

// Counter keeps the Part of one kind on one cluster. It evaluates an object once for each change to
// it or to its cluster. It is not safe for concurrent use.
type Counter struct {
	cluster, kind   string
	clusterVariable map[string]any
	// objects are by the name that their ProjectedStatus has, or would have.
	objects         map[string]*Object
	byHealth        map[word]int32
	withFieldError  sets.Set[string]
	summaries       []running
	unevaluated     sets.Set[string]
	mustEvaluateAll bool
	// part is nil after a change.
	part *Part
}

// NewCounter returns a Counter without objects.
func NewCounter(cluster, kind string, summaries []Formulas) *Counter {
	c := &Counter{
		cluster: cluster, kind: kind, objects: map[string]*Object{}, byHealth: map[word]int32{},
		withFieldError: sets.New[string](), unevaluated: sets.New[string](),
	}
	for _, formulas := range summaries {
		c.summaries = append(c.summaries, running{Formulas: formulas})
	}
	return c
}

// SetCluster takes what ClusterVariable returns.
func (c *Counter) SetCluster(variable map[string]any) {
	if !reflect.DeepEqual(variable, c.clusterVariable) {
		c.clusterVariable, c.mustEvaluateAll, c.part = variable, true, nil
	}
}

// Set adds or replaces an object, or removes it if object is nil. It evaluates nothing.
func (c *Counter) Set(name string, object *Object) {
	old := c.objects[name]
	if old == object || old != nil && object != nil && old.sameState(object) {
		return
	}
	c.part = nil
	if old != nil {
		c.remove(name, old)
	}
	if object == nil {
		return
	}
	c.objects[name] = object
	c.byHealth[object.health]++
	if object.fieldError != (word{}) {
		c.withFieldError.Insert(name)
	}
	if len(c.summaries) > 0 {
		c.unevaluated.Insert(name)
	}
}

func (c *Counter) remove(name string, object *Object) {
	delete(c.objects, name)
	c.byHealth[object.health]--
	c.withFieldError.Delete(name)
	c.unevaluated.Delete(name)
	for i, s := range object.shares {
		if r := &c.summaries[i]; r.failure.Text == "" {
			r.apply(c.cluster, name, object, s, -1)
		} else if r.failure.Object == name {
			c.mustEvaluateAll = true
		}
	}
}

// Part evaluates what has changed. If ctx ends first, finished is false and the summaries have no
// value; the next call goes on from there. The counts are always right.
func (c *Counter) Part(ctx context.Context) (part Part, finished bool) {
	if c.part != nil {
		return *c.part, true
	}
	part = Part{Kind: c.kind, FieldErrors: int32(len(c.withFieldError))}
	for health, count := range c.byHealth {
		var one v1alpha1.ObjectCounts
		one.Add(v1alpha1.Health(health.String()))
		AddCounts(&part.Objects, one, count)
	}
	if len(c.withFieldError) > 0 {
		name := slices.Min(c.withFieldError.UnsortedList())
		part.FieldError = Note{name, DescribeFieldError(c.objects[name].ref(), c.cluster, c.objects[name].fieldError.String())}
	}
	finished = c.evaluate(ctx)
	for i := range c.summaries {
		partial := Partial{ID: c.summaries[i].ID, Failure: Note{Text: ErrTooLong.Error()}}
		if finished {
			c.addUpIfStale(i)
			partial = c.summaries[i].partial()
		}
		part.Summaries = append(part.Summaries, partial)
	}
	if finished {
		c.part = &part
	}
	return part, finished
}

// AddCounts adds counts to a total, so many times.
func AddCounts(total *v1alpha1.ObjectCounts, counts v1alpha1.ObjectCounts, times int32) {
	total.Total += times * counts.Total
	total.Healthy += times * counts.Healthy
	total.Progressing += times * counts.Progressing
	total.Failed += times * counts.Failed
	total.Unknown += times * counts.Unknown
}

// evaluate goes by name, so that a failure names the same object whatever the order of the reports.
func (c *Counter) evaluate(ctx context.Context) (finished bool) {
	if c.mustEvaluateAll && len(c.summaries) > 0 {
		for i := range c.summaries {
			c.summaries[i].reset()
		}
		for name, object := range c.objects {
			object.shares = nil
			c.unevaluated.Insert(name)
		}
	}
	c.mustEvaluateAll = false
	var variables Variables
	for _, name := range sets.List(c.unevaluated) {
		if ctx.Err() != nil || !c.evaluateObject(&variables, name) {
			return false
		}
		c.unevaluated.Delete(name)
	}
	c.unevaluated = sets.New[string]() // A map never shrinks.
	return true
}

// evaluateObject returns false if an expression ran out of time, as it may not on a machine that is less busy.
func (c *Counter) evaluateObject(variables *Variables, name string) bool {
	object := c.objects[name]
	health := v1alpha1.Health(object.health.String())
	variables.Bind(c.clusterVariable, object.ref(), health, object.fields)
	shares, failures := make([]share, len(c.summaries)), map[int]Note{}
	for i := range c.summaries {
		if c.summaries[i].failure.Text != "" {
			continue
		}
		s, expression, err := c.summaries[i].evaluate(variables, health)
		if errors.Is(err, expr.ErrTooSlow) {
			return false
		}
		if err != nil {
			failures[i] = Note{name, DescribeFailure(expression, object.ref(), c.cluster, err.Error())}
		}
		shares[i] = s
	}
	object.shares = shares
	for i, s := range shares {
		r := &c.summaries[i]
		if r.failure = r.failure.First(failures[i]); r.failure.Text == "" {
			r.apply(c.cluster, name, object, s, 1)
		}
	}
	return true
}

// addUpIfStale adds up a summary's shares again. It goes by name, so that a sum rounds the same after a restart.
func (c *Counter) addUpIfStale(i int) {
	r := &c.summaries[i]
	if !r.stale || r.failure.Text != "" {
		return
	}
	r.reset()
	for _, name := range slices.Sorted(maps.Keys(c.objects)) {
		r.apply(c.cluster, name, c.objects[name], c.objects[name].shares[i], 1)
	}
	r.stale = false
}
