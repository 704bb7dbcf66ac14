package renderer

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/kube/manifest"
	"pennant.dev/pennant/renderer/internal/built"
	"pennant.dev/pennant/renderer/internal/variables"
)

// Substitution gives the variables for ${NAME}, by name.
type Substitution map[string]Variable

// Variable is the value of one ${NAME}.
type Variable struct {
	// Value is not a string, as JSON would make different invalid UTF-8 equal in a cache key.
	Value []byte
	// Secret makes what reads it sensitive, and withholds the errors that could quote it.
	Secret bool
}

// only returns the named variables, so that the others do not keep clusters from sharing work. It is never nil.
func (s Substitution) only(names []string) Substitution {
	kept := Substitution{}
	for _, name := range names {
		if variable, set := s[name]; set {
			kept[name] = variable
		}
	}
	return kept
}

// subject is something to replace variables in.
type subject struct {
	variables.Item
	// name starts its errors and warnings.
	name string
	// decrypted is true if the text itself may be secret.
	decrypted bool
}

// replaced is what became of a subject.
type replaced struct {
	variables.Result
	readsSecret bool
	// unset is for Build.Unset.
	unset string
}

// replace replaces variables in a worker. Its errors and warnings quote nothing secret.
func (r *Renderer) replace(ctx context.Context, subjects []subject, all Substitution) (_ []replaced, warnings []string, _ error) {
	if len(subjects) == 0 {
		return nil, nil, nil
	}
	request, done := variables.Request{Variables: map[string]string{}}, make([]replaced, len(subjects))
	for i, subject := range subjects {
		request.Items = append(request.Items, subject.Item)
		for name, variable := range all.only(variables.Names(subject.Data)) {
			request.Variables[name], done[i].readsSecret = string(variable.Value), done[i].readsSecret || variable.Secret
		}
	}
	results, err := r.workers.Replace(ctx, subjects[0].name, request)
	if err != nil {
		return nil, nil, err
	}
	for i, result := range results {
		subject := subjects[i]
		switch done[i].Result = result; {
		case result.Error != "":
			return nil, nil, fmt.Errorf("%s: %s", subject.name, result.Error)
		case len(result.Unset) > 0 && subject.decrypted: // What looks like a variable may be part of a password.
			done[i].unset = subject.name + ": a variable is not set"
			warnings = append(warnings, done[i].unset+", and is left empty: pennant validate names it, unless it is in an encrypted value")
		case len(result.Unset) > 0:
			done[i].unset = subject.name + ": nothing sets " + text.Line(text.Sample(result.Unset, 5), 200)
			warnings = append(warnings, done[i].unset+", so it is left empty: add it to spec.substitute, or write $${ for the text itself")
		}
	}
	return done, warnings, nil
}

// cached returns what work gave for the same inputs before, or else runs it.
func (r *Renderer) cached(work func() (*Build, error), inputs ...any) (*Build, error) {
	encoded, err := json.Marshal(inputs)
	if err != nil {
		return nil, err
	}
	key := templateKey(sha256.Sum256(encoded))
	if known := r.lookup(key, nil); known != nil {
		return known.build, known.err
	}
	build, err := work()
	if !errors.Is(err, ErrTransient) {
		r.addToCache(key, &cachedBuild{build: build, err: err})
	}
	return build, err
}

// findVariables notes which of a build's objects have variables to replace, and which variables those read.
func (b *Build) findVariables(objects []built.Object) {
	b.sources = objects
	for i, object := range objects {
		if variables.MayChange(object.JSON) && !variables.OptedOut(object.JSON) {
			b.withVariables, b.variableNames = append(b.withVariables, i), append(b.variableNames, variables.Names(object.JSON)...)
		}
	}
	slices.Sort(b.variableNames)
	b.variableNames = slices.Compact(b.variableNames)
}

