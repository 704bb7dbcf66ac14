package tally

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"testing"

	"pennant.dev/pennant/api/v1alpha1"
)

func counterOf(t *testing.T, spec v1alpha1.Summary) *Counter {
	t.Helper()
	formulas, err := Compile(spec)
	if err != nil {
		t.Fatal(err)
	}
	return NewCounter("edge", "Pod", []Formulas{formulas})
}

func setPod(c *Counter, name, fields string) {
	c.Set(name, NewObject(v1alpha1.ObjectReference{Kind: "Pod", Name: name}, v1alpha1.HealthHealthy, []byte(fields), ""))
}

func TestAChangeEvaluatesOneObjectAndAddsUpNoOthers(t *testing.T) {
	for _, op := range []v1alpha1.SummaryOp{"Sum", "Min", "Max"} {
		c := counterOf(t, v1alpha1.Summary{Op: op, Value: "fields.n"})
		for i := range 100 {
			setPod(c, fmt.Sprint(i), `{"n":1}`)
		}
		c.Part(t.Context())
		setPod(c, "1", `{"n":1}`)
		setPod(c, "2", `{"n":5}`)
		if len(c.unevaluated) != 1 || !c.evaluate(t.Context()) || c.summaries[0].stale {
			t.Errorf("%s: the change was not made in place", op)
		}
	}
}

func TestASumDoesNotDependOnWhatItOnceHeld(t *testing.T) {
	c := counterOf(t, v1alpha1.Summary{Op: "Sum", Value: "fields.n"})
	setPod(c, "a", `{"n":0.1}`)
	setPod(c, "b", `{"n":1e20}`)
	c.Part(t.Context())
	c.Set("b", nil)
	if part, _ := c.Part(t.Context()); part.Summaries[0].Groups[0].Value != 0.1 {
		t.Errorf("got %+v", part.Summaries)
	}
}

func TestASummaryGetsItsValueBackWhenTheCostlyObjectGoes(t *testing.T) {
	c := counterOf(t, v1alpha1.Summary{Op: "Count", Value: "object.name != 'b' || object.kind.matches('.{0,1000}.{0,1000}.{0,1000}.{0,1000}.{0,1000}.{0,1000}' + object.kind)"})
	for _, name := range []string{"a", "b", "c"} {
		setPod(c, name, "")
	}
	if part, _ := c.Part(t.Context()); part.Summaries[0].Failure.Object != "b" {
		t.Fatalf("got %+v", part.Summaries)
	}
	c.Set("b", nil)
	if part, _ := c.Part(t.Context()); !reflect.DeepEqual(part.Summaries[0].Groups, []Group{{Value: 2, Counted: 2, Silent: 2}}) {
		t.Errorf("got %+v", part.Summaries)
	}
}

func TestATallyThatIsTooLargeLosesItsLargestSummaryFirst(t *testing.T) {
	small, large, bulk := Partial{ID: "small", Groups: []Group{{Value: 1, Counted: 1}}}, Partial{ID: "large"}, Entries{}
	for i := range MaxBytes / sha256.Size {
		noise := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i)))
		large.Groups, bulk[noise] = append(large.Groups, Group{Key: noise}), Entry{}
	}
	data, held, err := Encode(Entries{"edge": {Parts: []Part{{Summaries: []Partial{small, large}}}}})
	if err != nil {
		t.Fatal(err)
	}
	want := Entries{"edge": {Parts: []Part{{Summaries: []Partial{small, {ID: "large", Failure: Note{Text: tooManyGroups}}}}}}}
	if got, err := Decode(data); err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(held, want) {
		t.Errorf("got %.500s, %v", fmt.Sprint(got), err)
	}
	if _, _, err := Encode(bulk); !errors.Is(err, ErrFull) {
		t.Errorf("without a summary to drop, got %v", err)
	}
}
