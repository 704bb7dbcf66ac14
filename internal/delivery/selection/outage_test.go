package selection_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/selection"
)

func TestManyIsAtLeastTwoAndATenthOfTheLivingFleet(t *testing.T) {
	lostAt, year := time.Unix(1e9, 0), 365*24*time.Hour
	// In each, one more cluster is lost: the one that is asked about.
	type fleet struct{ steady, lost, back, longDead, drained, justJoined int }
	for f, want := range map[fleet]bool{
		{steady: 1}:                             false,
		{steady: 2}:                             false,
		{steady: 1, lost: 1}:                    true,
		{back: 2}:                               true,
		{steady: 1, drained: 1}:                 false,
		{steady: 1, justJoined: 5}:              false,
		{steady: 2, longDead: 50}:               false,
		{steady: 1, lost: 1, longDead: 50}:      true,
		{steady: 9001, lost: 998}:               false,
		{steady: 9000, lost: 999}:               true,
		{steady: 9000, lost: 499, back: 500}:    true,
		{steady: 5000, lost: 9, longDead: 4990}: false,
	} {
		clusters := map[string]*v1alpha1.SpokeCluster{}
		add := func(n int, connected metav1.ConditionStatus, since, joined time.Duration, drained bool) {
			for range n {
				c := &v1alpha1.SpokeCluster{Spec: v1alpha1.SpokeClusterSpec{Drain: drained}}
				c.Status.Conditions = []metav1.Condition{
					{Type: v1alpha1.ConditionJoined, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(lostAt.Add(joined))},
					{Type: v1alpha1.ConditionConnected, Status: connected, LastTransitionTime: metav1.NewTime(lostAt.Add(since))},
				}
				clusters[fmt.Sprint(len(clusters))] = c
			}
		}
		add(1, metav1.ConditionFalse, 0, -year, false)
		add(f.steady, metav1.ConditionTrue, -time.Hour, -year, false)
		add(f.lost, metav1.ConditionFalse, -time.Minute, -year, false)
		add(f.back, metav1.ConditionTrue, time.Hour, -year, false)
		add(f.longDead, metav1.ConditionFalse, -time.Hour, -year, false)
		add(f.drained, metav1.ConditionFalse, 0, -year, true)
		add(f.justJoined, metav1.ConditionTrue, time.Hour, time.Hour, false)
		if got := selection.OutagesOf(clusters).Many(lostAt); got != want {
			t.Errorf("%+v: many is %t", f, got)
		}
	}
}
