package plan

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/expr"
	"pennant.dev/pennant/renderer"
)

// run is one call of Plan. It asks for each distinct build once.
type run struct {
	renderer *renderer.Renderer
	source   fs.FS
	spec     *spec
	builds   map[string]buildResult
}

type buildResult struct {
	build *renderer.Build
	err   error
}

func (r *run) content(ctx context.Context, spoke *v1alpha1.SpokeCluster) (Content, error) {
	if ctx.Err() != nil {
		return Content{}, fmt.Errorf("%w: %w", ErrTransient, context.Cause(ctx))
	}
	cluster, err := expr.ClusterOf(spoke)
	if err != nil {
		return Content{}, err
	}
	var layers []*layer
	var valueLayers []expr.Values
	for _, layer := range r.spec.layers {
		if layer.selector.Matches(labels.Set(spoke.Labels)) {
			layers, valueLayers = append(layers, layer), append(valueLayers, layer.values)
		}
	}
	values, err := expr.Merge(expr.NewScope(cluster, nil), valueLayers)
	if err != nil {
		return Content{}, err
	}
	scope := expr.NewScope(cluster, values)
	template, err := r.spec.template(scope, layers)
	if err != nil {
		return Content{}, err
	}
	namespace, err := r.spec.namespace(scope)
	if err != nil {
		return Content{}, err
	}
	build, err := r.build(ctx, template)
	if err != nil {
		return Content{}, err
	}
	own, err := build.Render(renderer.Variables{
		ClusterName: cluster.Name, ClusterLabels: cluster.Labels, ClusterValues: cluster.Values, ClusterProperties: cluster.Properties,
		Values: values, DefaultNamespace: namespace,
	})
	if err != nil {
		return Content{}, err
	}
	if len(own) == 0 && len(build.Shared().Objects) == 0 && !r.spec.allowEmpty {
		return Content{}, r.spec.path.fault(fmt.Errorf("%w from %q, so the cluster keeps what it runs: set emptyPolicy: Prune to remove it", ErrEmpty, template.Path))
	}
	return Content{Shared: build.Shared(), Own: own, DefaultNamespace: namespace, Policy: r.spec.policy, positions: build.Positions()}, nil
}

func (r *run) build(ctx context.Context, template renderer.Template) (*renderer.Build, error) {
	// Within one Placement, a patch's origin stands for its text.
	key := strconv.AppendQuote(nil, template.Path)
	for _, patch := range template.Patches {
		key = append(key, patch.Origin...)
		for _, text := range targetFields(patch.Target) {
			key = strconv.AppendQuote(key, *text)
		}
	}
	result, found := r.builds[string(key)]
	if !found {
		result.build, result.err = r.renderer.Build(ctx, r.source, template)
		if errors.Is(result.err, fs.ErrNotExist) {
			result.err = r.spec.path.fault(result.err)
		}
		r.builds[string(key)] = result
	}
	return result.build, result.err
}
