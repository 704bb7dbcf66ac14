package replicatedresource

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"pennant.dev/pennant/api/v1alpha1"
)

// outcome is what a pass made of one cluster.
type outcome struct {
	cluster         string
	selected, ready bool
	problem         *problem
}

// scene is all that is known about the copies before any is written.
type scene struct {
	claims
	current *sighting
	// earlier are the copies of kinds that the template had before.
	earlier []*sighting
}

// replicate brings every cluster's copy in line. It fails only with what stops
// all clusters, or belongs to none.
func (p *pass) replicate(ctx context.Context) (err error) {
	if p.template == nil {
		if p.template, err = compile(p.parent); err != nil {
			return err
		}
	}
	var s scene
	if s.claims, err = p.claims(); err != nil {
		return err
	}
	if err := p.checkAccount(ctx); err != nil {
		return err
	}
	key := surveyKey{kind: p.template.kind, account: p.parent.Spec.ServiceAccountName}
	p.closeSurveys(func(other surveyKey) bool {
		return other != key && (!other.retired || other.account != key.account || !slices.Contains(p.earlierKinds(), other.kind))
	})
	var earlierErr error
	s.earlier, earlierErr = p.lookAtEarlierKinds(ctx, s.claims)
	for _, found := range s.earlier {
		p.notePlaced(found)
	}
	if s.current, err = p.look(ctx, key, p.expects(s.claims)); err != nil {
		return err
	}
	p.notePlaced(s.current)
	if err := p.recordKind(ctx, s); err != nil {
		return err
	}
	p.tendAll(ctx, s)
	if s.gap != nil {
		return s.gap
	}
	return earlierErr
}

func (p *pass) expects(c claims) func(string) bool {
	return func(cluster string) bool {
		return c.of[cluster] == selected || (p.records[cluster] != nil && p.records[cluster].placed)
	}
}

func (p *pass) notePlaced(found *sighting) {
	for cluster := range found.copies {
		p.recordOf(cluster).placed = true
	}
}

// tendAll works on the clusters side by side. One's failure stops no other.
func (p *pass) tendAll(ctx context.Context, s scene) {
	maps.DeleteFunc(p.records, func(cluster string, _ *record) bool {
		return p.clusters[cluster] == nil && p.namespaces[cluster] == nil
	})
	p.outcomes = make([]*outcome, 0, len(p.clusters))
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, name := range slices.Sorted(maps.Keys(p.clusters)) {
		r, o := p.recordOf(name), &outcome{cluster: name}
		p.outcomes = append(p.outcomes, o)
		group.Go(func() error {
			p.tend(ctx, s, r, o)
			return nil
		})
	}
	_ = group.Wait()
	for _, r := range p.records {
		p.again(r.writes.until)
		p.again(r.removals.until)
	}
}

func (p *pass) tend(ctx context.Context, s scene, r *record, o *outcome) {
	sightings := append([]*sighting{s.current}, s.earlier...)
	switch claim := s.of[o.cluster]; {
	case claim == selected, claim == retained && r.placed:
		o.selected = true
		if o.problem = p.place(ctx, s.current, p.clusters[o.cluster], r); o.problem == nil {
			// An earlier name or kind goes only once its successor is there.
			r.placed = true
			o.problem = p.removeAll(ctx, sightings, o.cluster, r, r.wanted.GetName())
			o.ready = o.problem == nil
		}
	case claim == dropped:
		o.problem = p.removeAll(ctx, sightings, o.cluster, r, "")
		*r = record{placed: o.problem != nil, removals: r.removals}
	default:
		o.problem = s.failures[o.cluster]
	}
}

// place sees to it that the cluster has its copy.
func (p *pass) place(ctx context.Context, found *sighting, cluster *v1alpha1.SpokeCluster, r *record) *problem {
	if r.rendered != cluster.ResourceVersion {
		want, failure := p.template.render(cluster)
		if want == nil || r.wanted == nil || want.digest != r.wanted.digest {
			*r = record{placed: r.placed, wanted: want, renderFailed: failure}
		}
		r.rendered = cluster.ResourceVersion
	}
	switch namespace := p.namespaces[cluster.Name]; {
	case r.renderFailed != nil:
		return r.renderFailed
	case namespace == nil || namespace.DeletionTimestamp != nil:
		return passing("WaitingForNamespace", "Namespace %s is yet to be made, or is being deleted", r.wanted.GetNamespace())
	case found.unseen[cluster.Name] != nil:
		return found.unseen[cluster.Name]
	}
	for _, live := range found.copies[cluster.Name] {
		if live.GetName() == r.wanted.GetName() && r.recognizes(live) {
			return r.writes.note(p.now, nil)
		}
	}
	if failure := r.writes.waiting(p.now); failure != nil {
		return failure
	}
	failure := found.ensure(ctx, r)
	return r.writes.note(time.Now(), failure)
}

// removeAll deletes a cluster's copies, bar the one named keep in the first sighting.
func (p *pass) removeAll(ctx context.Context, sightings []*sighting, cluster string, r *record, keep string) *problem {
	if failure := r.removals.waiting(p.now); failure != nil {
		return failure
	}
	var failure, unseen *problem
	for i, found := range sightings {
		if found.unseen[cluster] != nil {
			unseen = found.unseen[cluster]
		}
		for _, object := range found.copies[cluster] {
			if object.GetDeletionTimestamp() != nil || (i == 0 && object.GetName() == keep) {
				continue
			}
			if refusal := found.remove(ctx, object); refusal != nil {
				failure = refusal
			}
		}
	}
	if r.removals.note(time.Now(), failure) != nil {
		return failure
	}
	return unseen
}
