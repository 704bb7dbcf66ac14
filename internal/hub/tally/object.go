package tally

import (
	"bytes"
	"errors"
	"unique"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/kube/expr"
)

// word is a string that many objects have in common. Its zero value is the empty string.
type word struct{ handle unique.Handle[string] }

func wordOf(s string) word {
	if s == "" {
		return word{}
	}
	return word{unique.Make(s)}
}

func (w word) String() string {
	if w == (word{}) {
		return ""
	}
	return w.handle.Value()
}

// Object is what counts and summaries need of one object.
type Object struct {
	apiVersion, kind, namespace, health, fieldError word
	name                                            string
	fields                                          []byte
	// shares has one for each summary, once they are evaluated.
	shares []share
}

// NewObject returns an Object for one Counter. fields is a JSON object, or empty.
func NewObject(ref v1alpha1.ObjectReference, health v1alpha1.Health, fields []byte, fieldError string) *Object {
	return &Object{
		apiVersion: wordOf(ref.APIVersion), kind: wordOf(ref.Kind), namespace: wordOf(ref.Namespace), name: ref.Name,
		health: wordOf(string(health)), fieldError: wordOf(fieldError), fields: fields,
	}
}

func (o *Object) ref() v1alpha1.ObjectReference {
	return v1alpha1.ObjectReference{APIVersion: o.apiVersion.String(), Kind: o.kind.String(), Namespace: o.namespace.String(), Name: o.name}
}

func (o *Object) sameState(other *Object) bool {
	return o.health == other.health && o.fieldError == other.fieldError && bytes.Equal(o.fields, other.fields)
}

// share is what one object adds to one summary.
type share struct {
	outcome outcome
	number  float64
	// cause is why value failed if the object is skipped, and otherwise why groupBy did.
	key, cause word
	// These apply while the object's cluster is silent.
	silentKey, silentCause word
}

type outcome uint8

const (
	leftOut outcome = iota
	counted
	unknown
	skipped
)

// evaluate returns an object's share. It fails only if an expression is over its limits, and then names it.
func (f Formulas) evaluate(v *Variables, health v1alpha1.Health) (s share, expression string, err error) {
	s.outcome = unknown
	if health != v1alpha1.HealthUnknown {
		number, counts, err := f.Number(v)
		switch {
		case errors.Is(err, expr.ErrOverLimit):
			return s, "value", err
		case err != nil:
			s.outcome, s.cause = skipped, causeOf(err)
		case counts:
			s.outcome, s.number = counted, number
		default:
			s.outcome = leftOut
		}
	}
	key, err := f.Key(v)
	if s.outcome == counted || s.outcome == unknown {
		if errors.Is(err, expr.ErrOverLimit) {
			return s, "groupBy", err
		}
		s.key, s.cause = wordOf(key), causeOf(err)
	}
	if f.groupMayReadHealth {
		v.all["health"] = string(v1alpha1.HealthUnknown)
		key, err = f.Key(v)
		v.all["health"] = string(health)
	}
	s.silentKey, s.silentCause = wordOf(key), causeOf(err)
	return s, "", nil
}

func causeOf(err error) word {
	if err == nil {
		return word{}
	}
	return wordOf(text.Line(err.Error(), MaxMessageBytes))
}