// substitute returns a build with its variables replaced. It runs neither kustomize nor Helm again.
func (r *Renderer) substitute(ctx context.Context, base *Build, template Template, all Substitution) (*Build, error) {
	if len(base.withVariables) == 0 {
		return base, nil
	}
	used := all.only(base.variableNames)
	return r.cached(func() (*Build, error) {
		subjects := make([]subject, len(base.withVariables))
		for i, at := range base.withVariables {
			object := base.sources[at]
			subjects[i] = subject{
				Item: variables.Item{Form: variables.Object, Data: object.JSON, Generated: object.Generated && object.Is("Secret")},
				name: fmt.Sprintf("%s: %s", object.Place, object.ID), decrypted: object.Sensitive,
			}
			if object.Sensitive && base.isChart { // The chart may have named it after a secret value.
				subjects[i].name = object.Place.String()
			}
		}
		results, warnings, err := r.replace(ctx, subjects, used)
		if err != nil {
			return nil, err
		}
		build := &Build{files: base.files, isChart: base.isChart, hidesText: true, secretExpressions: base.secretExpressions, unset: base.unset}
		objects, sensitive := slices.Clone(base.sources), false
		for i, result := range results {
			object := &objects[base.withVariables[i]]
			if result.readsSecret && used.anySecret(variables.Names([]byte(object.Namespace+"/"+object.Name))) {
				warnings = append(warnings, subjects[i].name+": its name holds a value of a Secret, and names are not kept secret: they show in status and diffs")
			}
			object.ID, object.JSON, object.Sensitive = result.ID, result.Data, object.Sensitive || result.readsSecret
			build.secretExpressions = build.secretExpressions || result.readsSecret // An error names the object and its keys.
			build.unset = cmp.Or(build.unset, result.unset)
		}
		for _, object := range objects {
			sensitive = sensitive || object.Sensitive
		}
		build.warnings = slices.Concat(base.warnings, warnings)
		if err := r.compile(build, objects, template); err != nil && sensitive {
			return nil, hideMessage(err, nil)
		} else if err != nil {
			return nil, err
		}
		return build, nil
	}, "objects", base.serial, used)
}

func (s Substitution) anySecret(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return s[name].Secret })
}

// SubstitutedValues are a chart's values with their variables replaced. They are shared, so callers must not change them.
type SubstitutedValues struct {
	Values map[string]any
	// Secret is true if they read a secret variable.
	Secret   bool
	Warnings []string
	// Unset is as Build.Unset.
	Unset string
}

// SubstituteValues replaces the variables in a chart's values, as Flux does in the YAML of a HelmRelease.
func (r *Renderer) SubstituteValues(ctx context.Context, values map[string]any, all Substitution) (SubstitutedValues, error) {
	encoded, err := manifest.JSON(values)
	if err != nil || all == nil || !variables.MayChange(encoded) {
		return SubstitutedValues{Values: values}, err
	}
	used := all.only(variables.Names(encoded))
	build, err := r.cached(func() (*Build, error) {
		results, warnings, err := r.replace(ctx, []subject{{Item: variables.Item{Form: variables.Values, Data: encoded}, name: "spec.values"}}, used)
		if err != nil {
			return nil, err
		}
		build := &Build{size: 8 * len(results[0].Data), values: SubstitutedValues{Secret: results[0].readsSecret, Warnings: warnings, Unset: results[0].unset}}
		return build, kjson.Unmarshal(results[0].Data, &build.values.Values)
	}, "values", encoded, used)
	if err != nil {
		return SubstitutedValues{}, err
	}
	return build.values, nil
}

// forChart returns the variables that a chart's values files and patches may read.
func (s Substitution) forChart(source fs.FS, template Template) Substitution {
	var names []string
	for _, written := range template.Release.ValuesFiles {
		name, _ := manifest.CleanPath(written)
		data, _ := manifest.ReadFile(source, name) // The build reports a file that cannot be read.
		if bytes.Contains(data, []byte("ENC[")) || bytes.IndexByte(data, 0) >= 0 {
			return s // It is encrypted, or UTF-16.
		}
		names = append(names, variables.Names(data)...)
	}
	for _, patch := range template.Patches {
		for _, text := range patch.texts() {
			names = append(names, variables.Names([]byte(*text))...)
		}
	}
	return s.only(names)
}

// texts returns the patch's own text, and then the fields of its target.
func (p *Patch) texts() []*string {
	texts := []*string{&p.Patch.Patch}
	if t := p.Target; t != nil {
		texts = append(texts, &t.Group, &t.Version, &t.Kind, &t.Namespace, &t.Name, &t.LabelSelector, &t.AnnotationSelector)
	}
	return texts
}
