package install

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// readManifests reads what a folder's kustomization lists or, without one, its YAML files.
func readManifests(folders ...fs.FS) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for _, folder := range folders {
		names, err := manifestFiles(folder)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			content, err := fs.ReadFile(folder, name)
			if err != nil {
				return nil, err
			}
			for decoder := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(content)); ; {
				object := &unstructured.Unstructured{}
				if err := decoder.Decode(object); errors.Is(err, io.EOF) {
					break
				} else if err != nil {
					return nil, fmt.Errorf("embedded manifest %s: %w", name, err)
				}
				objects = append(objects, object)
			}
		}
	}
	return objects, nil
}

func manifestFiles(folder fs.FS) ([]string, error) {
	content, err := fs.ReadFile(folder, "kustomization.yaml")
	if err != nil {
		return fs.Glob(folder, "*.yaml")
	}
	var kustomization struct {
		metav1.TypeMeta
		Resources []string `json:"resources"`
	}
	err = yaml.UnmarshalStrict(content, &kustomization)
	return kustomization.Resources, err
}

// toManifests converts typed objects, leaving out the status that nobody set.
func toManifests(typed ...runtime.Object) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for _, object := range typed {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return nil, err
		}
		delete(content, "status")
		objects = append(objects, &unstructured.Unstructured{Object: content})
	}
	return objects, nil
}

func newSecret(namespace, name string, data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Data:       data,
	}
}

func writeYAML(out io.Writer, objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		content, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "---\n%s", content); err != nil {
			return err
		}
	}
	return nil
}
