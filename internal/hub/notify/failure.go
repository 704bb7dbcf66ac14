package notify

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/kube/condition"
)

// How long a state must last before it is announced.
const (
	// briefly is for a state that seldom passes by itself.
	briefly = 5 * time.Second
	// whileRetried is for an error that an agent or the hub retries. A rollout allows as long.
	whileRetried = 30 * time.Second
)

// clusterFailures has the reasons that mean that a cluster has failed. The hub has already waited before it says
// Degraded or TimedOut.
var clusterFailures = map[string]time.Duration{
	rollout.ReasonDegraded:           0,
	rollout.ReasonTimedOut:           0,
	rollout.ReasonChecksFailed:       0,
	rollout.ReasonAgentTooOld:        briefly,
	reasonRenderFailed:               briefly,
	reasonEmptyTemplate:              briefly,
	v1alpha1.ReasonUnhealthy:         briefly,
	v1alpha1.ReasonApplyFailed:       whileRetried,
	v1alpha1.ReasonPruneFailed:       whileRetried,
	v1alpha1.ReasonConflict:          whileRetried,
	v1alpha1.ReasonBadSignature:      whileRetried,
	v1alpha1.ReasonBadStatement:      whileRetried,
	v1alpha1.ReasonWrongCluster:      whileRetried,
	v1alpha1.ReasonWrongPlacement:    whileRetried,
	v1alpha1.ReasonStaleSequence:     whileRetried,
	v1alpha1.ReasonLayerMissing:      whileRetried,
	v1alpha1.ReasonLayerCorrupt:      whileRetried,
	rollout.ReasonRollbackIncomplete: whileRetried,
}

