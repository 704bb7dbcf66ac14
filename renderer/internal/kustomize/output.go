package kustomize

import (
	"bytes"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/api/hasher"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/expr"
	"pennant.dev/pennant/internal/kube/manifest"
	"pennant.dev/pennant/renderer/internal/built"
)

// output is one object that kustomize built.
type output struct {
	built.Object
	fields      map[string]any
	optedOut    bool
	substitutes bool // it holds expressions, and they will be evaluated
}

func (s *session) outputs(resources resmap.ResMap) ([]output, error) {
	outputs, err := decodeAll(resources)
	s.locate(outputs)
	if err != nil {
		failed := outputs[len(outputs)-1]
		return nil, failed.Place.Errorf("%s: %s", failed.ID, s.redact(err.Error()))
	}
	for i := 0; s.masked && i < len(outputs); i++ {
		outputs[i].JSON = manifest.UnmaskJSON(outputs[i].JSON)
	}
	return outputs, nil
}

// decodeAll decodes what kustomize built. With an error, the last output is the one that failed.
func decodeAll(resources resmap.ResMap) ([]output, error) {
	outputs := make([]output, resources.Size())
	for i, resource := range resources.Resources() {
		outputs[i].ID = built.ID{APIVersion: resource.GetApiVersion(), Kind: resource.GetKind(), Namespace: resource.GetNamespace(), Name: resource.GetName()}
		if err := outputs[i].decode(resource); err != nil {
			return outputs[:i+1], err
		}
	}
	return outputs, nil
}

// locate notes where each object and its expressions were written.
func (s *session) locate(outputs []output) {
	byName := map[[2]string][]*built.Object{}
	for i, written := range s.written {
		key := [2]string{written.Kind, written.Name}
		byName[key] = append(byName[key], &s.written[i])
	}
	for i := range outputs {
		output := &outputs[i]
		switch origins := byName[[2]string{output.Kind, output.Name}]; {
		case output.Place.File != "": // Its generator has marked it.
		case len(origins) == 1:
			output.Place = origins[0].Place
		default:
			output.Place = s.rootPlace()
		}
		if output.substitutes {
			s.locateExpressions(output)
		}
	}
}

func (s *session) rootPlace() manifest.Place {
	if s.rootIsKustomization() {
		return manifest.Place{File: s.request.Kustomizations[0]}
	}
	return manifest.Place{File: s.request.Folder}
}

var hashSuffix = regexp.MustCompile(`-([2456789bcdfghkmt]{10})$`)

func (o *output) decode(resource *resource.Resource) error {
	// Going through text, as kustomize build does, settles each scalar's type the same way.
	text, err := resource.RNode.String()
	if err != nil {
		return err
	}
	if err := kyaml.Unmarshal([]byte(text), &o.fields); err != nil {
		return err
	}
	metadata, _ := o.fields["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	if file, marked := annotations[generatedAnnotation].(string); marked {
		o.Generated, o.Place = true, manifest.Place{File: file}
		if delete(annotations, generatedAnnotation); len(annotations) == 0 {
			delete(metadata, "annotations")
		}
	}
	if suffix := hashSuffix.FindStringSubmatch(o.Name); suffix != nil && (o.Is("ConfigMap") || o.Is("Secret")) {
		if hash, err := (&hasher.Hasher{}).Hash(&resource.RNode); err == nil && hash == suffix[1] {
			o.Generated, o.Hash = true, hash
		}
	}
	o.JSON, err = manifest.JSON(o.fields)
	o.optedOut = annotations[v1alpha1.AnnotationSubstitute] == "false"
	o.substitutes = !o.optedOut && bytes.Contains(o.JSON, []byte(expr.Marker))
	return err
}

// locateExpressions finds where an object's expressions were written: in an
// object that may be the same one, or else in a patch or kustomization.
func (s *session) locateExpressions(output *output) {
	output.Expressions = map[string]manifest.Place{}
	closest := map[string]int{}
	for _, written := range s.written {
		if len(written.Expressions) == 0 || (written.Kind != "" && written.Kind != output.Kind) || !strings.Contains(output.Name, written.Name) {
			continue
		}
		for text, place := range written.Expressions {
			if length, found := closest[text]; !found || len(written.Name) > length {
				output.Expressions[text], closest[text] = place, len(written.Name)
			}
		}
	}
}
