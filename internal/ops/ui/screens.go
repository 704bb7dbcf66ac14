package ui

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/a-h/templ"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/ops/diff"
	"pennant.dev/pennant/internal/ops/steer"
	"pennant.dev/pennant/internal/ops/ui/live"
	"pennant.dev/pennant/internal/ops/ui/pages"
	"pennant.dev/pennant/internal/ops/ui/screen"
	"pennant.dev/pennant/internal/ops/workloads"
)

const (
	// A diff is rendered again after diffLife, or after failedDiffLife if it had errors.
	diffLife       = 10 * time.Minute
	failedDiffLife = 15 * time.Second
	// treeLife is shorter than heartbeatEvery, so that each heartbeat reads the objects again.
	treeLife    = 2 * time.Second
	treeTimeout = 20 * time.Second
)

func pageOf(section, title string, body templ.Component) page {
	return page{Frame: pages.Frame{Section: section, Title: title}, body: body}
}

func loading(section string) page { return pageOf(section, "Reading the hub", pages.Loading()) }

func missing(kind, name string) page {
	return notFound(fmt.Sprintf("There is no such %s", kind), name+" does not exist, or you may not see it. This page shows it as soon as that changes.")
}

func (s *Server) fleet(v *visit) page {
	// A search needs the clusters' labels.
	if v.view.Loading(live.SummaryKinds...) || v.view.Loading(live.SpokeClusters) && v.at.Get("q") != "" {
		return loading("/")
	}
	fleet := live.Shared(v.view, "/?"+v.at.Query.Encode(), func() *screen.Fleet { return screen.NewFleet(v.view, v.at) })
	return pageOf("/", fleet.Headline.Text, pages.Fleet(v.view, fleet, v.at))
}

func (s *Server) placements(v *visit) page {
	if v.view.Loading(live.FleetKinds...) {
		return loading("/placements")
	}
	return pageOf("/placements", "Placements", pages.Placements(v.view, screen.NewPlacements(v.view, v.at), v.at))
}

// withPlacement calls show with the Placement that the path names, if the user may see it.
func withPlacement(v *visit, show func(*live.Placement) page) page {
	if v.view.Loading(live.FleetKinds...) || v.view.Loading(live.Releases) {
		return loading("/placements")
	}
	p := v.view.Placement(v.PathValue("namespace"), v.PathValue("name"))
	if p == nil {
		return missing("Placement", v.PathValue("namespace")+"/"+v.PathValue("name"))
	}
	return show(p)
}

// diffKey has the user in it, as a diff is made with their rights.
type diffKey struct {
	user      string
	placement types.UID
	// release is the Release that is shown or, with a plan, the newest that the hub has written.
	release int64
	plan    string
}

func diffOf(report *diff.Report, err error) (pages.Diff, time.Duration) {
	switch {
	case err != nil:
		return pages.Diff{Err: err, Incomplete: true}, failedDiffLife
	case len(report.Errors) > 0:
		return pages.Diff{Outline: new(report.Outline()), Incomplete: true}, failedDiffLife
	}
	return pages.Diff{Outline: new(report.Outline())}, diffLife
}

func (s *Server) placement(v *visit) page {
	return withPlacement(v, func(p *live.Placement) page {
		var pending pages.Diff
		var ready <-chan struct{}
		if gate := p.Status.PendingApproval; gate != nil && gate.Gate != v1alpha1.GateFailover {
			key := diffKey{user: v.user.Subject, placement: p.UID, plan: gate.PlanDigest}
			if releases := v.view.Releases(p); len(releases) > 0 {
				key.release = releases[0].Spec.Number
			}
			pending, ready = s.diffs.get(key, func(ctx context.Context, _ pages.Diff) (pages.Diff, time.Duration) {
				made, life := diffOf(s.renderer.Pending(ctx, v.viewer.Hub, p.Placement))
				clusters, err := steer.Affected(ctx, v.viewer.Hub, p.Placement, steer.Request{Type: v1alpha1.ActionApprove, PlanDigest: gate.PlanDigest})
				if made.Affected = len(clusters); err != nil { // The button says only "Approve" until the next try.
					life = failedDiffLife
				}
				return made, life
			})
		}
		result := pageOf("/placements", p.Name, pages.Placement(screen.NewPlacement(v.view, p, v.at), pending, v.at))
		result.ready = ready
		return result
	})
}

func (s *Server) release(v *visit) page {
	return withPlacement(v, func(p *live.Placement) page {
		releases := v.view.Releases(p)
		i := slices.IndexFunc(releases, func(r *v1alpha1.Release) bool { return strconv.FormatInt(r.Spec.Number, 10) == v.PathValue("number") })
		if i < 0 {
			return missing("Release", "Release "+v.PathValue("number")+" of "+p.ID())
		}
		number := releases[i].Spec.Number
		changes, ready := s.diffs.get(diffKey{user: v.user.Subject, placement: p.UID, release: number}, func(ctx context.Context, _ pages.Diff) (pages.Diff, time.Duration) {
			return diffOf(s.renderer.OfRelease(ctx, v.viewer.Hub, p.Placement, number))
		})
		result := pageOf("/placements", fmt.Sprintf("%s, Release %d", p.Name, number), pages.Release(screen.NewPlacement(v.view, p, v.at), releases[i], changes))
		result.ready = ready
		return result
	})
}

type treeKey struct{ user, placement, cluster string }

// tree is a Placement's objects on a cluster, and the connection that read them.
type tree struct {
	pages.Objects
	cluster *workloads.Cluster
	// credentials is the User.Key that cluster has.
	credentials string
}

func (s *Server) cluster(v *visit) page {
	if v.view.Loading(live.FleetKinds...) {
		return loading("/")
	}
	cluster := v.view.Cluster(v.PathValue("name"))
	if cluster == nil {
		return missing("cluster", v.PathValue("name"))
	}
	c := screen.NewCluster(v.view, cluster, v.at)
	var objects tree
	var ready <-chan struct{}
	if c.Open != nil {
		objects, ready = s.trees.get(treeKey{v.user.Subject, c.Open.ID(), c.Name}, func(ctx context.Context, last tree) (tree, time.Duration) {
			ctx, cancel := context.WithTimeout(ctx, treeTimeout)
			defer cancel()
			next := tree{cluster: last.cluster, credentials: v.user.Key}
			if next.cluster == nil || last.credentials != next.credentials {
				next.cluster, next.Err = workloads.Connect(v.user.Config, c.Open.Namespace, c.Name)
			}
			if next.Err == nil {
				next.Tree, next.Err = next.cluster.Tree(ctx, c.Open.Placement)
			}
			next.ReadAt = time.Now()
			return next, treeLife
		})
	}
	objects.Old = time.Since(objects.ReadAt) > 3*heartbeatEvery
	result := pageOf("/", c.Name, pages.Cluster(c, objects.Objects, v.at))
	result.ready = ready
	return result
}

func (s *Server) projections(v *visit) page {
	if v.view.Loading(live.Projections) {
		return loading("/projections")
	}
	return pageOf("/projections", "Projections", pages.Projections(v.view, screen.NewProjections(v.view, v.at), v.at))
}

func (s *Server) projection(v *visit) page {
	if v.view.Loading(live.Projections, live.ProjectedStatuses) {
		return loading("/projections")
	}
	p := v.view.Projection(v.PathValue("namespace"), v.PathValue("name"))
	if p == nil {
		return missing("Projection", v.PathValue("namespace")+"/"+v.PathValue("name"))
	}
	return pageOf("/projections", p.Name, pages.Projection(screen.NewProjection(v.view, p, v.at), v.at))
}
