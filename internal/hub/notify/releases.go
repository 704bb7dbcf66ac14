package notify

import (
	"crypto/sha256"
	"fmt"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/kube/condition"
)

// newFor is how long a Placement counts as new. One that comes to be selected later has a past, which is no news.
const newFor = time.Minute

func (d *decider) followsReleases() bool {
	return d.spec.Wants(v1alpha1.EventStarted) || d.spec.Wants(v1alpha1.EventCompleted)
}

// skipOldReleases marks as announced what was over before the Notification followed a Placement's Releases.
func (d *decider) skipOldReleases(p placement, told *v1alpha1.Announced, known bool) {
	edited := d.in.Notification.Status.ObservedGeneration != d.in.Notification.Generation
	if edited || (!known && d.in.Now.Sub(p.CreationTimestamp.Time) > newFor) {
		release := p.Status.Release
		if release == 0 && p.Status.LastReadyRevision != "" {
			release = 1 // The hub was upgraded, and is about to make a Release of what runs.
		}
		if told.Started == 0 && p.rollout.Phase != v1alpha1.RolloutProgressing {
			told.Started = release
		}
		if told.Completed == 0 && p.rollout.Phase == v1alpha1.RolloutComplete {
			told.Completed = release
		}
	}
	if !d.spec.Wants(v1alpha1.EventStarted) {
		told.Started = 0
	}
	if !d.spec.Wants(v1alpha1.EventCompleted) {
		told.Completed = 0
	}
}

// delivering reports whether the newest Release is on its way to the clusters, or has arrived.
func (p placement) delivering() bool { return p.planned() && !p.suspended() && !p.whollyHeld() }

func (d *decider) followStart(p placement, told *v1alpha1.Announced) {
	awaitsWindow := p.state.Reason == rollout.ReasonWaitingForWindow && p.Status.Clusters.Updated == 0
	if d.spec.Wants(v1alpha1.EventStarted) && p.Status.Release > told.Started && p.delivering() && !awaitsWindow {
		told.Started = p.Status.Release
		message := d.about(p, v1alpha1.EventStarted)
		message.Reason, message.Cause = v1alpha1.ReasonProgressing, fmt.Sprintf("Release %d is being delivered", p.Status.Release)
		d.queue(v1alpha1.EventStarted, message)
	}
}

func (d *decider) followCompletion(p placement, told *v1alpha1.Announced) {
	// A rollout may complete with some clusters failed, but not with none ready.
	complete := p.rollout.Phase == v1alpha1.RolloutComplete && p.Status.Clusters.Ready > 0 && p.state.Phase != condition.Stalled
	if d.spec.Wants(v1alpha1.EventCompleted) && p.Status.Release > told.Completed && complete && p.delivering() {
		told.Completed = p.Status.Release
		d.queue(v1alpha1.EventCompleted, d.about(p, v1alpha1.EventCompleted))
	}
}

// followRollback announces each rollback once the clusters have accepted it. A hold is one rollback, whatever is
// committed during it.
func (d *decider) followRollback(p placement, told *v1alpha1.Announced) {
	if !d.spec.Wants(v1alpha1.EventRolledBack) || (p.planned() && !p.undoing()) {
		told.Rollback = ""
		return
	}
	made := (p.state.Reason == rollout.ReasonRolledBack || p.anyCluster(rollout.ReasonHeld)) &&
		p.rollout.Phase != v1alpha1.RolloutRollingBack && !p.anyCluster(rollout.ReasonRollingBack, rollout.ReasonRollbackIncomplete)
	identity := p.rollout.HandledRollback
	if p.rolledBackByItself() {
		identity = p.rollout.ID
	}
	// A request that is merely taken away again is no new rollback.
	if id := hash(identity); made && id != told.Rollback && (identity != "" || told.Rollback == "") {
		told.Rollback = id
		d.queue(v1alpha1.EventRolledBack, d.about(p, v1alpha1.EventRolledBack))
	}
}

func hash(text string) string { return short(fmt.Sprintf("%x", sha256.Sum256([]byte(text)))) }
