package history

import (
	"cmp"
	"iter"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/sources"
)

const (
	// What clusters accept is written once none has for quietTime, or after maxDelay. So the writes of a Release do
	// not grow with the number of clusters.
	quietTime = 10 * time.Second
	maxDelay  = 5 * time.Minute

	maxRuns    = 16
	maxActions = 100
	maxStages  = 17
)

// Observation is what one pass has seen of a Placement.
type Observation struct {
	Now time.Time
	// Plan is nil if the Placement could not be planned.
	Plan *Plan
	// Rollout is that of the Plan, or nil.
	Rollout *v1alpha1.RolloutStatus
	// Runs gives what each cluster has accepted. NewRuns may leave out what the last observation had.
	Runs, NewRuns iter.Seq2[string, Run]
	HasBundle     func(cluster string) bool
	// Actions have not been recorded yet.
	Actions []v1alpha1.Action
}

// Plan is what a Placement is to run.
type Plan struct {
	// Content has the ShortID for each selected cluster. It is empty for one that does not render.
	Content iter.Seq2[string, string]
	// Names, if set, returns Cluster.Names for a cluster that renders.
	Names func(cluster string) string
	// Unchanged is true if the last observation had the same Content.
	Unchanged bool
	// Source holds the template. Fleet holds the spec, if a Fleet manages it.
	Source, Fleet *sources.Snapshot
	// Spec returns the fields of a new Release that say how to render it.
	Spec func() v1alpha1.ReleaseSpec
}

type revisions struct{ source, fleet string }

func (p *Plan) revisions() revisions {
	if p.Fleet == nil {
		return revisions{source: p.Source.Revision()}
	}
	return revisions{p.Source.Revision(), p.Fleet.Revision()}
}

// Recorder turns one Placement's observations into writes of its Releases. The zero value is for one that has none.
type Recorder struct {
	// newest and table are ahead of what is stored, until Due has returned them and they are Written.
	newest *v1alpha1.Release
	table  Table
	// earlier are Releases that have been replaced before their last write.
	earlier []*v1alpha1.Release
	// planned is where the content was last seen to be that of newest. A commit since then has made any change.
	planned revisions
	// complete is true if the last plan rendered for all its clusters.
	complete bool
	// dueAt is zero if newest is stored as it is. changedAt is when it first differed.
	dueAt, changedAt time.Time
}

// Resume returns a Recorder that goes on from a stored Release. A damaged table starts afresh.
func Resume(newest *v1alpha1.Release) *Recorder {
	table, err := TableOf(newest)
	if err != nil {
		table = Table{}
	}
	return &Recorder{newest: newest, table: table, planned: revisions{newest.Spec.Revision, newest.Spec.FleetRevision}}
}

// Observe brings the newest Release up to date, or starts the next.
func (r *Recorder) Observe(seen Observation) {
	if r.newest != nil {
		r.noteRuns(seen.NewRuns, seen.Now)
	}
	if plan := seen.Plan; plan != nil && !plan.Unchanged {
		if r.differs(plan) {
			r.start(seen)
			r.noteRuns(seen.Runs, seen.Now)
		}
		r.noteSelection(plan, seen.Now)
	}
	if r.newest == nil {
		return
	}
	if seen.Plan != nil && r.complete {
		r.planned = seen.Plan.revisions()
	}
	status := &r.newest.Status
	if seen.Rollout != nil && follow(status, seen.Rollout, metav1.NewTime(seen.Now).Rfc3339Copy()) || len(seen.Actions) > 0 {
		r.dueAt = seen.Now
	}
	status.Actions = append(status.Actions, seen.Actions...)
	status.Actions = status.Actions[max(len(status.Actions)-maxActions, 0):]
}

// differs reports whether a plan is a change of content. Clusters that only come or go are none, unless none stays.
func (r *Recorder) differs(plan *Plan) bool {
	rendered, stayed := false, false
	for name, content := range plan.Content {
		cluster := r.table[name]
		was := cluster.Content
		if runs := cluster.Runs; was == "" && len(runs) > 0 && !runs[len(runs)-1].Ended() {
			was = runs[len(runs)-1].Content // It did not render when the Release began, and kept what it ran.
		}
		if content != "" && was != "" && content != was {
			return true
		}
		rendered, stayed = rendered || content != "", stayed || was != ""
	}
	return rendered && !stayed
}

func (r *Recorder) start(seen Observation) {
	plan, now := seen.Plan, metav1.NewTime(seen.Now).Rfc3339Copy()
	spec, at := plan.Spec(), plan.revisions()
	spec.Number, spec.Revision, spec.FleetRevision = 1, at.source, at.fleet
	if at.source != r.planned.source {
		spec.Author, spec.Subject = plan.Source.Author(), plan.Source.Subject()
	} else if at.fleet != r.planned.fleet && plan.Fleet != nil {
		spec.Author, spec.Subject = plan.Fleet.Author(), plan.Fleet.Subject()
	}
	if last := r.newest; last != nil {
		spec.Number = last.Spec.Number + 1
		if last.Status.Phase == v1alpha1.ReleaseProgressing {
			last.Status.Phase, last.Status.FinishTime, r.dueAt = v1alpha1.ReleaseSuperseded, &now, seen.Now
		}
		if !r.dueAt.IsZero() {
			last.Status.Clusters = r.table.Encode()
			r.earlier = append(r.earlier[max(len(r.earlier)-v1alpha1.DefaultHistoryLimit, 0):], last)
		}
	}
	next := make(Table, len(r.table))
	for name, cluster := range r.table {
		if runs := cluster.Runs; len(runs) > 0 && seen.HasBundle(name) {
			next[name] = Cluster{Runs: []Run{runs[len(runs)-1]}}
		}
	}
	r.table, r.dueAt = next, seen.Now
	r.newest = &v1alpha1.Release{
		ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.ReleaseName(spec.Placement, spec.Number), Labels: map[string]string{v1alpha1.LabelPlacement: spec.Placement}},
		Spec:       spec, Status: v1alpha1.ReleaseStatus{Phase: v1alpha1.ReleaseProgressing, StartTime: now},
	}
}

