package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"pennant.dev/pennant/api/v1alpha1"
)

type (
	crd    = apiextensionsv1.CustomResourceDefinition
	schema = apiextensionsv1.JSONSchemaProps
)

// compareCRDs checks that every object that the released CRDs accept is still accepted, and means the same.
func compareCRDs(released, current string) ([]string, error) {
	before, err := readCRDs(released)
	if err != nil {
		return nil, err
	}
	after, err := readCRDs(current)
	if err != nil {
		return nil, err
	}
	var c crdBreaks
	for name, old := range before {
		c.addIf(after[name] == nil, name, "removed")
		if after[name] != nil {
			c.compareCRD(old, after[name])
		}
	}
	return c, nil
}

func readCRDs(tree string) (map[string]*crd, error) {
	files, _ := filepath.Glob(filepath.Join(tree, "manifests/*/definitions/*.yaml"))
	if len(files) == 0 {
		return nil, fmt.Errorf("%s has no CRDs in manifests/*/definitions", tree)
	}
	byName := map[string]*crd{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		var definition crd
		if err := yaml.UnmarshalStrict(content, &definition); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		byName[definition.Name] = &definition
	}
	return byName, nil
}

// crdBreaks collects incompatible changes.
type crdBreaks []string

func (c *crdBreaks) addIf(broken bool, path, change string) {
	if broken {
		*c = append(*c, path+": "+change)
	}
}

// addMissing adds one line for each item that is in items and not in others.
func addMissing[T any](c *crdBreaks, items, others []T, path, change string) {
	for _, item := range items {
		found := slices.ContainsFunc(others, func(other T) bool { return reflect.DeepEqual(item, other) })
		c.addIf(!found, path, change+" "+asJSON(item))
	}
}

func (c *crdBreaks) compareCRD(old, current *crd) {
	c.addIf(old.Spec.Scope != current.Spec.Scope, old.Name, "scope changed")
	c.addIf(old.Spec.Names.Kind != current.Spec.Names.Kind, old.Name, "kind changed")
	addMissing(c, old.Spec.Names.ShortNames, current.Spec.Names.ShortNames, old.Name, "lost the short name")
	addMissing(c, old.Spec.Names.Categories, current.Spec.Names.Categories, old.Name, "lost the category")
	for _, before := range old.Spec.Versions {
		path := old.Spec.Names.Kind + " " + before.Name + " "
		i := slices.IndexFunc(current.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == before.Name && v.Served })
		if i < 0 {
			c.addIf(before.Served, old.Name, "version "+before.Name+" is no longer served")
			continue
		}
		after := current.Spec.Versions[i]
		c.addIf(hasStatus(before) != hasStatus(after), old.Name, "status subresource changed")
		addMissing(c, before.SelectableFields, after.SelectableFields, old.Name, "lost the field selector")
		c.compareSchema(path, *before.Schema.OpenAPIV3Schema, *after.Schema.OpenAPIV3Schema)
	}
}

func hasStatus(version apiextensionsv1.CustomResourceDefinitionVersion) bool {
	return version.Subresources != nil && version.Subresources.Status != nil
}

func (c *crdBreaks) compareSchema(path string, old, current schema) {
	for name, before := range old.Properties {
		if after, found := current.Properties[name]; found {
			c.compareSchema(path+"."+name, before, after)
		} else {
			c.addIf(true, path+"."+name, "removed")
		}
	}
	if old.Items != nil && current.Items != nil {
		c.compareSchema(path+"[]", *old.Items.Schema, *current.Items.Schema)
		old.Items, current.Items = nil, nil
	}
	if a, b := old.AdditionalProperties, current.AdditionalProperties; a != nil && b != nil && a.Schema != nil && b.Schema != nil {
		c.compareSchema(path+".*", *a.Schema, *b.Schema)
		old.AdditionalProperties, current.AdditionalProperties = nil, nil
	}

	addMissing(c, current.Required, old.Required, path, "now requires")
	addMissing(c, slices.DeleteFunc(rules(current), func(rule string) bool { return bindsOnlyANewField(rule, old) }), rules(old), path, "has the new rule")
	if len(current.Enum) > 0 {
		c.addIf(len(old.Enum) == 0, path, "has become an enum")
		addMissing(c, old.Enum, current.Enum, path, "lost the value")
	}
	c.addIf(current.Pattern != "" && current.Pattern != old.Pattern, path, "pattern changed")
	c.addIf(raised(old.Minimum, current.Minimum) || raised(old.MinLength, current.MinLength) ||
		raised(old.MinItems, current.MinItems) || raised(old.MinProperties, current.MinProperties), path, "minimum added or raised")
	c.addIf(lowered(old.Maximum, current.Maximum) || lowered(old.MaxLength, current.MaxLength) ||
		lowered(old.MaxItems, current.MaxItems) || lowered(old.MaxProperties, current.MaxProperties), path, "maximum added or lowered")

	// This default has moved from the CRD into the hub, so a Placement without the field means what it did.
	if path == "Placement v1alpha1 .spec.removalLimit" && current.Default == nil && asJSON(old.Default) == fmt.Sprint(v1alpha1.DefaultRemovalLimit) {
		old.Default = nil
	}
	before, after := asJSON(fixedKeywords(old)), asJSON(fixedKeywords(current))
	c.addIf(before != after, path, "changed from "+before+" to "+after)
}

// fixedKeywords clears the keywords that may change in some way. Any change to the rest, such as the type or the
// default, is incompatible.
func fixedKeywords(s schema) schema {
	s.Description, s.Pattern = "", ""
	s.Properties, s.Required, s.XValidations, s.Enum = nil, nil, nil, nil
	s.Minimum, s.MinLength, s.MinItems, s.MinProperties = nil, nil, nil, nil
	s.Maximum, s.MaxLength, s.MaxItems, s.MaxProperties = nil, nil, nil, nil
	return s
}

func rules(s schema) (expressions []string) {
	for _, validation := range s.XValidations {
		expressions = append(expressions, validation.Rule)
	}
	return expressions
}

// guarded matches a rule that holds wherever one field is absent. Only ?: binds more loosely than ||.
var guarded = regexp.MustCompile(`^!has\(self\.([a-zA-Z0-9]+)\) \|\| [^?]*$`)

// bindsOnlyANewField reports whether every object of the old schema passes a rule, as it cannot have the field.
func bindsOnlyANewField(rule string, old schema) bool {
	match := guarded.FindStringSubmatch(rule)
	if match == nil || old.XPreserveUnknownFields != nil || old.AdditionalProperties != nil {
		return false
	}
	_, existed := old.Properties[match[1]]
	return !existed
}

func raised[T int64 | float64](old, current *T) bool {
	return current != nil && (old == nil || *current > *old)
}

func lowered[T int64 | float64](old, current *T) bool {
	return current != nil && (old == nil || *current < *old)
}

func asJSON(value any) string {
	encoded, _ := json.Marshal(value) // It was decoded from JSON.
	return string(encoded)
}
