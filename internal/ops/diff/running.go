package diff

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/rollout"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/ops/preview"
)

// Running compares what each cluster runs with its Placement's newest Release.
func Running(ctx context.Context, archive *preview.Archive, placements []v1alpha1.Placement) (*Report, error) {
	c := newComparison(archive)
	for i := range placements {
		placement := &placements[i]
		read, err := archive.Record(ctx, placement)
		if err != nil {
			return nil, err
		}
		record := newReleases(read)
		var steps []step
		if len(record.History) > 0 {
			steps = record.waiting(&record.History[len(record.History)-1])
		} else if len(record.Bundles) > 0 {
			c.Errors = append(c.Errors, fmt.Sprintf("Placement %s has no Release yet, so what waits is not known: see pennant status %[1]s", placement.Name))
		}
		c.addSteps(ctx, record, steps)
		// Git may have more than the hub could plan.
		state, _ := condition.Read(placement.Status.Conditions, placement.Generation)
		if stuck := state.Phase == condition.Stalled || state.Phase == condition.Unknown; stuck && (len(steps) == 0 || placement.Status.Clusters.Failed > 0) {
			c.Warnings = append(c.Warnings, fmt.Sprintf("Placement %s is not ready: %s", placement.Name, state.Message))
		}
	}
	return c.reportSteps(ctx)
}

// Gated is Running for the clusters that the Placement's pending approval lets go ahead. It compares with the Release
// in the given status, so that a newer one is not shown for an approval of the older.
func Gated(ctx context.Context, archive *preview.Archive, placement *v1alpha1.Placement) (*Report, error) {
	pending := placement.Status.PendingApproval
	if pending == nil {
		return nil, errors.New("nothing is waiting for approval")
	}
	if pending.Gate == v1alpha1.GateFailover {
		return nil, errors.New("a failover has no diff: the hub chooses the replacements once it is approved")
	}
	read, err := archive.Record(ctx, placement)
	if err != nil {
		return nil, err
	}
	record, c := newReleases(read), newComparison(archive)
	entry := record.History.Find(placement.Status.Release)
	if entry == nil {
		return nil, errors.New("the hub has no Release of this change")
	}
	behind := func(s step) bool { return s.to == nil && !s.signed && (s.wait.gate != "" || placement.Suspended()) }
	if pending.Gate == v1alpha1.GatePrune {
		behind = func(s step) bool { return s.to != nil && !s.signed }
	} else if pending.Gate != v1alpha1.GateRemoval {
		if behind, err = c.behindStage(ctx, record, pending.Gate); err != nil {
			return nil, err
		}
	}
	steps := slices.DeleteFunc(record.waiting(entry), func(s step) bool { return !behind(s) })
	if len(steps) == 0 {
		return nil, fmt.Errorf("by Release %d, no cluster behind the gate %s gets other content than it runs", entry.Spec.Number, pending.Gate)
	}
	if placement.Suspended() {
		c.Warnings = append(c.Warnings, "the Placement is suspended: if it has changed since, the gate is that of an earlier change, and asks again on resuming")
	}
	for i := range steps {
		if steps[i].wait.gate != "" { // The reader knows: it is what they are approving.
			steps[i].wait = hold{}
		}
	}
	c.addSteps(ctx, record, steps)
	return c.reportSteps(ctx)
}

// behindStage returns a test for the steps of a manual stage, and of the stages up to the next manual one. It passes
// a cluster whose labels are not known.
func (c *comparison) behindStage(ctx context.Context, record *releases, gate string) (func(step) bool, error) {
	strategy, err := rollout.Compile(plan.InForce(record.Placement).Spec.Rollout)
	if err != nil {
		return nil, err
	}
	first := -1
	if strategy != nil {
		first = slices.IndexFunc(strategy.Stages, func(s rollout.Stage) bool { return s.Name == gate })
	}
	if first < 0 {
		return nil, fmt.Errorf("spec.rollout no longer has the stage %s", gate)
	}
	end := first + 1
	for end < len(strategy.Stages) && !strategy.Stages[end].Manual {
		end++
	}
	return func(s step) bool {
		if s.to == nil || s.signed {
			return false
		}
		labels, known := c.archive.Labels(ctx, s.cluster)
		if s.wait.gate == gate || !known {
			return true
		}
		stage := strategy.StageOf(labels)
		return first <= stage && stage < end
	}, nil
}

// OfRelease compares a Release with the one before it.
func OfRelease(ctx context.Context, archive *preview.Archive, placement *v1alpha1.Placement, number int64) (*Report, error) {
	read, err := archive.Record(ctx, placement)
	if err != nil {
		return nil, err
	}
	record, c := newReleases(read), newComparison(archive)
	entry := record.History.Find(number)
	switch all := record.History; {
	case len(all) == 0:
		return nil, fmt.Errorf("Placement %s has no Releases", placement.Name)
	case entry == nil:
		return nil, fmt.Errorf("Placement %s has no Release %d: the hub keeps %d to %d", placement.Name, number, all[0].Spec.Number, all[len(all)-1].Spec.Number)
	}
	steps := record.changedBy(entry)
	c.addSteps(ctx, record, steps)
	if previous := record.History.Find(number - 1); previous != nil {
		var others []string
		for _, s := range steps {
			if run, ran := runBefore(entry, s.cluster); ran && run.Content != previous.Table[s.cluster].Content {
				others = append(others, s.cluster)
			}
		}
		if len(others) > 0 {
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s did not run Release %d when this one began, so what changed there differs", listNames(others, "cluster"), number-1))
		}
	} else if number > 1 {
		c.Warnings = append(c.Warnings, fmt.Sprintf("Release %d is not kept, so this compares with what the clusters ran", number-1))
	}
	return c.reportSteps(ctx)
}
