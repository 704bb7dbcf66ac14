package scale

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
)

const (
	// Under steady change, each object changes once in changeEvery.
	changeEvery = 100 * time.Second
	steadyFor   = 10 * time.Second
)

// steady changes objects at an even rate, first alone and then during a delivery.
func (t *trial) steady() {
	lags := t.watchLags()
	r := t.measure(steady, func() {
		ctx, cancel := context.WithTimeout(t.t.Context(), steadyFor)
		defer cancel()
		t.changeSteadily(ctx, lags)
		t.awaitMirrored()
	})
	r.lags = lags.stop()

	ctx, cancel := context.WithTimeout(t.t.Context(), patience)
	defer cancel()
	var traffic sync.WaitGroup
	traffic.Go(func() { t.changeSteadily(ctx, lags) })
	r.delivery = t.timeDelivery()
	cancel()
	traffic.Wait()
	t.awaitMirrored()
	t.record(r)
}

func (t *trial) changeSteadily(ctx context.Context, lags *lags) {
	pace := rate.NewLimiter(rate.Limit(float64(len(t.agents)*standardObjects)/changeEvery.Seconds()), 10)
	for pace.Wait(ctx) == nil {
		now := time.Now()
		cluster, deployment := t.step()
		lags.changed(clusterName(cluster), deploymentName(deployment), now)
	}
}

// lags times each change from its agent to its event on a watch of the hub.
type lags struct {
	events watch.Interface
	ended  chan struct{}

	// The watch writes until, and the changes from.
	from, until map[string]time.Time
}

// watchLags starts from now: the list only gives it a version.
func (t *trial) watchLags() *lags {
	var list v1alpha1.ProjectedStatusList
	check(t.t, t.api.List(t.t.Context(), &list, client.Limit(1)))
	events, err := t.api.Watch(t.t.Context(), &list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})
	check(t.t, err)
	l := &lags{events: events, ended: make(chan struct{}), from: map[string]time.Time{}, until: map[string]time.Time{}}
	go func() {
		defer close(l.ended)
		for event := range events.ResultChan() {
			if mirrored, ok := event.Object.(*v1alpha1.ProjectedStatus); ok {
				l.until[fmt.Sprint(mirrored.Spec.Cluster, "/", mirrored.Spec.Object.Name)] = time.Now()
			}
		}
	}()
	return l
}

func (l *lags) changed(cluster, deployment string, at time.Time) {
	l.from[fmt.Sprint(cluster, "/", deployment)] = at
}

func (l *lags) stop() (samples []time.Duration) {
	l.events.Stop()
	<-l.ended
	for object, seen := range l.until {
		if changed, known := l.from[object]; known {
			samples = append(samples, seen.Sub(changed))
		}
	}
	return samples
}
