// Package selection decides which clusters a Placement or Projection reaches.
package selection

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
)

// Selector is a compiled ClusterSelection. The zero Selector matches nothing.
type Selector struct {
	labels labels.Selector
	names  sets.Set[string] // nil: any name
}

// Compile checks a selection. An empty selection, selector or list of names is
// an error, so that a slip cannot mean the whole fleet.
func Compile(selection v1alpha1.ClusterSelection) (Selector, error) {
	if !selection.All && selection.Selector == nil && selection.Names == nil {
		return Selector{}, errors.New("select clusters with selector or names, or write all: true")
	}
	compiled := Selector{labels: labels.Everything()}
	if selection.Names != nil {
		if len(selection.Names) == 0 {
			return Selector{}, errors.New("names is empty: list at least one cluster")
		}
		compiled.names = sets.New(selection.Names...)
	}
	if selector := selection.Selector; selector != nil {
		if len(selector.MatchLabels) == 0 && len(selector.MatchExpressions) == 0 {
			return Selector{}, errors.New("an empty selector is refused: write all: true to select every cluster")
		}
		var err error
		if compiled.labels, err = metav1.LabelSelectorAsSelector(selector); err != nil {
			return Selector{}, fmt.Errorf("invalid selector: %w", err)
		}
	}
	return compiled, nil
}

// Matches reports whether every part of the selection admits the cluster.
func (s Selector) Matches(cluster *v1alpha1.SpokeCluster) bool {
	if s.labels == nil || (s.names != nil && !s.names.Has(cluster.Name)) {
		return false
	}
	return s.labels.Matches(labels.Set(cluster.Labels))
}

// Granted reports whether objects in a hub namespace may reach clusters at all.
func Granted(namespace string) bool {
	return namespace == v1alpha1.FleetNamespace
}