// noteSelection adds the clusters that have been selected since the Release began, and the Names that are missing.
func (r *Recorder) noteSelection(plan *Plan, now time.Time) {
	r.complete = true
	for name, content := range plan.Content {
		r.complete = r.complete && content != ""
		if cluster := r.table[name]; content != "" && (cluster.Content == "" || cluster.Names == "" && plan.Names != nil) {
			cluster.Content = content
			if plan.Names != nil {
				cluster.Names = plan.Names(name)
			}
			r.table[name] = cluster
			r.postpone(now)
		}
	}
}

func (r *Recorder) noteRuns(runs iter.Seq2[string, Run], now time.Time) {
	for name, run := range runs {
		cluster := r.table[name]
		if n := len(cluster.Runs); n == 0 || cluster.Runs[n-1].Content != run.Content {
			cluster.Runs = append(cluster.Runs[max(n+1-maxRuns, 0):], run)
			r.table[name] = cluster
			r.postpone(now)
		}
	}
}

// postpone notes a change that can wait for more.
func (r *Recorder) postpone(now time.Time) {
	if r.dueAt.IsZero() {
		r.changedAt = now
	} else if !r.dueAt.After(now) {
		return
	}
	r.dueAt = now.Add(min(quietTime, r.changedAt.Add(maxDelay).Sub(now)))
}

// Due returns the next Release to write, or nil. It is new if it has no resource version. Write the answer into
// it, and call Written. With all, nothing waits.
func (r *Recorder) Due(now time.Time, all bool) *v1alpha1.Release {
	if len(r.earlier) > 0 {
		return r.earlier[0]
	}
	if r.dueAt.IsZero() || r.dueAt.After(now) && !all {
		return nil
	}
	r.newest.Status.Clusters = r.table.Encode()
	return r.newest
}

// Written says that what Due returned is stored.
func (r *Recorder) Written() {
	if len(r.earlier) > 0 {
		r.earlier = r.earlier[1:]
	} else {
		r.dueAt, r.newest.Status.Clusters = time.Time{}, nil
	}
}

// DueAt returns when something is to be written, or zero.
func (r *Recorder) DueAt() time.Time { return r.dueAt }

// Newest returns the newest Release, with what is not stored yet, or false if there is none. Do not change it.
func (r *Recorder) Newest() (Entry, bool) { return Entry{r.newest, r.table}, r.newest != nil }

var phases = map[v1alpha1.RolloutPhase]v1alpha1.ReleasePhase{
	v1alpha1.RolloutProgressing: v1alpha1.ReleaseProgressing,
	v1alpha1.RolloutComplete:    v1alpha1.ReleaseComplete,
	v1alpha1.RolloutHalted:      v1alpha1.ReleaseHalted,
	v1alpha1.RolloutRollingBack: v1alpha1.ReleaseHalted, // Nothing says RolledBack until it is so.
	v1alpha1.RolloutRolledBack:  v1alpha1.ReleaseRolledBack,
}

// follow copies a rollout's phase and stages to a Release, and reports whether that changed it.
func follow(status *v1alpha1.ReleaseStatus, rollout *v1alpha1.RolloutStatus, now metav1.Time) (changed bool) {
	phase := cmp.Or(phases[rollout.Phase], v1alpha1.ReleaseProgressing)
	if status.Phase == v1alpha1.ReleaseComplete && (phase == v1alpha1.ReleaseProgressing || phase == v1alpha1.ReleaseComplete) {
		return false // A cluster that joins later goes through the stages too, but the change is no less complete.
	}
	cause := rollout.Cause
	undone := rollout.Phase == v1alpha1.RolloutRollingBack || rollout.Phase == v1alpha1.RolloutRolledBack
	if undone && (status.Phase == v1alpha1.ReleaseHalted || status.Phase == v1alpha1.ReleaseRolledBack) {
		cause = cmp.Or(status.Cause, cause) // Keep why it halted. The actions say who rolled it back.
	}
	if phase != status.Phase || cause != status.Cause {
		changed = true
		status.Phase, status.Cause, status.FinishTime = phase, cause, &now
		if phase == v1alpha1.ReleaseProgressing { // A retry starts from the first stage.
			status.FinishTime, status.Stages = nil, nil
		}
	}
	for _, stage := range rollout.Stages {
		if stage.Phase == v1alpha1.StagePending {
			break
		}
		i := slices.IndexFunc(status.Stages, func(s v1alpha1.ReleaseStage) bool { return s.Name == stage.Name })
		if i < 0 && len(status.Stages) == maxStages {
			break
		}
		if i < 0 {
			i, changed = len(status.Stages), true
			status.Stages = append(status.Stages, v1alpha1.ReleaseStage{Name: stage.Name, StartTime: now})
		}
		if stage.Phase == v1alpha1.StagePassed && status.Stages[i].FinishTime == nil {
			status.Stages[i].FinishTime, changed = &now, true
		}
	}
	return changed
}
