package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/text"
	"pennant.dev/pennant/internal/wire"
)

// projectionSession is what one Project stream has reported.
type projectionSession struct {
	changed wakeup

	mu      sync.Mutex
	mirrors map[client.ObjectKey]*mirror
}

// mirror is one version of one Projection on one cluster.
type mirror struct {
	assigned  *wire.Projection
	objects   map[string]*wire.ObjectState // by ProjectedStatus name
	kinds     map[kindKey]*wire.KindState
	truncated bool
}

type kindKey struct{ apiVersion, kind string }

func asksFor(assigned *wire.Projection, kind kindKey) bool {
	return slices.ContainsFunc(assigned.GetResources(), func(r *wire.Resource) bool { return kindKey{r.GetApiVersion(), r.GetKind()} == kind })
}

// assign starts a mirror for each new version, and returns the Projections
// whose mirrors it dropped.
func (s *projectionSession) assign(set *wire.ProjectionSet) (dropped []client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	mirrors := map[client.ObjectKey]*mirror{}
	for _, assigned := range set.GetProjections() {
		key := client.ObjectKey{Namespace: assigned.GetNamespace(), Name: assigned.GetName()}
		if mirrors[key] = s.current(key, assigned.GetVersion()); mirrors[key] == nil {
			mirrors[key] = &mirror{assigned: assigned, objects: map[string]*wire.ObjectState{}, kinds: map[kindKey]*wire.KindState{}}
		}
	}
	for key, old := range s.mirrors {
		if mirrors[key] != old {
			dropped = append(dropped, key)
		}
	}
	s.mirrors = mirrors
	return dropped
}

func (s *projectionSession) current(projection client.ObjectKey, version string) *mirror {
	if m := s.mirrors[projection]; m != nil && m.assigned.GetVersion() == version {
		return m
	}
	return nil
}

// news is what a report changed.
type news struct {
	objects           []statusKey
	kinds, truncation bool
}

// record takes a report on a Projection that is assigned to this cluster, and
// ignores any other: it may just be late.
func (s *projectionSession) record(cluster string, report *wire.ProjectionReport) (news, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	projection := client.ObjectKey{Namespace: report.GetNamespace(), Name: report.GetName()}
	m := s.current(projection, report.GetVersion())
	if m == nil {
		return news{}, nil
	}
	changed := news{truncation: m.truncated != report.GetTruncated()}
	m.truncated = report.GetTruncated()
	for _, ref := range report.GetRemoved() {
		key := statusKeyFor(projection, cluster, reference(ref))
		delete(m.objects, key.Name)
		changed.objects = append(changed.objects, key)
	}
	for _, state := range report.GetChanged() {
		if err := m.check(state); err != nil {
			return news{}, err
		}
		key := statusKeyFor(projection, cluster, reference(state.GetObject()))
		if m.objects[key.Name] == nil && len(m.objects) >= int(m.assigned.GetMaxObjects()) {
			return news{}, fmt.Errorf("it has more than maxObjects (%d) objects", m.assigned.GetMaxObjects())
		}
		m.objects[key.Name] = state
		changed.objects = append(changed.objects, key)
	}
	for _, state := range report.GetKinds() {
		if kind := (kindKey{state.GetApiVersion(), state.GetKind()}); asksFor(m.assigned, kind) {
			m.kinds[kind], changed.kinds = state, true
		}
	}
	return changed, nil
}

// check refuses what no agent of ours sends, and trims text to the schema.
func (m *mirror) check(state *wire.ObjectState) error {
	object, raw := state.GetObject(), state.GetStatus()
	switch {
	case !asksFor(m.assigned, kindKey{object.GetApiVersion(), object.GetKind()}):
		return errors.New("it has an object of a kind that was not asked for")
	case len(object.GetNamespace()) > 63 || len(object.GetName()) > 1024 || len(state.GetUid()) > 128:
		return errors.New("it has an object with an impossible name")
	case len(raw) > wire.MaxStatusBytes || (len(raw) > 0 && (!bytes.HasPrefix(raw, []byte("{")) || !json.Valid(raw))):
		return fmt.Errorf("it has a status that is not a JSON object of at most %d bytes", wire.MaxStatusBytes)
	}
	state.Message = text.Line(state.GetMessage(), wire.MaxMessageBytes)
	state.Revision = text.Line(state.GetRevision(), maxRevisionBytes)
	return nil
}

// observed returns the object's last reported state, or nil.
func (s *projectionSession) observed(key statusKey, version string) *wire.ObjectState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.current(key.projection(), version); m != nil {
		return m.objects[key.Name]
	}
	return nil
}

// kindState returns nil until the kind has been listed, or has failed to be.
func (s *projectionSession) kindState(key statusKey, version string, kind kindKey) *wire.KindState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.current(key.projection(), version); m != nil {
		return m.kinds[kind]
	}
	return nil
}

// trouble returns the first kind that cannot be watched, and whether the
// Projection is cut short on this cluster.
func (s *projectionSession) trouble(projection client.ObjectKey) (problem *wire.KindState, truncated bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.mirrors[projection]
	if m == nil {
		return nil, false
	}
	for _, resource := range m.assigned.GetResources() {
		if state := m.kinds[kindKey{resource.GetApiVersion(), resource.GetKind()}]; state.GetProblem() != "" {
			return state, m.truncated
		}
	}
	return nil, m.truncated
}

func reference(ref *wire.ObjectRef) v1alpha1.ObjectReference {
	return v1alpha1.ObjectReference{APIVersion: ref.GetApiVersion(), Kind: ref.GetKind(), Namespace: ref.GetNamespace(), Name: ref.GetName()}
}
