package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/fair"
	"pennant.dev/pennant/internal/kube/decode"
	"pennant.dev/pennant/internal/kube/expr"
	"pennant.dev/pennant/renderer"
)

// origin says which files some content was made from. Clusters with different values can have the same.
type origin struct {
	template string
	files    renderer.FilesVersion
}

func originOf(template renderer.Template, build *renderer.Build) origin {
	return origin{fmt.Sprintf("%q %q %q", nameOf(template), template.ExtraPaths, template.Components), build.Files()}
}

// earlierTargets returns those that may be reused; none if the spec has changed.
func (input Input) earlierTargets() []Target {
	// A chart sees the time at which the Placement was created.
	if was, now := input.Earlier.placement, input.Placement; was == nil || !was.CreationTimestamp.Equal(&now.CreationTimestamp) || !reflect.DeepEqual(was.Spec, now.Spec) {
		return nil
	}
	return input.Earlier.Targets
}

// reuse returns a cluster's earlier content if the spec, its Secrets and ConfigMaps, the cluster and the files are all as they were.
func (r *run) reuse(ctx context.Context, earlier []Target, cluster *v1alpha1.SpokeCluster) (Content, bool) {
	i, found := slices.BinarySearchFunc(earlier, cluster.Name, func(t Target, name string) int { return strings.Compare(t.Cluster.Name, name) })
	if !found || earlier[i].Err != nil || !SameVariables(earlier[i].Cluster, cluster) {
		return Content{}, false
	}
	if now := r.readData(ctx); now.err != nil || !maps.Equal(now.versions, r.input.Earlier.Data) {
		return Content{}, false
	}
	content := earlier[i].Content
	stands, known := r.standing[content.origin]
	if !known && r.slowOrigins < maxTooSlow {
		// Render for one cluster of each origin. That reads the files again, and checks keys, credentials and grants.
		fair.Compute(ctx, func(ctx context.Context) {
			again, err := r.content(ctx, cluster)
			stands = err == nil && again.origin == content.origin
			if errors.Is(err, expr.ErrTooSlow) {
				r.slowOrigins++
			}
		})
		r.standing[content.origin] = stands
	}
	if stands {
		r.addWarnings(content.warnings)
		r.warn(content.build)
	}
	return content, stands
}

// SameVariables reports whether selectors and expressions see the same of two versions of a cluster.
func SameVariables(a, b *v1alpha1.SpokeCluster) bool {
	return a == b || decode.Problem(a) == nil && decode.Problem(b) == nil &&
		maps.Equal(a.Labels, b.Labels) && reflect.DeepEqual(a.Spec.Values, b.Spec.Values) && reflect.DeepEqual(a.Status.Properties, b.Status.Properties)
}
