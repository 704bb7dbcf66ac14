package placement

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/fleetrepo"
	"pennant.dev/pennant/internal/delivery/history"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/hub/snapshots"
	"pennant.dev/pennant/sources"
)

// The store keeps no content for history's sake, and the default store goes with the hub's pod. So a rollback to a
// Release renders it again, from its commit and its spec. The result is signed only if it has the content ID that the
// Release recorded. That ID is keyed, so editing a Release cannot bring in content that the hub never planned.

// renderAgainAfter is how long a failure to render a Release stands.
const renderAgainAfter = time.Minute

var errRendersOtherwise = errors.New("it no longer renders as it did, as a label, value or property of the cluster, a chart, or a Secret or ConfigMap that it takes values from has changed: undo that change, or revert the commit instead")

// earlierRelease is a Release that a rollback returns to.
type earlierRelease struct {
	// err is why it cannot be used at all.
	err   error
	entry history.Entry
	// ran has the clusters that have run their content of it.
	ran map[string]bool

	// rendered is nil until it is needed, and has only content that matches the entry.
	rendered  map[string]*pass.Rendered
	renderErr error
	// expires is set after any failure.
	expires time.Time
}

// earlierReleases implements pass.Releases for one pass.
type earlierReleases struct {
	*reconciler
	ctx    context.Context //nolint:containedctx // The pass, which is pure, has none to pass.
	in     *pass.Inputs
	cached *passCache
	// used are those that this pass has asked about. The next keeps no others.
	used map[int64]*earlierRelease
}

func (e *earlierReleases) release(number int64) *earlierRelease {
	if e.used[number] == nil {
		release := e.cached.earlier[number]
		if release == nil || !release.expires.IsZero() && !e.in.Now.Before(release.expires) {
			release = e.read(number)
		}
		e.used[number] = release
	}
	return e.used[number]
}

// expiry returns when a failure is to be tried again, or zero.
func (e *earlierReleases) expiry() (at time.Time) {
	for _, release := range e.used {
		if at.IsZero() || !release.expires.IsZero() && release.expires.Before(at) {
			at = release.expires
		}
	}
	return at
}

// readHistory asks the API server, as the cache lacks the Releases' tables.
func (e *earlierReleases) readHistory() (history.History, error) {
	var list v1alpha1.ReleaseList
	if err := e.apiReader.List(e.ctx, &list, client.InNamespace(e.in.Key.Namespace), client.MatchingLabels{v1alpha1.LabelPlacement: e.in.Key.Name}); err != nil {
		return nil, err
	}
	return history.Read(list.Items)
}

func (e *earlierReleases) read(number int64) *earlierRelease {
	failed := func(err error) *earlierRelease { return &earlierRelease{err: err, expires: e.in.Now.Add(replanAfter)} }
	all, err := e.readHistory()
	if err != nil {
		return failed(err)
	}
	entry := all.Find(number)
	if entry == nil {
		return failed(errors.New("there is no such Release"))
	}
	release := &earlierRelease{entry: *entry, ran: map[string]bool{}}
	for name, cluster := range entry.Table {
		release.ran[name] = all.Ran(name, cluster.Content)
	}
	return release
}

func (e *earlierReleases) Content(number int64, cluster string) (id string, ran, complete bool, _ error) {
	release := e.release(number)
	if release.err != nil {
		return "", false, false, release.err
	}
	if id = release.entry.Table[cluster].Content; id == "" {
		return "", false, false, errors.New("that Release has no content for it")
	}
	return id, release.ran[cluster], release.entry.Status.Phase == v1alpha1.ReleaseComplete, nil
}

func (e *earlierReleases) Render(number int64, cluster string) (_ *pass.Rendered, revision string, _ error) {
	release := e.release(number)
	if release.rendered == nil {
		release.rendered = map[string]*pass.Rendered{}
		release.renderErr = e.render(release)
	}
	if rendered := release.rendered[cluster]; rendered != nil {
		return rendered, release.entry.Spec.Revision, nil
	}
	if release.expires.IsZero() {
		release.expires = e.clock.Now().Add(renderAgainAfter)
	}
	return nil, "", release.renderErr
}

// render renders a Release for the clusters as they are and, where that gives other content, as its commit had them.
// The error is for the clusters that it could not render.
func (e *earlierReleases) render(release *earlierRelease) error {
	spec, placement := release.entry.Spec, e.in.Placement.DeepCopy()
	if spec.PlacementSpec == nil || spec.SourceRef == nil {
		return errors.New("the Placement was too large for the Release to keep: revert the commit instead")
	}
	placement.Spec = v1alpha1.PlacementSpec{}
	if err := json.Unmarshal(spec.PlacementSpec, &placement.Spec); err != nil {
		return fmt.Errorf("spec.placementSpec: %w", err)
	}
	placement.Spec.Clusters, placement.Spec.Scheduling = v1alpha1.ClusterSelection{All: true}, nil
	snapshot, err := e.Snapshots.At(e.ctx, snapshots.KeyOf(placement.Namespace, *spec.SourceRef), spec.Revision)
	if err != nil {
		return err
	}
	failure := errRendersOtherwise
	renderFor := func(clusters []*v1alpha1.SpokeCluster) {
		input := e.in.PlanInput()
		input.Placement, input.Source, input.Seed, input.Secrets = placement, snapshot, e.ContentKey, e.secretsOf(placement.Namespace)
		input.Data = e.dataOf(placement.Namespace)
		input.Clusters = slices.DeleteFunc(clusters, func(c *v1alpha1.SpokeCluster) bool {
			return release.rendered[c.Name] != nil || release.entry.Table[c.Name].Content == ""
		})
		result, err := e.Planner.Plan(e.ctx, input)
		if err != nil {
			failure = err
		}
		for name, rendered := range pass.NewPlan(result, pass.Plan{}, e.ContentKey).Clusters {
			if rendered.Problem != nil {
				failure = errors.New(rendered.Problem.Message)
			} else if history.ShortID(rendered.ContentID) == release.entry.Table[name].Content {
				release.rendered[name] = rendered
			}
		}
	}
	renderFor(slices.Collect(maps.Values(e.in.Clusters)))
	renderFor(e.clustersIn(snapshot, *spec.SourceRef))
	return failure
}

// clustersIn returns the clusters that the Fleets of a source have in one of its commits, with the labels and values there.
func (e *earlierReleases) clustersIn(snapshot *sources.Snapshot, source v1alpha1.SourceReference) (clusters []*v1alpha1.SpokeCluster) {
	for _, fleet := range e.in.Fleets {
		if fleet.Namespace != e.in.Key.Namespace || fleet.Spec.SourceRef != source {
			continue
		}
		contents, err := fleetrepo.Load(snapshot, fleet.Spec.Path, fleet.Namespace)
		if err != nil {
			continue // The Fleet may have been added since.
		}
		for _, written := range contents.Clusters {
			live := e.in.Clusters[written.Name]
			if live == nil {
				continue
			}
			if owner, _ := commits.OwnerOf(live); owner.UID != fleet.UID {
				continue
			}
			then := live.DeepCopy()
			maps.DeleteFunc(then.Labels, func(key, _ string) bool { return !strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") })
			maps.Copy(then.Labels, written.Labels)
			then.Spec.Values = written.Spec.Values
			clusters = append(clusters, then)
		}
	}
	return clusters
}
