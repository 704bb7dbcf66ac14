// Package selection decides which clusters a Placement or Projection reaches.
package selection

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/decode"
	"pennant.dev/pennant/internal/kube/expr"
)

// ErrNoSuchSet matches Compile's error if the named ClusterSet is not among the Sets.
var ErrNoSuchSet = errors.New("there is no such ClusterSet")

// Sets holds ClusterSets by name.
type Sets map[string]*v1alpha1.ClusterSet

// SetsOf indexes a list, without copying its items.
func SetsOf(list []v1alpha1.ClusterSet) Sets {
	named := make(Sets, len(list))
	for i := range list {
		named[list[i].Name] = &list[i]
	}
	return named
}

// Selector is a compiled ClusterSelection. The zero Selector matches nothing.
type Selector struct {
	labels, set labels.Selector
	setName     string
	names       sets.Set[string] // nil: any name
	where       *expr.Condition
}

// Compile checks a selection. An empty selection, selector or list of names is
// an error, so that a slip cannot mean the whole fleet; so is a missing set, so
// that its absence cannot mean no cluster.
func Compile(selection v1alpha1.ClusterSelection, known Sets) (_ Selector, err error) {
	if !selection.All && selection.Selector == nil && selection.Names == nil && selection.ClusterSetRef == nil && selection.Where == "" {
		return Selector{}, errors.New("select clusters with selector, names, clusterSetRef or where, or write all: true")
	}
	compiled := Selector{set: labels.Everything()}
	if selection.Names != nil {
		if len(selection.Names) == 0 {
			return Selector{}, errors.New("names is empty: list at least one cluster")
		}
		compiled.names = sets.New(selection.Names...)
	}
	if compiled.labels, err = compileLabels(selection.Selector); err != nil {
		return Selector{}, err
	}
	if selection.Where != "" {
		where, err := expr.CompileCondition(selection.Where)
		if err != nil {
			return Selector{}, fmt.Errorf("where: %w", err)
		}
		compiled.where = &where
	}
	if ref := selection.ClusterSetRef; ref != nil {
		set := known[ref.Name]
		if set == nil {
			return Selector{}, fmt.Errorf("clusterSetRef %s: %w", ref.Name, ErrNoSuchSet)
		}
		compiled.setName = ref.Name
		if compiled.set, err = Members(set); err != nil {
			return Selector{}, fmt.Errorf("ClusterSet %s: %w", ref.Name, err)
		}
	}
	return compiled, nil
}

// Members returns the selector for the labels of a set's clusters.
func Members(set *v1alpha1.ClusterSet) (labels.Selector, error) {
	if err := decode.Problem(set); err != nil {
		return nil, err
	}
	if !set.Spec.All && set.Spec.Selector == nil {
		return nil, errors.New("set either selector or all: true")
	}
	return compileLabels(set.Spec.Selector)
}

func compileLabels(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil {
		return labels.Everything(), nil
	}
	if len(selector.MatchLabels) == 0 && len(selector.MatchExpressions) == 0 {
		return nil, errors.New("an empty selector is refused: write all: true to select every cluster")
	}
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil, fmt.Errorf("invalid selector: %w", err)
	}
	return compiled, nil
}

// Matches reports whether every part of the selection admits the cluster.
func (s Selector) Matches(cluster *v1alpha1.SpokeCluster) bool {
	admitted, _ := s.Admits(cluster)
	return admitted
}

// Admits is Matches, with the error of a where that could not be evaluated.
func (s Selector) Admits(cluster *v1alpha1.SpokeCluster) (bool, error) {
	if s.labels == nil || (s.names != nil && !s.names.Has(cluster.Name)) ||
		!s.labels.Matches(labels.Set(cluster.Labels)) || !s.set.Matches(labels.Set(cluster.Labels)) {
		return false, nil
	}
	if s.where == nil {
		return true, nil
	}
	variable, err := expr.ClusterOf(cluster)
	if err != nil {
		return false, err
	}
	return s.where.Holds(variable)
}

// Keeps reports whether a cluster that was admitted before stays. It goes only
// if it would be refused whatever it reported. With an error it stays: a
// missing key is no reason to delete.
func (s Selector) Keeps(cluster *v1alpha1.SpokeCluster) (bool, error) {
	if s.where == nil { // Nothing else reads properties, so spare the copy.
		return s.Admits(cluster)
	}
	silent := *cluster
	silent.Status.Properties = nil
	admitted, err := s.Admits(&silent)
	if errors.Is(err, expr.ErrUndetermined) {
		return true, nil
	}
	return admitted || err != nil, err
}

// WhyNot says, as a sentence, what refuses a cluster; it is empty if nothing does.
func (s Selector) WhyNot(cluster *v1alpha1.SpokeCluster) string {
	admitted, err := s.Admits(cluster)
	switch {
	case admitted:
		return ""
	case err != nil:
		return fmt.Sprintf("spec.clusters.where cannot be evaluated for it: %v", err)
	case s.labels == nil:
		return "spec.clusters is invalid"
	case s.names != nil && !s.names.Has(cluster.Name):
		return "Its name is not in spec.clusters.names"
	}
	if unmet := unmet(s.labels, cluster); unmet != "" {
		return "The selector " + unmet
	}
	if unmet := unmet(s.set, cluster); unmet != "" {
		return "ClusterSet " + s.setName + " " + unmet
	}
	return "spec.clusters.where is false for it"
}

func unmet(selector labels.Selector, cluster *v1alpha1.SpokeCluster) string {
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		if requirement.Matches(labels.Set(cluster.Labels)) {
			continue
		}
		if value, has := cluster.Labels[requirement.Key()]; has {
			return fmt.Sprintf("needs %s, and it has %s=%s", requirement.String(), requirement.Key(), value)
		}
		return fmt.Sprintf("needs %s, and it has no such label", requirement.String())
	}
	return ""
}
