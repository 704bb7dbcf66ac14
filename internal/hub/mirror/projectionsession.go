package mirror

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/tally"
	"pennant.dev/pennant/internal/hub/upsync"
	"pennant.dev/pennant/internal/protocol/wire"
)

// ProjectionSession is what one Project stream has reported.
type ProjectionSession struct {
	mu          sync.Mutex
	projections map[client.ObjectKey]*projectionState
}

// projectionState is what has been reported for one version of one Projection on one cluster.
type projectionState struct {
	assigned       *wire.Projection
	objects        map[string]*wire.ObjectState // by ProjectedStatus name
	results        map[string]reportedObject    // likewise
	requestedKinds []kindKey
	kinds          map[kindKey]*wire.KindState
	truncated      bool
	// counting is nil unless the Projection needs a tally.
	counting *counting

	// complete is set once every kind has been reported and every copy attempted.
	complete     bool
	uncopied     sets.Set[string]
	copyProblems map[string]*upsync.Problem
}

type kindKey struct{ apiVersion, kind string }

func kindOf(ref *wire.ObjectRef) kindKey { return kindKey{ref.GetApiVersion(), ref.GetKind()} }

func newProjectionState(assigned *wire.Projection) *projectionState {
	p := &projectionState{
		assigned: assigned, objects: map[string]*wire.ObjectState{}, results: map[string]reportedObject{}, kinds: map[kindKey]*wire.KindState{},
		uncopied: sets.New[string](), copyProblems: map[string]*upsync.Problem{},
	}
	for _, resource := range assigned.GetResources() {
		for _, r := range append([]*wire.Resource{resource}, resource.GetOwned()...) {
			p.requestedKinds = append(p.requestedKinds, kindKey{r.GetApiVersion(), r.GetKind()})
		}
	}
	return p
}

// assign starts with empty state for each new version of a Projection. It returns the Projections
// whose state it dropped.
func (s *ProjectionSession) assign(set *wire.ProjectionSet, countingFor func(*wire.Projection) *counting) (dropped []client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	projections := map[client.ObjectKey]*projectionState{}
	for _, assigned := range set.GetProjections() {
		key := client.ObjectKey{Namespace: assigned.GetNamespace(), Name: assigned.GetName()}
		if projections[key] = s.current(key, assigned.GetVersion()); projections[key] == nil {
			projections[key] = newProjectionState(assigned)
			projections[key].counting = countingFor(assigned)
		}
	}
	for key, old := range s.projections {
		if projections[key] != old {
			dropped = append(dropped, key)
		}
	}
	s.projections = projections
	return dropped
}

func (s *ProjectionSession) current(projection client.ObjectKey, version string) *projectionState {
	if p := s.projections[projection]; p != nil && p.assigned.GetVersion() == version {
		return p
	}
	return nil
}

func (s *ProjectionSession) isAssigned(projection client.ObjectKey) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.projections[projection] != nil
}

// changes lists what a report changed.
type changes struct {
	objects []statusKey
	// counted are new objects that need no ProjectedStatus. They need a write only if they have one.
	counted                  []statusKey
	copies                   []upsync.Key
	kinds, truncation, tally bool
}

// record stores a report. It ignores one for a Projection or a version that is not assigned to this
// cluster, as the report may just be late.
func (s *ProjectionSession) record(cluster string, report *wire.ProjectionReport) (changes, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	projection := client.ObjectKey{Namespace: report.GetNamespace(), Name: report.GetName()}
	p := s.current(projection, report.GetVersion())
	if p == nil {
		return changes{}, nil
	}
	changed := changes{truncation: p.truncated != report.GetTruncated(), tally: p.counting != nil}
	p.truncated = report.GetTruncated()
	note := func(ref *wire.ObjectRef, needsStatus bool) (name string) {
		key := statusKeyFor(projection, cluster, reference(ref))
		switch before := p.objects[key.Name]; {
		case needsStatus || before != nil && before != onlyCounted:
			changed.objects = append(changed.objects, key)
		case before == nil:
			changed.counted = append(changed.counted, key)
		}
		if upsyncedAs(p.assigned, groupKindOf(ref)) != nil {
			changed.copies = append(changed.copies, copyKeyOf(key, groupKindOf(ref)))
		}
		return key.Name
	}
	for _, result := range report.GetResults() {
		if err := p.validate(result.GetState()); err != nil {
			return changes{}, err
		}
		p.keepResult(note(result.GetState().GetObject(), !p.counting.onlyCounts(result.GetState())), result, time.Now())
	}
	for _, ref := range report.GetRemoved() {
		// Ignore names that were never reported: nothing limits how many a spoke can make up.
		if p.objects[statusKeyFor(projection, cluster, reference(ref)).Name] != nil {
			p.setObject(note(ref, false), nil)
		}
	}
	for _, state := range report.GetChanged() {
		if err := p.validate(state); err != nil {
			return changes{}, err
		}
		name := note(state.GetObject(), !p.counting.onlyCounts(state))
		if p.objects[name] == nil && len(p.objects) >= int(p.assigned.GetMaxObjects()) {
			return changes{}, fmt.Errorf("it has more than maxObjects (%d) objects", p.assigned.GetMaxObjects())
		}
		p.setObject(name, state)
		delete(p.results, name)
		if state.GetContent() != nil && !p.complete {
			p.uncopied.Insert(name)
		}
	}
	for _, state := range report.GetKinds() {
		if kind := (kindKey{state.GetApiVersion(), state.GetKind()}); slices.Contains(p.requestedKinds, kind) {
			p.kinds[kind], changed.kinds = state, true
			p.counting.noteKind(state)
		}
	}
	return changed, nil
}

// reportedObject is what a session knows of one object.
type reportedObject struct {
	// state is the last one reported, or nil.
	state *wire.ObjectState
	// removedAt is set if the object was deleted. state is then its result.
	removedAt time.Time
	// kind is nil until the object's kind has been listed, or has failed to be.
	kind *wire.KindState
	// onlyCounted is set, in place of state, for an object that needs no ProjectedStatus. tallied says that
	// a ProjectionTally has its kind.
	onlyCounted, tallied bool
}

// kindListed reports whether the object's kind was listed in full, so that a nil state means absence.
func (s reportedObject) kindListed() bool { return s.kind != nil && s.kind.GetProblem() == "" }

// lookupObject returns what was reported of an object. kind is used if the object itself has no report.
func (s *ProjectionSession) lookupObject(key statusKey, version string, kind kindKey) (seen reportedObject) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.current(key.projection(), version)
	if p == nil {
		return seen
	}
	if seen.state = p.objects[key.Name]; seen.state == nil {
		seen = p.results[key.Name]
	}
	if seen.state == onlyCounted {
		return reportedObject{onlyCounted: true, tallied: p.counting.stored.Has(tally.KindOf(kind.apiVersion, kind.kind))}
	}
	if seen.state != nil {
		kind = kindOf(seen.state.GetObject())
	}
	seen.kind = p.kinds[kind]
	return seen
}

// change runs apply on a Projection's state, if there is any.
func (s *ProjectionSession) change(projection client.ObjectKey, apply func(*projectionState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.projections[projection]; p != nil {
		apply(p)
	}
}

func reference(ref *wire.ObjectRef) v1alpha1.ObjectReference {
	return v1alpha1.ObjectReference{APIVersion: ref.GetApiVersion(), Kind: ref.GetKind(), Namespace: ref.GetNamespace(), Name: ref.GetName()}
}
