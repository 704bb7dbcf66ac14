package placement

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/pass"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/kube/expr"
	"pennant.dev/pennant/sources"
)

// replanAfter is how soon a plan is made again if it failed for a cause that is not watched.
const replanAfter = 10 * time.Second

// cachedPlan is a plan and the versions of what it was made from. Most passes are
// started by an agent's report, and use it again.
type cachedPlan struct {
	specs    string
	snapshot *sources.Snapshot
	// clusters and incumbents are as the planner had them.
	clusters   map[string]*v1alpha1.SpokeCluster
	incumbents sets.Set[string]
	// facts is the version of what scheduling reads beside the clusters.
	facts string
	// dataVersion is that of the Secrets and ConfigMaps in valuesFrom and substitute.from.
	dataVersion uint64
	// othersData has the versions of other Placements' Secrets and ConfigMaps, as read since this plan was made.
	othersData map[plan.DataKey]plan.DataVersion

	result plan.Plan
	plan   pass.Plan
	err    error
	// expires is set if it failed for a cause that is not watched, such as a key or the network, or if a watch fails.
	// Until then a build that timed out is not run again for each report.
	expires time.Time
}

// sameClusters reports whether the planner would see the same of the clusters that have been touched since. A connection
// matters only to scheduling, and being an incumbent only to that and to where.
func (c *cachedPlan) sameClusters(in *pass.Inputs) bool {
	spec := &in.Placement.Spec
	for name := range in.Memo.Touched() {
		was, now := c.clusters[name], in.Clusters[name]
		switch {
		case (spec.Scheduling != nil || spec.Clusters.Where != "") && c.incumbents.Has(name) != in.Runs(name):
			return false
		case was == now:
		case was == nil || now == nil || spec.Scheduling != nil || !plan.SameVariables(was, now):
			return false
		}
	}
	return true
}

// plan renders the Placement for its clusters, or reuses the last plan if no input has changed, and calls
// SetPlan. It returns an error only for a transient failure, which should be retried.
func (r *reconciler) plan(ctx context.Context, in *pass.Inputs, last *cachedPlan) (retry error) {
	if !in.Plannable() {
		last.expires, last.specs, last.othersData = time.Time{}, "", nil
		r.data.follow(in.Key, nil)
		return nil
	}
	dataVersion, unwatched := r.data.follow(in.Key, plan.DataKeys(&in.Placement.Spec))
	next := cachedPlan{
		specs: fmt.Sprint(in.Placement.UID, in.Placement.Generation, in.SetsVersion(), in.DefaultsVersion(), in.Placement.Labels), snapshot: in.Snapshot, dataVersion: dataVersion,
		facts: in.SchedulingFacts().Version(),
	}
	sameInputs := last.specs == next.specs && last.snapshot == next.snapshot && last.dataVersion == next.dataVersion && last.facts == next.facts && last.sameClusters(in)
	if sameInputs && (last.expires.IsZero() || r.clock.Now().Before(last.expires)) {
		in.SetPlan(last.plan, last.err)
		return nil
	}

	input := in.PlanInput()
	next.clusters, next.incumbents, last.specs = in.Clusters, input.Incumbents, ""
	var readSecret atomic.Bool
	input.Earlier, input.Seed, input.Data = last.result, r.ContentKey, r.dataOf(in.Key.Namespace)
	input.Secrets = func(ctx context.Context, name string) (map[string][]byte, error) {
		readSecret.Store(true)
		return r.secretsOf(in.Key.Namespace)(ctx, name)
	}
	next.result, next.err = r.Planner.Plan(ctx, input)
	next.plan = pass.NewPlan(next.result, last.plan, r.ContentKey)
	in.SetPlan(next.plan, next.err)
	for _, target := range next.result.Targets {
		if errors.Is(target.Err, plan.ErrTransient) || errors.Is(target.Err, expr.ErrTooSlow) {
			retry = target.Err
		}
		if retry != nil || unwatched || target.Err != nil && readSecret.Load() {
			next.expires = r.clock.Now().Add(replanAfter)
		}
	}
	if ctx.Err() == nil {
		*last = next
	}
	return retry
}

func (r *reconciler) secretsOf(namespace string) func(ctx context.Context, name string) (map[string][]byte, error) {
	return func(ctx context.Context, name string) (map[string][]byte, error) {
		var secret corev1.Secret
		err := r.apiReader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret)
		return secret.Data, err
	}
}
