package placement

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"pennant.dev/pennant/internal/delivery/history"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/delivery/prune"
	"pennant.dev/pennant/internal/hub/index"
)

// pruneLimit needs to know what each cluster runs. The hub keeps that content in memory, from the plan that it was signed
// from. After a restart, a Release says whether the plan has the same objects. If it has others, the hub renders the
// Release again, as for a rollback, and uses the result only if it has the same ID.

// runningCache is what a Placement with a pruneLimit keeps from pass to pass.
type runningCache struct {
	// contents are, by cluster, those that are no longer the plan's, but that its Bundle has or its agent may run.
	contents map[string][]*pass.Rendered
	// names has what the Releases have as history.Cluster.Names, for the contents that are not in memory.
	names map[contentOn]string
	// unknown has the contents that could not be rendered again, until expires.
	unknown map[contentOn]error
	expires time.Time
	counter prune.Counter
}

type contentOn struct{ cluster, id string }

// runningContent implements pass.Running for one pass.
type runningContent struct {
	*earlierReleases
	// history and resume ask the API server at most once, even if that fails.
	history func() (history.History, error)
	resume  func() error
	// rendered has the Releases that this pass has rendered, by number.
	rendered map[int64]*earlierRelease
}

// trackRunning sets Inputs.Running if the Placement has a pruneLimit. last is the plan from before this pass.
func (e *earlierReleases) trackRunning(last pass.Plan) {
	cache := &e.cached.running
	if !e.in.PruneLimits().Set() {
		*cache = runningCache{}
		return
	}
	running := &runningContent{e, sync.OnceValues(e.readHistory), sync.OnceValue(e.resumeRecorder), map[int64]*earlierRelease{}}
	e.in.Running = running
	cache.counter.Sweep()
	if !e.in.Now.Before(cache.expires) {
		cache.unknown, cache.expires = nil, time.Time{}
	}
	if cache.contents == nil {
		cache.contents, cache.names = map[string][]*pass.Rendered{}, map[contentOn]string{}
	}
	planned := e.cached.plan.plan.Clusters
	for _, cluster := range last.Differences(e.cached.plan.plan) {
		if rendered, now := last.Clusters[cluster], planned[cluster]; rendered != nil && rendered.ContentID != "" && (now == nil || now.ContentID != rendered.ContentID) {
			running.remember(cluster, rendered)
		}
	}
	for cluster, contents := range cache.contents {
		cache.contents[cluster] = slices.DeleteFunc(contents, func(r *pass.Rendered) bool { return !running.mayRun(cluster, history.ShortID(r.ContentID)) })
	}
	maps.DeleteFunc(cache.contents, func(_ string, contents []*pass.Rendered) bool { return len(contents) == 0 })
	maps.DeleteFunc(cache.names, func(key contentOn, _ string) bool { return !running.mayRun(key.cluster, key.id) })
}

func (r *runningContent) mayRun(cluster, id string) bool {
	if b := r.in.Bundles[cluster]; b != nil && history.ShortID(b.Statement.ContentID) == id {
		return true
	}
	accepted, _ := r.Accepted(cluster)
	return accepted == id && r.in.Clusters[cluster] != nil
}

func (r *runningContent) find(cluster, id string) *pass.Rendered {
	for _, rendered := range r.cached.running.contents[cluster] {
		if history.ShortID(rendered.ContentID) == id {
			return rendered
		}
	}
	return nil
}

func (r *runningContent) remember(cluster string, rendered *pass.Rendered) {
	if contents := r.cached.running.contents; r.find(cluster, history.ShortID(rendered.ContentID)) == nil {
		contents[cluster] = append(contents[cluster], rendered)
	}
}

func (r *runningContent) Counter() *prune.Counter { return &r.cached.running.counter }

func (e *earlierReleases) resumeRecorder() error {
	if e.cached.recorder != nil {
		return nil
	}
	stored, err := index.ReleasesOfPlacement(e.ctx, e.client, e.in.Key)
	if err == nil {
		e.cached.recorder, err = e.resumeHistory(e.ctx, stored)
	}
	return err
}

func (r *runningContent) Accepted(cluster string) (string, error) {
	if err := r.resume(); err != nil {
		return "", err // Recording the pass fails too, which retries it.
	}
	newest, _ := r.cached.recorder.Newest()
	runs := newest.Table[cluster].Runs
	if len(runs) == 0 || runs[len(runs)-1].Ended() {
		return "", nil
	}
	return runs[len(runs)-1].Content, nil
}

func (r *runningContent) Content(cluster, id string) (*pass.Rendered, error) {
	cache, key := &r.cached.running, contentOn{cluster, id}
	if rendered := r.find(cluster, id); rendered != nil {
		return rendered, nil
	}
	if _, read := cache.names[key]; !read && cache.unknown[key] == nil {
		if entry, err := r.releaseWith(cluster, id); err == nil {
			cache.names[key] = entry.Table[cluster].Names
		}
	}
	// The old copy of a move has no plan.
	if planned := r.in.Planned(cluster); planned != nil && cache.names[key] == cache.counter.NamesID(&planned.Content) {
		return planned, nil
	}
	if err := cache.unknown[key]; err != nil {
		return nil, err
	}
	rendered, err := r.renderAgain(cluster, id)
	if err == nil {
		r.remember(cluster, rendered)
		return rendered, nil
	}
	if cache.unknown == nil {
		cache.unknown, cache.expires = map[contentOn]error{}, r.clock.Now().Add(renderAgainAfter)
	}
	cache.unknown[key] = err
	return nil, err
}

// releaseWith returns the newest Release that has the content.
func (r *runningContent) releaseWith(cluster, id string) (history.Entry, error) {
	all, err := r.history()
	if err != nil {
		return history.Entry{}, err
	}
	for _, entry := range slices.Backward(all) {
		if entry.Table[cluster].Content == id {
			return entry, nil
		}
	}
	return history.Entry{}, errors.New("no Release that is kept has that content")
}

func (r *runningContent) renderAgain(cluster, id string) (*pass.Rendered, error) {
	entry, err := r.releaseWith(cluster, id)
	if err != nil {
		return nil, err
	}
	release := r.rendered[entry.Spec.Number]
	if release == nil {
		release = &earlierRelease{entry: entry, rendered: map[string]*pass.Rendered{}}
		release.renderErr, r.rendered[entry.Spec.Number] = r.render(release), release
	}
	switch rendered := release.rendered[cluster]; {
	case rendered != nil:
		return rendered, nil
	case errors.Is(release.renderErr, errRendersOtherwise):
		return nil, fmt.Errorf("its Release %d no longer renders as it did, as the cluster, a chart, or a Secret or ConfigMap of its values has changed", entry.Spec.Number)
	}
	return nil, fmt.Errorf("its Release %d cannot be rendered: %w", entry.Spec.Number, release.renderErr)
}
