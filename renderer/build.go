package renderer

import (
	"context"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/expr"
	"pennant.dev/pennant/renderer/internal/built"
	"pennant.dev/pennant/renderer/internal/kustomize"
	"pennant.dev/pennant/renderer/internal/reads"
	"pennant.dev/pennant/renderer/internal/substitute"
)

// Template is the input of one build.
type Template struct {
	// Path is a folder of the source, with a kustomization or plain manifests.
	Path string
	// Patches are applied in order. Expressions in them are evaluated by Render.
	Patches []Patch
	// DefaultNamespace is given to objects that name none and are known to be namespaced.
	DefaultNamespace string
	// NamespacePerCluster leaves that to Render, with Variables.DefaultNamespace.
	NamespacePerCluster bool
}

// Patch is an inline kustomize patch.
type Patch struct {
	v1alpha1.Patch
	// Origin names the patch in errors.
	Origin string
}

// Variables are what one cluster's expressions read. The maps hold JSON values.
type Variables struct {
	ClusterName   string
	ClusterLabels map[string]string
	ClusterValues map[string]any
	// ClusterProperties is nil if they are unknown. Reading them is then an error.
	ClusterProperties map[string]any
	Values            map[string]any
	// DefaultNamespace is the template's on this cluster.
	DefaultNamespace string
}

// Build is a built template. It is safe for concurrent use.
type Build struct {
	shared *ObjectSet
	set    *substitute.Set
	size   int
}

// Shared returns the objects that are the same on every cluster.
func (b *Build) Shared() *ObjectSet { return b.shared }

// Positions returns the index in build order of each object that Render returns.
// Callers must not change it.
func (b *Build) Positions() []int { return b.set.Positions }

// Render returns the objects that expressions make for one cluster.
func (b *Build) Render(variables Variables) ([]Object, error) {
	if len(b.set.Positions) == 0 {
		return nil, nil
	}
	if variables.Values == nil {
		variables.Values = map[string]any{}
	}
	scope := expr.NewScope(expr.Cluster{
		Name: variables.ClusterName, Labels: variables.ClusterLabels, Values: variables.ClusterValues, Properties: variables.ClusterProperties,
	}, variables.Values)
	own, err := b.set.Render(scope, variables.DefaultNamespace)
	if err != nil {
		return nil, err
	}
	return export(own), nil
}

func (r *Renderer) build(ctx context.Context, source *reads.Recorder, template Template) (*Build, error) {
	contents, err := r.plain.Read(source, template.Path)
	if err != nil {
		return nil, err
	}
	objects := contents.Objects
	if len(contents.Kustomizations) > 0 || (len(objects) > 0 && len(template.Patches) > 0) {
		request := kustomize.Request{Folder: template.Path, Kustomizations: contents.Kustomizations, Objects: objects}
		for _, patch := range template.Patches {
			request.Patches = append(request.Patches, kustomize.Patch{Origin: patch.Origin, Text: patch.Patch.Patch, Target: selector(patch.Target)})
		}
		if objects, err = r.workers.Build(ctx, request, source); err != nil {
			return nil, err
		}
	}
	size, err := built.Size(objects)
	if err != nil {
		return nil, err
	}
	set, err := substitute.Compile(objects, substitute.Namespace{Name: template.DefaultNamespace, PerCluster: template.NamespacePerCluster})
	if err != nil {
		return nil, err
	}
	return &Build{shared: newObjectSet(export(set.Shared)), set: set, size: 2*size + 512*len(objects)}, nil
}

func selector(target *v1alpha1.PatchTarget) *types.Selector {
	if target == nil {
		return nil
	}
	return &types.Selector{
		ResId:         resid.ResId{Gvk: resid.Gvk{Group: target.Group, Version: target.Version, Kind: target.Kind}, Namespace: target.Namespace, Name: target.Name},
		LabelSelector: target.LabelSelector, AnnotationSelector: target.AnnotationSelector,
	}
}

func export(objects []substitute.Object) []Object {
	exported := make([]Object, len(objects))
	for i, object := range objects {
		exported[i] = Object{
			APIVersion: object.APIVersion, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name, JSON: object.JSON,
			// By kind alone: one with a mistyped apiVersion is no less secret.
			Sensitive: object.Kind == "Secret",
		}
	}
	return exported
}
