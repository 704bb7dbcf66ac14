package steer

import (
	"slices"
	"testing"

	"pennant.dev/pennant/api/v1alpha1"
)

func returning(target v1alpha1.RollbackTarget) change {
	return func(f *facts) { f.placement.Status.Rollout.Rollbacks = []v1alpha1.RollbackTarget{target} }
}

func TestASkipOfTheWindowsReachesThoseThatNeverRanTheReleaseOfARollback(t *testing.T) {
	f := factsAfter(neverRan("b"), phaseIs(v1alpha1.RolloutRollingBack), returning(v1alpha1.RollbackTarget{Release: 1}))
	f.placement.Status.Window = &v1alpha1.WindowWait{Clusters: 1}
	if got, err := f.affected(Request{Type: v1alpha1.ActionSkip, Window: true}); err != nil || !slices.Equal(got, []string{"b"}) {
		t.Errorf("got %v and %v", got, err)
	}
}

func TestARollbackIsPredictedWhileAClusterReturnsToARelease(t *testing.T) {
	f := factsAfter(returning(v1alpha1.RollbackTarget{Release: 1, Cluster: "b"}))
	if got, err := f.affected(rollBack); err != nil || !slices.Equal(got, []string{"a"}) {
		t.Errorf("got %v and %v", got, err)
	}
}
