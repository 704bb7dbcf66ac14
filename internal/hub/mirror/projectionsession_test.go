package mirror

import (
	"strings"
	"testing"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"pennant.dev/pennant/internal/protocol/wire"
)

func sessionOfPods() *ProjectionSession {
	s := &ProjectionSession{}
	s.assign(&wire.ProjectionSet{Projections: []*wire.Projection{{Name: "p", MaxObjects: 1, Resources: []*wire.Resource{{ApiVersion: "v1", Kind: "Pod"}}}}},
		func(*wire.Projection) *counting { return nil })
	return s
}

func podNamed(name string) *wire.ObjectRef {
	return &wire.ObjectRef{ApiVersion: "v1", Kind: "Pod", Name: name}
}

func TestOnlyTheRemovalOfAReportedObjectMakesWork(t *testing.T) {
	s := sessionOfPods()
	if _, err := s.record("edge", &wire.ProjectionReport{Name: "p", Changed: []*wire.ObjectState{{Object: podNamed("a")}}}); err != nil {
		t.Fatal(err)
	}
	got, err := s.record("edge", &wire.ProjectionReport{Name: "p", Removed: []*wire.ObjectRef{podNamed("a"), podNamed("never"), podNamed("a")}})
	if err != nil || len(got.objects) != 1 {
		t.Errorf("got %v, %v; want one object", got.objects, err)
	}
}

func TestTheHubKeepsNoBulkOutsideTheCappedFields(t *testing.T) {
	bulk := strings.Repeat("x", 100<<10)
	state := &wire.ObjectState{Object: podNamed("a"), Health: bulk, Message: bulk}
	unknown := protowire.AppendString(protowire.AppendTag(nil, 999, protowire.BytesType), bulk)
	state.ProtoReflect().SetUnknown(unknown)
	state.GetObject().ProtoReflect().SetUnknown(unknown)
	if _, err := sessionOfPods().record("edge", &wire.ProjectionReport{Name: "p", Changed: []*wire.ObjectState{state}}); err != nil {
		t.Fatal(err)
	}
	if size := proto.Size(state); size > 2*wire.MaxMessageBytes {
		t.Errorf("the hub keeps %d bytes", size)
	}
}

func TestSessionsShareTheTextThatObjectsHaveInCommon(t *testing.T) {
	held := func() *wire.ObjectState {
		state := &wire.ObjectState{Object: podNamed("a"), Revision: strings.Repeat("a", 40)}
		state.Object.Namespace = strings.Repeat("b", 20)
		if _, err := sessionOfPods().record("edge", &wire.ProjectionReport{Name: "p", Changed: []*wire.ObjectState{state}}); err != nil {
			t.Fatal(err)
		}
		return state
	}
	a, b := held(), held()
	if unsafe.StringData(a.GetRevision()) != unsafe.StringData(b.GetRevision()) || unsafe.StringData(a.GetObject().GetNamespace()) != unsafe.StringData(b.GetObject().GetNamespace()) {
		t.Error("each session has its own copy")
	}
}
