package mirror

import (
	"strings"
	"testing"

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
