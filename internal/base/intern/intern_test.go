package intern

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unsafe"
)

func TestOnlyEqualValuesShareMemory(t *testing.T) {
	a, b := strings.Repeat("x", 40), strings.Repeat("x", 40)
	if Strings(&a, &b); unsafe.StringData(a) != unsafe.StringData(b) {
		t.Error("equal strings are two copies")
	}
	if first, second := List([]string{"a", "b"}), List([]string{"a", "b"}); &first[0] != &second[0] {
		t.Error("equal lists are two copies")
	}
	for _, list := range [][]string{{"ab"}, {"a", "b"}, {"b", "a"}, {"a", "b", ""}, {"1:a1:b"}, {"a1:b"}} {
		if got := List(slices.Clone(list)); !slices.Equal(got, list) {
			t.Errorf("%q became %q", list, got)
		}
	}
	for _, m := range []map[string]string{{"a": "b"}, {"ab": ""}, {"b": "a"}, {"a": "b", "c": "d"}, {"a": "d", "c": "b"}} {
		if got := Map(maps.Clone(m)); !maps.Equal(got, m) {
			t.Errorf("%q became %q", m, got)
		}
	}
}

func TestATableIsBoundedAndKeepsWhatIsInUse(t *testing.T) {
	var numbers table[int]
	for i := range 4 * generationBytes / entryBytes {
		if numbers.share("in use", func() int { return i }) != 0 {
			t.Fatalf("a value in use was forgotten after %d others", i)
		}
		numbers.share(strconv.Itoa(i), func() int { return i })
	}
	if held := len(numbers.current) + len(numbers.older); held > 2*generationBytes/entryBytes {
		t.Errorf("it holds %d values", held)
	}
}
