package mirror

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/intern"
	"pennant.dev/pennant/internal/hub/assignment"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/hub/tally"
	"pennant.dev/pennant/internal/protocol/wire"
)

// onlyCounted stands in for the state of an object that gets no ProjectedStatus, as it is Healthy and
// has mirror: Problems.
var onlyCounted = &wire.ObjectState{}

// counting is the part of a projectionState that feeds a tally. It takes every object, whatever its
// health or its entry's mirror, so that one write moves an object from one count to another.
type counting struct {
	resources []v1alpha1.ProjectedResource
	summaries []tally.Formulas

	// The session's lock guards the next three fields. Kinds are as tally.KindOf names them.
	pending map[string]pendingChange // by ProjectedStatus name
	// listed are the kinds that the agent has listed in full, even if it has had a problem since.
	listed sets.Set[string]
	// stored are the kinds that a ProjectionTally has.
	stored sets.Set[string]

	// Only the tally writer uses these, and without the lock: no report waits for an expression.
	counters       map[string]*tally.Counter
	cluster        map[string]any
	clusterVersion clusterVersion
}

// pendingChange is one that the counters have yet to get.
type pendingChange struct {
	kind string
	// object is nil for a removal.
	object *tally.Object
	// added is true if the counters do not have the object.
	added bool
}

// countingFor returns the counting for a new assignment, or nil if it needs no tally. A Projection that
// has stopped using mirror: Problems needs one until its ProjectedStatuses are written.
func (s *shared) countingFor(ctx context.Context, assigned *wire.Projection) *counting {
	key := client.ObjectKey{Namespace: assigned.GetNamespace(), Name: assigned.GetName()}
	projection, err := index.Find[v1alpha1.Projection](ctx, s.cache, key)
	s.logCacheError(err)
	if projection == nil || !assignment.IsVersionOf(assigned.GetVersion(), projection) {
		return nil // Another assignment follows.
	}
	if !tally.Needed(projection) {
		tallies, err := tally.List(ctx, s.cache, key)
		s.logCacheError(err)
		if len(tallies) == 0 {
			return nil
		}
	}
	return newCounting(projection)
}

func newCounting(projection *v1alpha1.Projection) *counting {
	c := &counting{
		resources: projection.Spec.Resources, listed: sets.New[string](), stored: sets.New[string](), counters: map[string]*tally.Counter{},
	}
	for _, spec := range projection.Spec.Summary {
		// A Projection with a summary that does not compile is not assigned.
		if formulas, err := tally.Compile(spec); err == nil {
			c.summaries = append(c.summaries, formulas)
		}
	}
	return c
}

// onlyCounts reports whether an object gets no ProjectedStatus. c may be nil.
func (c *counting) onlyCounts(state *wire.ObjectState) bool {
	return c != nil && state.GetHealth() == string(v1alpha1.HealthHealthy) && mirrorOf(c.resources, state) == v1alpha1.MirrorProblems
}

// mirrorOf returns the mirror of the first entry that may have selected an object, or its ancestor. Where
// only a selector could tell two entries apart, selection.CheckProjection has made sure that both have
// mirror: Problems, or neither.
func mirrorOf(resources []v1alpha1.ProjectedResource, state *wire.ObjectState) v1alpha1.Mirror {
	selected, kind := state.GetObject(), groupKindOf(state.GetObject())
	if state.GetOwner() != nil {
		selected = state.GetOwner()
	}
	owns := func(owned v1alpha1.OwnedResource) bool {
		return schema.FromAPIVersionAndKind(owned.APIVersion, owned.Kind).GroupKind() == kind
	}
	for i := range resources {
		r := &resources[i]
		if schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind() == groupKindOf(selected) &&
			(r.Namespace == "" || selected.GetNamespace() == "" || r.Namespace == selected.GetNamespace()) &&
			(r.Name == "" || r.Name == selected.GetName()) &&
			(state.GetOwner() == nil || slices.ContainsFunc(r.Owned, owns)) {
			return r.Mirror
		}
	}
	return v1alpha1.MirrorStatus
}

