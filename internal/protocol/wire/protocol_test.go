package wire

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

func TestAHubAdmitsAgentsThatShareAVersion(t *testing.T) {
	hub := Versions{Oldest: 2, Newest: 3}
	for header, want := range map[string]string{
		"2-3": "<nil>", "1-2": "<nil>", "3-9": "<nil>", "1-9": "<nil>",
		"1-1": "upgrade the agent", "4-5": "upgrade the hub",
		"": "names no versions", "3": "names no versions", "3-2": "names no versions", "2-3,2-3": "names no versions",
	} {
		if got := fmt.Sprint(hub.Admit(header)); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", header, got, want)
		}
	}
}

// TestNothingOnTheWireChangesOrGoes holds the .proto files to testdata/contract.txt.
// Lines are only ever added to it: agents and hubs of other releases rely on each.
func TestNothingOnTheWireChangesOrGoes(t *testing.T) {
	content, err := os.ReadFile("testdata/contract.txt")
	if err != nil {
		t.Fatal(err)
	}
	promised, spoken := strings.Split(strings.TrimSpace(string(content)), "\n"), contract()
	for _, line := range promised {
		if !slices.Contains(spoken, line) {
			t.Errorf("this was changed or removed: %s", line)
		}
	}
	for _, line := range spoken {
		if !slices.Contains(promised, line) {
			t.Errorf("add this line to testdata/contract.txt: %s", line)
		}
	}
}

func contract() []string {
	lines := []string{"header " + ClusterUIDHeader, "header " + ProtocolHeader, "header " + PartialStatesHeader}
	protoregistry.GlobalFiles.RangeFilesByPackage("pennant.gateway.v1", func(file protoreflect.FileDescriptor) bool {
		for _, service := range all(file.Services()) {
			for _, m := range all(service.Methods()) {
				stream := map[bool]string{true: "stream "}
				lines = append(lines, fmt.Sprintf("rpc %s(%s%s) %s%s", m.FullName(), stream[m.IsStreamingClient()], m.Input().Name(), stream[m.IsStreamingServer()], m.Output().Name()))
			}
		}
		lines = append(lines, describeTypes(file.Messages(), file.Enums())...)
		return true
	})
	slices.Sort(lines)
	return lines
}

func describeTypes(messages protoreflect.MessageDescriptors, enums protoreflect.EnumDescriptors) (lines []string) {
	short := func(d protoreflect.Descriptor) string {
		return strings.TrimPrefix(string(d.FullName()), "pennant.gateway.v1.")
	}
	for _, enum := range all(enums) {
		for _, value := range all(enum.Values()) {
			lines = append(lines, fmt.Sprintf("value %s = %d", short(value), value.Number()))
		}
	}
	for _, message := range all(messages) {
		for _, field := range all(message.Fields()) {
			kind := field.Kind().String()
			if field.Message() != nil {
				kind = short(field.Message())
			} else if field.Enum() != nil {
				kind = short(field.Enum())
			}
			lines = append(lines, fmt.Sprintf("field %s = %d %s %s", short(field), field.Number(), field.Cardinality(), kind))
		}
		lines = append(lines, describeTypes(message.Messages(), message.Enums())...)
	}
	return lines
}

func all[T any](list interface {
	Len() int
	Get(int) T
},
) (items []T) {
	for i := range list.Len() {
		items = append(items, list.Get(i))
	}
	return items
}
