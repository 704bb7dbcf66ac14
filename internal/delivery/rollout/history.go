package rollout

import (
	"cmp"

	"pennant.dev/pennant/internal/protocol/bundle"
)

// Delivered returns the history to sign with new content. If supersedes is true,
// the content that it replaces is the one to fall back on: the caller stores that
// envelope, and puts its digest in Fallback.
func (d Decision) Delivered(p Placement, c Cluster, sequence int64) (history bundle.History, supersedes bool) {
	history = d.fresh(p, sequence)
	if !c.Issued.applies() {
		return history, false
	}
	history.Fallback = c.Issued.History.Fallback
	// Content that was healthy for a while and then failed, in a rollout that never
	// finished, is nothing to go back to.
	failedLater := c.Issued.History.Rollout == d.Rollout.ID && !c.Issued.ready() && history.Fallback != ""
	return history, c.Issued.proven() && !failedLater
}

// RolledBack returns the history to sign with the content that a cluster returns to. If it is rolled back alone,
// that names no rollout, as the rollout goes on without it.
func (d Decision) RolledBack(p Placement, c Cluster, sequence int64) bundle.History {
	history := d.fresh(p, sequence)
	history.Fallback, history.Rejected = c.Issued.History.Fallback, cmp.Or(c.ContentID, c.Issued.ContentID)
	target, targeted := d.Target(c.Name)
	history.Requested = targeted || d.Rollout.Cause == causeRequested
	if target.Cluster != "" {
		history.Rollout = ""
	}
	return history
}

// Resigned returns the history to sign with the same content again.
func (c Cluster) Resigned() bundle.History {
	history := c.Issued.History
	if history.Rejected != "" { // git has gone back too, so there is nothing left to undo
		history.Rejected, history.Requested, history.Rollout, history.Fallback = "", false, "", ""
	}
	return history
}

func (d Decision) fresh(p Placement, sequence int64) bundle.History {
	return bundle.History{Since: sequence, Time: p.Now.UnixMilli(), Rollout: d.Rollout.ID, Attempt: p.Attempt}
}