// setObject stores an object's state, or its removal if state is nil.
func (p *projectionState) setObject(name string, state *wire.ObjectState) {
	p.counting.note(name, state, p.objects[name] != nil)
	switch {
	case state == nil:
		delete(p.objects, name)
	case p.counting.onlyCounts(state):
		p.objects[name] = onlyCounted
	default:
		// The whole state stays: nothing else could restore a ProjectedStatus that someone edits or deletes.
		intern.Strings(&state.Health, &state.Message, &state.Revision)
		for _, ref := range []*wire.ObjectRef{state.GetObject(), state.GetOwner()} {
			if ref != nil {
				intern.Strings(&ref.ApiVersion, &ref.Kind, &ref.Namespace)
			}
		}
		p.objects[name] = state
	}
}

// note keeps a change for the counters. c may be nil.
func (c *counting) note(name string, state *wire.ObjectState, existed bool) {
	if c == nil {
		return
	}
	change, waiting := c.pending[name]
	if !waiting {
		change.added = !existed
	}
	if state == nil && change.added {
		delete(c.pending, name) // or a spoke could fill the memory with names
		return
	}
	change.object = nil
	if state != nil {
		var fields []byte
		if len(c.summaries) > 0 {
			fields = state.GetFields()
		}
		ref := reference(state.GetObject())
		change.kind = tally.KindOf(ref.APIVersion, ref.Kind)
		change.object = tally.NewObject(ref, v1alpha1.Health(state.GetHealth()), fields, state.GetFieldError())
	}
	if c.pending == nil {
		c.pending = map[string]pendingChange{}
	}
	c.pending[name] = change
}

// noteKind keeps the state of a kind. c may be nil.
func (c *counting) noteKind(state *wire.KindState) {
	if c != nil && state.GetProblem() == "" {
		c.listed.Insert(tally.KindOf(state.GetApiVersion(), state.GetKind()))
	}
}

// counter returns the Counter of a kind.
func (c *counting) counter(cluster, kind string) *tally.Counter {
	if c.counters[kind] == nil {
		c.counters[kind] = tally.NewCounter(cluster, kind, c.summaries)
		c.counters[kind].SetCluster(c.cluster)
	}
	return c.counters[kind]
}

// apply gives the counters some changes.
func (c *counting) apply(cluster string, changes map[string]pendingChange) {
	for name, change := range changes {
		for kind, counter := range c.counters {
			if change.object == nil || kind != change.kind {
				counter.Set(name, nil)
			}
		}
		if change.object != nil {
			c.counter(cluster, change.kind).Set(name, change.object)
		}
	}
}

// kindProgress is how far the agent has got with a kind.
type kindProgress struct {
	reported, listed, problem bool
}

// sessionCounts is a session's state at one moment, for the tally writer.
type sessionCounts struct {
	// counting is nil if the session does not count.
	*counting
	kinds   map[string]kindProgress
	objects int
	// allReported is true if every kind is, and allStored if a ProjectionTally has them all.
	allReported, allStored bool
}

// takeCounts returns a session's state for a Projection's present spec, with the counters up to date. It
// returns nil if there is none.
func (s *ProjectionSession) takeCounts(projection *v1alpha1.Projection, cluster string) *sessionCounts {
	s.mu.Lock()
	p := s.projections[client.ObjectKeyFromObject(projection)]
	if p == nil || !assignment.IsVersionOf(p.assigned.GetVersion(), projection) {
		s.mu.Unlock()
		return nil
	}
	taken := &sessionCounts{counting: p.counting, kinds: map[string]kindProgress{}, objects: len(p.objects), allReported: p.allKindsReported()}
	for key, state := range p.kinds {
		kind := tally.KindOf(key.apiVersion, key.kind)
		taken.kinds[kind] = kindProgress{
			reported: true, listed: p.counting != nil && p.counting.listed.Has(kind), problem: taken.kinds[kind].problem || state.GetProblem() != "",
		}
	}
	if p.counting == nil {
		s.mu.Unlock()
		return taken
	}
	changes := p.counting.pending
	p.counting.pending, taken.allStored = nil, taken.allReported && p.counting.stored.IsSuperset(p.counting.listed)
	s.mu.Unlock()
	taken.apply(cluster, changes)
	return taken
}

// markStored notes the kinds that a ProjectionTally has, and reports whether any is new.
func (s *ProjectionSession) markStored(c *counting, entry tally.Entry) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(c.stored)
	for _, part := range entry.Parts {
		c.stored.Insert(part.Kind)
	}
	return len(c.stored) > before
}
