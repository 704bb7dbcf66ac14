package plan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/fair"
	"pennant.dev/pennant/internal/kube/expr"
	"pennant.dev/pennant/renderer"
)

const (
	maxWarnings = 10
	// maxChartFailures is how many builds of a chart may fail for now, while none
	// succeeds, before the rest are not tried: each may take the whole time limit.
	maxChartFailures = 3
	// maxTooSlow is likewise for how many clusters in a row the expressions may run out of time.
	maxTooSlow = 3
)

// run is one call of Plan. It asks for each distinct build once.
type run struct {
	renderer *renderer.Renderer
	input    Input
	spec     *spec
	builds   map[string]buildResult
	secrets  map[string]secretResult
	charts   map[string]*chartAttempts
	data     *data
	warnings []string
	// withoutSecrets explains the failures that could quote a Secret.
	withoutSecrets *run
	// standing says which origins of the earlier plan are unchanged. slowOrigins counts those whose check ran out of time.
	standing    map[origin]bool
	slowOrigins int
}

func (p *Planner) newRun(input Input, spec *spec) *run {
	return &run{
		renderer: p.renderer, input: input, spec: spec,
		builds: map[string]buildResult{}, secrets: map[string]secretResult{}, charts: map[string]*chartAttempts{},
		standing: map[origin]bool{},
	}
}

type chartAttempts struct {
	succeeded bool
	failures  []error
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
	newScope := func(values map[string]any) *expr.Scope {
		scope := expr.NewScope(cluster, values)
		scope.BeforeEach = func() { fair.GiveWay(ctx) }
		return scope
	}
	ownValues, err := expr.Merge(newScope(nil), valueLayers)
	if err != nil {
		return Content{}, err
	}
	if err := r.readData(ctx).err; err != nil {
		return Content{}, err
	}
	// The spec's own fields show in errors and in statements, so they cannot read what a Secret holds.
	public, err := mergeValues(r.data.values, ownValues, false)
	if err != nil {
		return Content{}, err
	}
	scope := newScope(public)
	template, err := r.spec.template(scope, layers)
	if err != nil {
		return Content{}, err
	}
	namespace, err := r.spec.namespace(scope)
	if err != nil {
		return Content{}, err
	}
	if template.Release, err = r.release(ctx, scope, template.Path); err != nil {
		return Content{}, err
	}
	if template.Substitution, err = r.substitution(newScope(nil)); err != nil {
		return Content{}, err
	}
	final, err := r.templateValues(ctx, template, ownValues)
	if err != nil {
		return Content{}, err
	}
	values, secret := final.Values, final.Secret
	r.addWarnings(final.Warnings)
	if release := template.Release; release != nil {
		template.DefaultNamespace, template.NamespacePerCluster = namespace, false
		release.Values, release.SecretValues, release.Capabilities = values, secret, r.capabilities(spoke)
	}
	build, err := r.build(ctx, template, spoke.Name)
	if err != nil {
		return Content{}, err
	}
	if err := r.checkUnset(build.Unset()); err != nil {
		return Content{}, err
	}
	r.warn(build)
	own, err := build.Render(renderer.Variables{
		ClusterName: cluster.Name, ClusterLabels: cluster.Labels, ClusterValues: cluster.Values, ClusterProperties: cluster.Properties,
		Values: values, SecretValues: secret, DefaultNamespace: namespace,
	})
	if err != nil {
		return Content{}, err
	}
	if len(own) == 0 && len(build.Shared().Objects) == 0 && !r.spec.allowEmpty {
		return Content{}, r.spec.path.fault(fmt.Errorf("%w from %q, so the cluster keeps what it runs: %w", ErrEmpty, nameOf(template), r.emptyAdvice(template)))
	}
	return Content{
		Shared: build.Shared(), Own: own, DefaultNamespace: namespace, Policy: r.spec.policy,
		build: build, positions: build.Positions(), origin: originOf(template, build), warnings: final.Warnings,
	}, nil
}

func (r *run) warn(build *renderer.Build) {
	r.addWarnings(build.Warnings())
	r.warnOfVariables(build)
}

func (r *run) addWarnings(warnings []string) {
	for _, warning := range warnings {
		r.addWarning(warning)
	}
}

func (r *run) build(ctx context.Context, template renderer.Template, cluster string) (_ *renderer.Build, err error) {
	template.Conventions = r.input.Placement.Spec.Template.Conventions
	if template.Decryption, err = r.decryption(ctx); err != nil {
		return nil, err
	}
	if err := cmp.Or(r.spec.extraPaths.check(r.input.Source, template.ExtraPaths), r.spec.components.check(r.input.Source, template.Components)); err != nil {
		return nil, err
	}
	if template.Release != nil {
		return r.buildChart(ctx, template, cluster)
	}
	// Within one Placement, a patch's origin stands for its text.
	key := strconv.AppendQuote(nil, template.Path)
	for _, folder := range slices.Concat(template.ExtraPaths, template.Components) {
		key = strconv.AppendQuote(key, folder)
	}
	for _, patch := range template.Patches {
		key = append(key, patch.Origin...)
		for _, text := range targetFields(patch.Target) {
			key = strconv.AppendQuote(key, *text)
		}
	}
	withoutVariables := string(key)
	if template.Substitution != nil {
		encoded, err := json.Marshal(template.Substitution)
		if err != nil {
			return nil, err
		}
		key = fmt.Appendf(key, "%x", sha256.Sum256(encoded))
	}
	result, found := r.builds[string(key)]
	if !found {
		r.warnOfJsonnet(template.Path)
		result.err = r.attempt(withoutVariables, func() (err error) {
			result.build, err = r.renderer.Build(ctx, r.input.Source, template)
			return err
		})
		if result.err == nil && r.spec.chart.configured {
			result.err = &FieldError{Field: "spec.template.helm", Err: fmt.Errorf("is for charts, and %q is not one: remove it, or name the folder that holds Chart.yaml", template.Path)}
		}
		if errors.Is(result.err, fs.ErrNotExist) {
			result.err = r.spec.path.fault(result.err)
		}
		r.builds[string(key)] = result
	}
	return result.build, result.err
}

// buildChart leaves it to the renderer to share what succeeds, and shares the
// failures that the renderer does not keep.
func (r *run) buildChart(ctx context.Context, template renderer.Template, cluster string) (*renderer.Build, error) {
	attempts := r.attemptsAt(nameOf(template))
	if !attempts.succeeded && len(attempts.failures) >= maxChartFailures {
		return nil, attempts.failures[0]
	}
	key, err := json.Marshal(template)
	if err != nil {
		return nil, err
	}
	if failed, found := r.builds[string(key)]; found {
		return nil, failed.err
	}
	template.Release.Seed = r.seed(cluster)
	build, err := r.renderer.Build(ctx, r.input.Source, template)
	if errors.Is(err, ErrTransient) {
		r.builds[string(key)], attempts.failures = buildResult{err: err}, append(attempts.failures, err)
	}
	attempts.succeeded = attempts.succeeded || err == nil
	return build, err
}

func (r *run) attemptsAt(name string) *chartAttempts {
	if r.charts[name] == nil {
		r.charts[name] = &chartAttempts{}
	}
	return r.charts[name]
}

func nameOf(template renderer.Template) string {
	if template.Release == nil || template.Release.Remote == nil {
		return template.Path
	}
	remote := template.Release.Remote
	return remote.URL + "/" + remote.Name + ":" + remote.Version
}
