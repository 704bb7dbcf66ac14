package placement

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/hub/index"
)

// marks are the names of clusters that events have been about. It is safe for concurrent use.
type marks struct {
	mu    sync.Mutex
	names sets.Set[string]
}

func (m *marks) add(names ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.names == nil {
		m.names = sets.New[string]()
	}
	m.names.Insert(names...)
}

func (m *marks) take() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	names := m.names.UnsortedList()
	m.names = nil
	return names
}

// maxRosterLog is how many changes a roster remembers. A Placement that is further behind reads every cluster again.
const maxRosterLog = 1 << 14

// roster is all the SpokeClusters and their identities at one time. It is never changed, and all Placements share it.
type roster struct {
	clusters   commits.Clusters
	identities map[string]*v1alpha1.SpokeIdentity
	// log names the clusters of the latest changes. There were start changes before those.
	log   []string
	start int
}

// changedSince returns the clusters in which an earlier roster may differ.
func (r roster) changedSince(earlier roster) []string {
	if seen := earlier.start + len(earlier.log) - r.start; seen >= 0 && earlier.clusters != nil {
		return r.log[seen:]
	}
	names := slices.Collect(maps.Keys(r.clusters))
	for _, more := range []iter.Seq[string]{maps.Keys(r.identities), maps.Keys(earlier.clusters), maps.Keys(earlier.identities)} {
		names = slices.AppendSeq(names, more)
	}
	return names
}

// rosterKeeper makes the next roster from the last, by reading only the clusters that are marked.
type rosterKeeper struct {
	marked marks

	mu       sync.Mutex
	latest   roster
	suspects commits.Suspects
}

// read returns the latest roster, and those of its clusters that may not match the pins.
func (k *rosterKeeper) read(ctx context.Context, reader client.Reader, pins commits.Alignment) (_ roster, suspects []string, _ error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.latest.clusters == nil {
		if err := k.list(ctx, reader); err != nil {
			return roster{}, nil, err
		}
	}
	changed, err := k.refresh(ctx, reader, k.marked.take())
	if err != nil {
		return roster{}, nil, err
	}
	suspects, newPins := k.suspects.Update(pins, k.latest.clusters, changed)
	if newPins {
		if changed, err = k.catchUp(ctx, reader); err != nil {
			k.suspects = commits.Suspects{} // The pins are new to the next read too.
			return roster{}, nil, err
		}
		suspects, _ = k.suspects.Update(pins, k.latest.clusters, changed)
	}
	return k.latest, suspects, nil
}

// catchUp reads the clusters that a Fleet has just written, whose events may be late. The suspects would not do: a
// stamp does not cover the annotations, and a commit may suspend a cluster with one.
func (k *rosterKeeper) catchUp(ctx context.Context, reader client.Reader) (changed []string, _ error) {
	var list v1alpha1.SpokeClusterList
	if err := reader.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var names []string
	for i := range list.Items {
		if cluster := &list.Items[i]; !sameVersion(k.latest.clusters[cluster.Name], cluster) {
			names = append(names, cluster.Name)
		}
	}
	return k.refresh(ctx, reader, names)
}

func (k *rosterKeeper) list(ctx context.Context, reader client.Reader) error {
	var (
		clusters   v1alpha1.SpokeClusterList
		identities v1alpha1.SpokeIdentityList
	)
	if err := errors.Join(reader.List(ctx, &clusters, client.UnsafeDisableDeepCopy), reader.List(ctx, &identities, client.UnsafeDisableDeepCopy)); err != nil {
		return err
	}
	k.latest = roster{clusters: byName(clusters.Items), identities: byName(identities.Items)}
	return nil
}

// refresh reads some clusters again, and returns those that have changed. After an error they stay marked.
func (k *rosterKeeper) refresh(ctx context.Context, reader client.Reader, names []string) (changed []string, _ error) {
	next := k.latest
	var err error
	if next.clusters, changed, err = reread(ctx, reader, next.clusters, names); err == nil {
		var rekeyed []string
		next.identities, rekeyed, err = reread(ctx, reader, next.identities, names)
		changed = append(changed, rekeyed...)
	}
	if err != nil {
		k.marked.add(names...)
		return nil, err
	}
	if len(next.log) > maxRosterLog {
		next.start, next.log = next.start+len(next.log), nil
	}
	next.log = append(next.log, changed...)
	k.latest = next
	return changed, nil
}

// reread returns known if the cache has the same versions of the named objects, and otherwise an updated copy.
func reread[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, known map[string]*T, names []string) (_ map[string]*T, changed []string, _ error) {
	for _, name := range names {
		now, err := index.Find[T, P](ctx, reader, client.ObjectKey{Name: name})
		if err != nil {
			return nil, nil, err
		}
		if sameVersion(P(known[name]), now) {
			continue
		}
		if changed = append(changed, name); len(changed) == 1 {
			known = maps.Clone(known)
		}
		if known[name] = now; now == nil {
			delete(known, name)
		}
	}
	return known, changed, nil
}

func sameVersion[T any, P interface {
	*T
	client.Object
}](a, b P) bool {
	return a == b || a != nil && b != nil && a.GetResourceVersion() == b.GetResourceVersion()
}

// byName copies each item, so that one which stays for long does not keep the whole list in memory.
func byName[T any, P interface {
	*T
	client.Object
}](items []T) map[string]*T {
	named := make(map[string]*T, len(items))
	for _, item := range items {
		named[P(&item).GetName()] = &item
	}
	return named
}
