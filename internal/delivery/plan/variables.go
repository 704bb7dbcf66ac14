package plan

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/expr"
	"pennant.dev/pennant/renderer"
)

const noVariables = "spec.substitute gives no variable, so as in Flux nothing is replaced, not even by a default: set any variable"

var (
	variableName    = regexp.MustCompile(`^[_A-Za-z][_A-Za-z0-9]*$`)
	errVariableName = errors.New("is not a variable's name: use letters, digits and _, and start with no digit")
)

// newVariable drops newlines, as Flux does.
func newVariable(value []byte, secret bool) renderer.Variable {
	return renderer.Variable{Value: bytes.ReplaceAll(value, []byte("\n"), nil), Secret: secret}
}

// inlineVariable is one entry of spec.substitute.variables.
type inlineVariable struct {
	name  string
	value field
}

func compileVariables(written *v1alpha1.Substitution) (compiled []inlineVariable, _ error) {
	if written == nil {
		return nil, nil
	}
	for _, name := range slices.Sorted(maps.Keys(written.Variables)) {
		value, err := compileField("spec.substitute.variables."+name, written.Variables[name])
		if err != nil {
			return nil, err
		}
		if !variableName.MatchString(name) {
			return nil, value.fault(errVariableName)
		}
		compiled = append(compiled, inlineVariable{name, value})
	}
	return compiled, nil
}

// variables returns those of substitute.from.
func (o objects) variables(refs []v1alpha1.DataReference) (renderer.Substitution, error) {
	all := renderer.Substitution{}
	for i, ref := range refs {
		data, err := o.get(ref)
		if err == nil && len(data) == 0 && !ref.Optional {
			err = fmt.Errorf("the %s has no keys: add some, or set optional: true", keyOf(ref))
		}
		for _, name := range slices.Sorted(maps.Keys(data)) {
			switch key := keyOf(ref); {
			case variableName.MatchString(name):
				all[name] = newVariable(data[name], key.isSecret())
			case key.isSecret(): // A malformed key may be part of a value.
				err = fmt.Errorf("a key of the %s %w", key, errVariableName)
			default:
				err = fmt.Errorf("the key %q of the %s %w", name, key, errVariableName)
			}
		}
		if err != nil {
			return nil, &FieldError{Field: fmt.Sprintf("spec.substitute.from[%d]", i), Err: err}
		}
	}
	return all, nil
}

// substitution returns one cluster's variables, or nil if nothing is to be replaced.
func (r *run) substitution(scope *expr.Scope) (renderer.Substitution, error) {
	if r.input.Placement.Spec.Substitute == nil {
		return nil, nil
	}
	all := maps.Clone(r.data.variables)
	for _, variable := range r.spec.variables {
		value, err := variable.value.evaluate(scope)
		if err != nil {
			return nil, err
		}
		all[variable.name] = newVariable([]byte(value), false)
	}
	if len(all) == 0 && !r.refusesUnset() {
		r.addWarnings([]string{noVariables})
		return nil, nil
	}
	return all, nil
}

// refusesUnset reports whether a variable without a value or a default is an error. A key can vanish from a Secret
// without any commit, and must not blank a password or rename an object.
func (r *run) refusesUnset() bool {
	s := r.input.Placement.Spec.Substitute
	return s != nil && len(s.From) > 0 && !s.AllowUnset
}

// checkUnset takes what the renderer says of an unset variable, which may be nothing.
func (r *run) checkUnset(unset string) error {
	if unset == "" || !r.refusesUnset() {
		return nil
	}
	return fmt.Errorf("%s: set it, give a default as in ${NAME:=web}, write $${ for the text itself, or set spec.substitute.allowUnset to leave it empty", unset)
}

// templateValues returns what a chart and the expressions in objects read as values, and whether any of it is secret.
func (r *run) templateValues(ctx context.Context, template renderer.Template, own map[string]any) (final renderer.SubstitutedValues, err error) {
	final.Values = own
	if template.Release != nil && template.Substitution != nil {
		err := r.attempt("spec.values", func() (err error) {
			final, err = r.renderer.SubstituteValues(ctx, own, template.Substitution)
			return err
		})
		if err = cmp.Or(err, r.checkUnset(final.Unset)); err != nil {
			return final, err
		}
	}
	final.Values, err = mergeValues(r.data.values, final.Values, true)
	final.Secret = final.Secret || slices.ContainsFunc(r.data.values, func(s valuesSource) bool { return s.secret })
	return final, err
}

// attempt runs work that each cluster may need anew, unless it has so far only failed for now, maxChartFailures times.
func (r *run) attempt(name string, work func() error) error {
	attempts := r.attemptsAt(name)
	if !attempts.succeeded && len(attempts.failures) >= maxChartFailures {
		return attempts.failures[0]
	}
	err := work()
	if errors.Is(err, ErrTransient) {
		attempts.failures = append(attempts.failures, err)
	}
	attempts.succeeded = attempts.succeeded || err == nil
	return err
}
