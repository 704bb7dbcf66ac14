package mirror

import (
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/assignment"
	"pennant.dev/pennant/internal/hub/gitowned"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/hub/tally"
	"pennant.dev/pennant/internal/kube/condition"
)

// tallyPass works out what this replica's ProjectionTally should hold.
//
// A cluster's owner takes its Entry over with a higher epoch, and another replica drops its own only
// once it sees that. So some tally always has the cluster, and only one counts.
type tallyPass struct {
	*tallyWriter
	projection *v1alpha1.Projection
	kinds      []string
	stored     tally.Set
	name       string
	// reaches is nil if the Projection is invalid.
	reaches func(cluster string) (bool, error)

	entries tally.Entries
	// unstored are the sessions that wait to hear that their kinds are stored.
	unstored []unstoredSession
	// unfinished is true if another pass must follow, with or without an event.
	unfinished bool
}

type unstoredSession struct {
	cluster  string
	session  *ProjectionSession
	counting *counting
}

// clusterVersion changes whenever what summaries read of a cluster may have.
type clusterVersion struct {
	resourceVersion string
	resyncs         int64
}

// run evaluates summaries until limited ends.
func (p *tallyPass) run(ctx, limited context.Context) (err error) {
	if p.reaches, err = assignment.Reaches(ctx, p.cache, p.projection); err != nil && !errors.As(err, new(assignment.InvalidProjection)) {
		return err
	}
	var clusters v1alpha1.SpokeClusterList
	if err := p.cache.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	p.entries = tally.Entries{}
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		entry, in := p.stored.Newest(cluster.Name)
		keep := false
		switch {
		case p.Owns(cluster):
			if in != nil && in.Name != p.name {
				entry.Epoch++
			}
			entry, keep, err = p.ownEntry(ctx, limited, cluster, entry, in != nil)
		case in != nil && in.Name == p.name:
			keep, _, err = p.wanted(cluster.Name)
		default:
			continue
		}
		if err != nil {
			return err
		}
		if keep {
			p.entries[cluster.Name] = entry
		}
	}
	return nil
}

// wanted reports whether a cluster's Entry should stay. An invalid Projection keeps all that it has.
func (p *tallyPass) wanted(cluster string) (wanted, invalid bool, err error) {
	if p.reaches == nil {
		return true, true, nil
	}
	wanted, err = p.reaches(cluster)
	if errors.As(err, new(assignment.InvalidProjection)) {
		return true, true, nil
	}
	return wanted, false, err
}

// ownEntry returns the Entry of one of this replica's clusters. last is the stored one, if found.
func (p *tallyPass) ownEntry(ctx, limited context.Context, cluster *v1alpha1.SpokeCluster, last tally.Entry, found bool) (_ tally.Entry, keep bool, _ error) {
	needed := tally.Needed(p.projection)
	if !needed && !found {
		return last, false, nil
	}
	session, silent := p.Projections.Lookup(cluster.Name)
	var counts *sessionCounts
	if session != nil {
		counts = session.takeCounts(p.projection, cluster.Name)
	} else if silent = silent || !condition.Connected(cluster); !silent {
		return last, found, nil // It has time to reconnect.
	}
	if counts == nil {
		if !found {
			return last, false, nil
		}
		wanted, invalid, err := p.wanted(cluster.Name)
		if silent || invalid {
			last = last.AsUnknown()
		}
		return last, wanted, err
	}
	if !needed {
		if replaced, err := p.replacedByStatuses(ctx, cluster.Name, counts); replaced || err != nil {
			return last, false, err
		}
	}
	if counts.counting == nil {
		return last, found, nil
	}
	if err := p.updateClusterVariable(ctx, cluster, counts.counting); err != nil {
		return last, false, err
	}
	if !counts.allStored {
		p.unstored = append(p.unstored, unstoredSession{cluster.Name, session, counts.counting})
	}
	entry := p.merge(limited, cluster.Name, counts, last)
	return entry, found || counts.allReported || len(entry.Parts) > 0, nil
}

// merge takes a kind from the session once the agent has listed it. Until then the stored Part stays, so
// that neither a restart nor a kind that cannot be watched makes objects vanish.
func (p *tallyPass) merge(limited context.Context, cluster string, counts *sessionCounts, last tally.Entry) tally.Entry {
	entry := tally.Entry{Epoch: last.Epoch, Generation: last.Generation}
	if counts.allReported {
		entry.Generation = p.projection.Generation
	}
	for _, kind := range p.kinds {
		progress, part := counts.kinds[kind], last.Part(kind)
		if progress.reported {
			counted, finished := counts.counter(cluster, kind).Part(limited)
			p.unfinished = p.unfinished || !finished
			if progress.listed || counted.Objects.Total > 0 && (part == nil || counted.Objects.Total > part.Objects.Total) {
				part = &counted
			}
		}
		if part != nil {
			entry.Parts = append(entry.Parts, *part)
			entry.Parts[len(entry.Parts)-1].Unknown = part.Unknown || progress.problem
		}
	}
	return entry
}

func (p *tallyPass) updateClusterVariable(ctx context.Context, cached *v1alpha1.SpokeCluster, c *counting) error {
	version := clusterVersion{cached.ResourceVersion, p.resyncs.Load()}
	if len(c.summaries) == 0 || c.clusterVersion == version {
		return nil
	}
	cluster, err := gitowned.Cluster(ctx, p.cache, cached.Name)
	if err != nil {
		return err
	}
	c.cluster, c.clusterVersion = tally.ClusterVariable(index.Either(cached, cluster)), version
	for _, counter := range c.counters {
		counter.SetCluster(c.cluster)
	}
	return nil
}

// replacedByStatuses reports whether a Projection that has stopped using mirror: Problems can do without a
// cluster's Entry: every object has its ProjectedStatus, and no older Entry would count in its place.
func (p *tallyPass) replacedByStatuses(ctx context.Context, cluster string, counts *sessionCounts) (bool, error) {
	last, _ := p.stored.Newest(cluster)
	unread := slices.ContainsFunc(last.Parts, func(part tally.Part) bool { return part.Objects.Total > 0 && counts.kinds[part.Kind].problem })
	elsewhere := slices.ContainsFunc(p.stored, func(other tally.Stored) bool {
		_, has := other.Entries[cluster]
		return has && other.Name != p.name
	})
	if !counts.allReported || unread || elsewhere {
		return false, nil
	}
	statuses, err := index.StatusesOfCluster(ctx, p.cache, cluster)
	written := 0
	for i := range statuses {
		if !retained(&statuses[i]) && statusKeyOf(&statuses[i]).projection() == client.ObjectKeyFromObject(p.projection) {
			written++
		}
	}
	p.unfinished = p.unfinished || written < counts.objects
	return written >= counts.objects, err
}

// stillCounts reports whether another replica's tally has an Entry that counts.
func (p *tallyPass) stillCounts(other tally.Stored) (bool, error) {
	for cluster := range other.Entries {
		if _, in := p.stored.Newest(cluster); in.Name == other.Name {
			if wanted, _, err := p.wanted(cluster); wanted || err != nil {
				return true, err
			}
		}
	}
	return false, nil
}