// stuckPods are the kubelet's reasons for a container that will not start unaided. An agent passes them on only in its
// message, and calls the workload Progressing: a Deployment until its own deadline, and a StatefulSet for ever.
var stuckPods = []string{"CrashLoopBackOff", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError"}

// stalledByChoice are the reasons for which a Stalled Placement has not failed, or is judged by its rollout.
var stalledByChoice = []string{
	rollout.ReasonAwaitingApproval, rollout.ReasonNoClusters, rollout.ReasonRolledBack, rollout.ReasonHalted, rollout.ReasonHeld, v1alpha1.ReasonSuspended,
}

// outOfSight are the reasons of the clusters that a Placement is Ready without.
var outOfSight = []string{v1alpha1.ReasonOffline, v1alpha1.ReasonSuspended, rollout.ReasonNotJoined, rollout.ReasonAwaitingFailover}

// harmless are the reasons of the clusters that are healthy but for drift, or that the Placement no longer selects.
var harmless = []string{v1alpha1.ReasonDrifted, rollout.ReasonDetached, rollout.ReasonWithdrawing, rollout.ReasonMoving}

// failure is one sign that a Placement has failed. Its cluster is empty if it is about the whole Placement.
type failure struct {
	v1alpha1.ClusterProblem
	grace time.Duration
	// stops is true if it has stopped the rollout.
	stops bool
}

// failures returns the signs of failure, the most telling first.
func (p placement) failures() (found []failure) {
	if p.stoppedByFailure() {
		reason := rollout.ReasonHalted
		if p.rollout.Phase != v1alpha1.RolloutHalted {
			reason = string(p.rollout.Phase)
		}
		found = append(found, failure{ClusterProblem: v1alpha1.ClusterProblem{Reason: reason}, stops: true})
	}
	for _, problem := range p.problems() {
		if grace, failed := clusterFailures[problem.Reason]; failed {
			found = append(found, failure{ClusterProblem: problem, grace: grace})
		} else if p.waitsForEver(problem.Reason) && namesStuckPod(problem.Message) {
			problem.Reason = v1alpha1.ReasonUnhealthy
			found = append(found, failure{ClusterProblem: problem, grace: whileRetried})
		}
	}
	if len(found) == 0 && p.state.Phase == condition.Stalled && !slices.Contains(stalledByChoice, p.state.Reason) {
		found = append(found, failure{ClusterProblem: v1alpha1.ClusterProblem{Reason: p.state.Reason}, grace: whileRetried})
	}
	return found
}

// waitsForEver reports whether a cluster with this reason has no deadline to become healthy by. Only a rollout that is
// Progressing sets one, and only for the clusters that it changes.
func (p placement) waitsForEver(reason string) bool {
	timed := p.Spec.Rollout != nil && p.rollout.Phase == v1alpha1.RolloutProgressing
	return reason == rollout.ReasonHeld || reason == rollout.ReasonRolledBack || reason == rollout.ReasonWaitingForWindow ||
		(reason == v1alpha1.ReasonProgressing && !timed)
}

func namesStuckPod(message string) bool {
	return slices.ContainsFunc(stuckPods, func(reason string) bool { return strings.Contains(message, reason) })
}

// rolledBackByItself reports whether failures, and no person, started the rollback.
func (p placement) rolledBackByItself() bool {
	return p.Spec.Rollout != nil && p.Spec.Rollout.FailurePolicy == v1alpha1.FailureRollback &&
		p.rollingBack() && !p.held() && len(p.rollout.Rollbacks) == 0 && len(p.stoppedBy()) > 0
}

// followFailure opens an incident, tells of each later Release that fails too, and resolves it.
func (d *decider) followFailure(p placement, told *v1alpha1.Announced) {
	var failures []failure
	wanted := d.spec.Wants(v1alpha1.EventFailed) || d.spec.Wants(v1alpha1.EventRecovered)
	if wanted {
		failures = p.failures()
	}
	if told.Failed != nil && len(failures) == 0 && (!wanted || d.recovered(p, *told.Failed)) {
		told.Failed = nil
		d.resolve(v1alpha1.EventFailed, d.about(p, v1alpha1.EventRecovered))
		return
	}
	if told.Failed != nil {
		if p.Status.Release <= told.Failed.Release || !p.delivering() {
			return
		}
		failures = p.failedAtNewest(failures)
	}
	for _, f := range failures {
		// Each cluster has its own timer, as blips on one cluster after another are no lasting failure.
		if d.lasted(timer{placement: p.Name, cluster: f.Cluster, release: p.Status.Release, event: v1alpha1.EventFailed}, f.grace) {
			told.Failed = &v1alpha1.AnnouncedFailure{Release: p.Status.Release, Cluster: f.Cluster}
			if by := p.stoppedBy(); f.stops && len(by) > 0 {
				told.Failed.Cluster = by[0].Cluster
			}
			d.announce(v1alpha1.EventFailed, d.aboutFailure(p, f))
			return
		}
	}
}

// failedAtNewest returns the failures that are the newest Release's. Until that has reached every cluster that can get
// it, what fails may be the Release before it.
func (p placement) failedAtNewest(failures []failure) (newest []failure) {
	aside, counts := p.setAside(), p.Status.Clusters
	connectedAside := aside.Difference(p.clustersWith(v1alpha1.ReasonOffline)).Len()
	arrived := !p.rollingBack() && int(counts.Updated+counts.Unknown)+connectedAside >= int(counts.Selected)
	for _, f := range failures {
		if f.stops {
			newest = append(newest, f)
		} else if arrived && f.Cluster != "" && !aside.Has(f.Cluster) {
			f.grace = whileRetried
			newest = append(newest, f)
		}
	}
	return newest
}

// recovered reports whether a Placement that shows no failure runs what git has, and is healthy at it.
func (d *decider) recovered(p placement, failed v1alpha1.AnnouncedFailure) bool {
	// Drift that the mode leaves alone keeps a Placement from being Ready, and is an event of its own.
	onlyDrifted := p.state.Reason == v1alpha1.ReasonDrifted && !slices.ContainsFunc(p.problems(), func(problem v1alpha1.ClusterProblem) bool {
		return !slices.Contains(harmless, problem.Reason) && !slices.Contains(outOfSight, problem.Reason)
	})
	switch {
	case p.state.Reason == rollout.ReasonNoClusters:
		return true
	case (p.state.Phase != condition.Ready && !onlyDrifted) || p.undoing() || p.clustersWith(outOfSight...).Has(failed.Cluster):
		return false
	case p.Status.Release > failed.Release || failed.Cluster == "":
		return true
	}
	// Nothing was changed, and a crash loop is healthy for a moment after each restart.
	ready := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionReady)
	return d.reached(ready.LastTransitionTime.Add(rollout.MinHealthyTime(p.Spec.Rollout)))
}

func (d *decider) aboutFailure(p placement, f failure) v1alpha1.NotificationMessage {
	message := d.about(p, v1alpha1.EventFailed)
	message.Reason = f.Reason
	if f.Cluster != "" {
		message.Cause = cause(f.Cluster + ": " + cmp.Or(f.Message, f.Reason))
	} else if f.stops && p.state.Reason != f.Reason && p.rollout.Cause != "" {
		message.Cause = cause(p.rollout.Cause)
	}
	if f.Reason == reasonRenderFailed || f.Reason == reasonEmptyTemplate || (f.Cluster == "" && !f.stops) {
		message.Release = 0 // The newest Release is of the last commit that could be planned.
	}
	return message
}
