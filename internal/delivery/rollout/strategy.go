package rollout

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/checks"
	"pennant.dev/pennant/internal/protocol/bundle"
)

const (
	defaultTimeout = 10 * time.Minute
	// restStage takes the clusters that match no stage. It is no DNS label, so no user's stage has this name.
	restStage = "(rest)"
)

// Strategy is a compiled spec.rollout.
type Strategy struct {
	// Stages end with one that takes every cluster.
	Stages      []Stage
	Timeout     time.Duration
	MaxFailures *intstr.IntOrString
	Rollback    bool
}

// Stage is a compiled stage.
type Stage struct {
	Name          string
	MaxConcurrent *intstr.IntOrString
	Soak          time.Duration
	Manual        bool

	selector labels.Selector
	checks   *bundle.Checks
}

// Compile returns nil for a Placement without a rollout.
func Compile(spec *v1alpha1.Rollout) (*Strategy, error) {
	if spec == nil {
		return nil, nil
	}
	strategy := &Strategy{Timeout: defaultTimeout, MaxFailures: spec.MaxFailures, Rollback: spec.FailurePolicy == v1alpha1.FailureRollback}
	if spec.Timeout != nil {
		strategy.Timeout = spec.Timeout.Duration
	}
	for i, written := range spec.Stages {
		stage := Stage{Name: written.Name, MaxConcurrent: written.MaxConcurrent, Manual: written.Approval == v1alpha1.ApprovalManual, selector: labels.Everything()}
		if written.Soak != nil {
			stage.Soak = written.Soak.Duration
		}
		var err error
		if stage.checks, err = checks.Compile(ptr.Deref(written.Checks, nil), max(stage.Soak, MinHealthyTime(spec))); err != nil {
			return nil, fmt.Errorf("spec.rollout.stages[%d].%w", i, err)
		}
		if written.Selector != nil {
			if stage.selector, err = metav1.LabelSelectorAsSelector(written.Selector); err != nil {
				return nil, fmt.Errorf("spec.rollout.stages[%d].selector: %w", i, err)
			}
		}
		strategy.Stages = append(strategy.Stages, stage)
	}
	strategy.Stages = append(strategy.Stages, Stage{Name: restStage, selector: labels.Everything()})
	return strategy, nil
}

// StageOf returns the index of a cluster's stage; 0 for a nil Strategy.
func (s *Strategy) StageOf(clusterLabels map[string]string) int {
	if s != nil {
		for i, stage := range s.Stages {
			if stage.selector.Matches(labels.Set(clusterLabels)) {
				return i
			}
		}
	}
	return 0
}

func (s Stage) slots(members int) int {
	if s.MaxConcurrent == nil {
		return members
	}
	return max(scaled(s.MaxConcurrent, members), 1)
}

// scaled gives 0, the strictest answer, for a value that the schema would refuse.
func scaled(value *intstr.IntOrString, total int) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, total, false)
	return n
}
