package replicatedresource

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
)

// sweepInterval is how often a namespace that should hold no copy is looked at,
// if it takes a request of its own.
const sweepInterval = 10 * time.Minute

type surveyKey struct {
	kind    schema.GroupVersionKind
	account string
	// retired surveys start afresh once no more copies are made, so they miss none.
	retired bool
}

// survey knows where a parent's copies of one kind are. It takes one watch if
// the account may watch every namespace, and one for each namespace otherwise.
type survey struct {
	everywhere *watcher
	posts      map[string]*post // by cluster
	// access is renewed whenever a watch has to be started.
	access *access
}

// post is the watch of one namespace.
type post struct {
	watcher *watcher
	starts  backoff
	// swept is when the namespace was last found to be of no concern.
	swept time.Time
}

// sighting is what a survey found. A cluster with no copy and no problem is absent.
type sighting struct {
	*access
	copies map[string][]*seen
	// unseen are the clusters that may hold copies, but could not be looked at.
	unseen map[string]*problem
}

// look finds the copies. expected tells the clusters that should or may have one:
// in other namespaces, the account need have no rights.
func (p *pass) look(ctx context.Context, key surveyKey, expected func(cluster string) bool) (*sighting, error) {
	s := p.surveys[key]
	if s == nil {
		s = &survey{posts: map[string]*post{}}
		p.surveys[key] = s
	}
	if _, following := s.everywhere.view(); !following {
		if due := p.duePosts(s, expected); len(due) > 0 || s.access == nil || s.everywhere != nil {
			if err := p.startWatches(ctx, s, key.kind, due, expected); err != nil {
				s.close()
				delete(p.surveys, key)
				return nil, err
			}
		}
	}
	found := &sighting{access: s.access, copies: map[string][]*seen{}, unseen: map[string]*problem{}}
	found.add(s.everywhere)
	for cluster, post := range s.posts {
		if found.add(post.watcher); post.starts.cause != nil {
			found.unseen[cluster] = post.starts.cause
			p.again(post.starts.until)
		}
	}
	return found, nil
}

func (s *sighting) add(w *watcher) {
	copies, _ := w.view() // one that has just broken brings another pass
	for _, object := range copies {
		if cluster, isClusters := clusterOf(object.GetNamespace()); isClusters {
			s.copies[cluster] = append(s.copies[cluster], object)
		}
	}
}

// duePosts returns the clusters whose namespaces need a watch now.
func (p *pass) duePosts(s *survey, expected func(string) bool) (due []string) {
	for cluster, post := range s.posts {
		if p.namespaces[cluster] == nil {
			post.close()
			delete(s.posts, cluster)
		}
	}
	for cluster := range p.namespaces {
		if s.posts[cluster] == nil {
			s.posts[cluster] = &post{}
		}
		post := s.posts[cluster]
		if _, following := post.watcher.view(); following || post.starts.waiting(p.now) != nil {
			continue
		}
		if post.close(); expected(cluster) || p.now.Sub(post.swept) >= sweepInterval {
			due = append(due, cluster)
		}
	}
	return due
}

func (p *pass) startWatches(ctx context.Context, s *survey, kind schema.GroupVersionKind, due []string, expected func(string) bool) (err error) {
	if s.access, err = p.accessTo(ctx, kind); err != nil {
		return err
	}
	queue, request := p.queue, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(p.parent)}
	changed := func() { queue.Add(request) }
	everywhere, refusal := startWatcher(p.lifetime, s.access, "", changed)
	if refusal == nil {
		s.close()
		s.everywhere = everywhere
		return nil
	}
	if refusal.Reason != reasonForbidden {
		return refusal.poll()
	}
	if s.everywhere != nil {
		s.everywhere.stop()
		s.everywhere = nil
	}
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, cluster := range due {
		post, needed := s.posts[cluster], expected(cluster)
		group.Go(func() error {
			var failure *problem
			post.watcher, failure = startWatcher(p.lifetime, s.access, v1alpha1.ClusterNamespace(cluster), changed)
			post.swept = time.Time{}
			if copies, _ := post.watcher.view(); !needed && len(copies) == 0 && (failure == nil || failure.Reason == reasonForbidden) {
				post.close()
				post.swept, failure = p.now, nil
			}
			_ = post.starts.note(time.Now(), failure)
			return nil
		})
	}
	return group.Wait()
}

func (p *post) close() {
	if p.watcher != nil {
		p.watcher.stop()
		p.watcher = nil
	}
}

func (s *survey) close() {
	if s.everywhere != nil {
		s.everywhere.stop()
		s.everywhere = nil
	}
	for _, post := range s.posts {
		post.close()
	}
	clear(s.posts)
}
