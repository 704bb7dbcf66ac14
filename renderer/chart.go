package renderer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/kustomize/api/konfig"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/fair"
	"pennant.dev/pennant/internal/kube/expr"
	"pennant.dev/pennant/internal/kube/manifest"
	"pennant.dev/pennant/renderer/internal/built"
	"pennant.dev/pennant/renderer/internal/chartfiles"
	"pennant.dev/pennant/renderer/internal/helm"
	"pennant.dev/pennant/renderer/internal/reads"
	"pennant.dev/pennant/renderer/internal/variables"
	"pennant.dev/pennant/sources/chart"
)

// Release says how to render a chart. Its namespace is the Template's DefaultNamespace.
type Release struct {
	// Remote is the chart, unless the Template's Path holds it.
	Remote *chart.Request
	Name   string
	// ValuesFiles are paths in the source. They are merged in order, and then Values.
	ValuesFiles []string
	Values      map[string]any
	// SecretValues makes all the objects sensitive, and withholds the errors that could quote Values.
	SecretValues bool

	IgnoreMissingValuesFiles, SkipCRDs bool

	// The remaining fields describe one cluster. The cluster gets a build of its own only if the chart reads them.

	Capabilities Capabilities
	// Seed is the secret from which the chart's random values are derived.
	Seed []byte
	// Now is the time that the chart sees.
	Now time.Time
}

// Capabilities are what a chart can ask about a cluster. What is empty is unknown,
// and a chart that reads it fails with ErrUndetermined.
type Capabilities struct {
	KubeVersion string
	// APIVersions are written as in Helm: "apps/v1" and "apps/v1/Deployment".
	APIVersions []string
}

// HoldsChart reports whether a folder is a chart, whose Template needs a Release.
// A kustomization beside Chart.yaml takes precedence.
func HoldsChart(source fs.FS, folder string) bool {
	has := func(name string) bool {
		_, err := fs.Stat(source, path.Join(".", folder, name))
		return err == nil
	}
	return has("Chart.yaml") && !slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), has)
}

var errNeedsCapabilities = undeterminedError{errors.New("the chart reads .Capabilities, which are unknown until the cluster's agent reports them")}

// undeterminedError matches ErrUndetermined, and has its own message.
type undeterminedError struct{ error }

func (undeterminedError) Is(target error) bool { return target == ErrUndetermined }

// downloadError matches ErrTransient, as the chart may yet be published, and has only the cause as its message.
type downloadError struct{ error }

func (e downloadError) Unwrap() []error { return []error{ErrTransient, e.error} }

// buildRelease builds a chart, first without any fact about the cluster, so that all clusters can share the build. It
// builds again with the cluster's capabilities if the chart reads them, and with the seed if the chart generates
// values.
func (r *Renderer) buildRelease(ctx context.Context, source fs.FS, template Template) (*Build, error) {
	wanted, known := *template.Release, *template.Release
	known.Capabilities, known.Seed, known.Now = Capabilities{}, nil, time.Time{}
	template.Release = &known
	build, err := r.buildCached(ctx, source, template, nil)
	if errors.Is(err, errNeedsCapabilities) {
		known.Capabilities = wanted.Capabilities
		build, err = r.buildCached(ctx, source, template, nil)
	}
	if err != nil {
		return nil, err
	}
	if running, err := version.ParseGeneric(wanted.Capabilities.KubeVersion); err == nil && build.kubeVersions != "" &&
		!chartutil.IsCompatibleRange(build.kubeVersions, running.String()) {
		return nil, fmt.Errorf("the chart needs Kubernetes %.100q, and the cluster runs %s", build.kubeVersions, running)
	}
	if !build.usesSeed || len(wanted.Seed) == 0 {
		return build, nil
	}
	known.Seed, known.Now = wanted.Seed, wanted.Now
	return r.buildCached(ctx, source, template, build)
}

func (r *Renderer) renderChart(ctx context.Context, source *reads.Recorder, template *Template, build *Build) ([]built.Object, error) {
	request, warnings, err := r.helmRequest(ctx, source, *template)
	if errors.Is(err, chart.ErrUnavailable) {
		return nil, downloadError{err}
	} else if err != nil {
		return nil, err
	}
	build.warnings = warnings
	if template.Substitution != nil {
		if err := r.substituteChartInputs(ctx, source, request.ValuesFiles, template, build); err != nil {
			return nil, err
		}
	}
	build.readsSecret = build.readsSecret || template.Release.SecretValues
	result, err := r.workers.Render(ctx, request)
	if err != nil {
		return nil, err
	} else if result.NeedsCapabilities {
		return nil, errNeedsCapabilities
	}
	build.warnings, build.kubeVersions = append(build.warnings, result.Warnings...), result.KubeVersions
	build.usesSeed = len(result.SeededFuncs) > 0
	if build.usesSeed {
		build.warnings = append(build.warnings, fmt.Sprintf("the chart invents values with %s: the hub derives them from its key, "+
			"so they never change, and a preview shows stand-ins", strings.Join(result.SeededFuncs, ", ")))
	}
	for i := range result.Objects {
		if object := &result.Objects[i]; template.Substitution != nil {
			object.JSON = []byte(variables.Hide(string(object.JSON)))
		} else {
			object.JSON = bytes.ReplaceAll(object.JSON, []byte(expr.Marker), []byte(hiddenMarker))
		}
	}
	return result.Objects, nil
}

// hiddenMarker takes the place of ${{ in a chart's output while expressions are
// evaluated, so that only those which patches add are found.
var hiddenMarker = variables.Hide(expr.Marker)

// helmRequest reads the chart and its values files, for a worker to render.
func (r *Renderer) helmRequest(ctx context.Context, source *reads.Recorder, template Template) (_ helm.Request, warnings []string, err error) {
	release := template.Release
	request := helm.Request{
		Release: release.Name, Namespace: cmp.Or(template.DefaultNamespace, "default"), Seed: release.Seed, Now: release.Now,
		KubeVersion: release.Capabilities.KubeVersion, APIVersions: release.Capabilities.APIVersions, SkipCRDs: release.SkipCRDs,
		AsArgoCD: template.Conventions == v1alpha1.ConventionsArgoCD,
	}
	reader := chartfiles.Reader{Source: source, Fetch: func(wanted chart.Request) ([]byte, error) {
		defer fair.Yield(ctx)()
		archive, err := r.fetchChart(ctx, wanted)
		source.Downloaded(archive)
		return archive, err
	}}
	if release.Remote != nil {
		request.Chart.Origin = release.Remote.Name
		request.Chart.Archive, err = reader.Fetch(*release.Remote)
	} else {
		request.Chart, err = reader.Read(template.Path)
	}
	if err != nil {
		return request, nil, err
	}
	for _, name := range release.ValuesFiles {
		if release.IgnoreMissingValuesFiles && reader.Missing(name) {
			continue
		}
		file, err := reader.ValuesFile(name)
		if err != nil {
			return request, nil, err
		}
		request.ValuesFiles = append(request.ValuesFiles, file)
	}
	request.Values, err = manifest.JSON(release.Values)
	return request, reader.Warnings, err
}

// markGenerated marks as sensitive the objects that differ from those built without the seed. They hold generated
// values, such as passwords.
func markGenerated(objects, unseeded []built.Object) {
	known := make(map[built.ID][]byte, len(unseeded))
	for _, object := range unseeded {
		known[object.ID] = object.JSON
	}
	for i := range objects {
		if object := &objects[i]; bytes.Equal(object.JSON, known[object.ID]) {
			object.JSON = known[object.ID] // one copy serves all clusters
		} else {
			object.Sensitive = true
		}
	}
}
