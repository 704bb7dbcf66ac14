// Package prune works out which objects a change deletes from a cluster, and whether that is within a pruneLimit. The
// hub and pennant diff both use it.
package prune

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/intstr"

	"pennant.dev/pennant/internal/base/text"
)

const namesInMessage = 10

// Limits are the two that a change must keep to: its own pruneLimit, and the one before it. Nil is no limit.
type Limits struct{ Own, Earlier *intstr.IntOrString }

// Set reports whether there is any limit.
func (l Limits) Set() bool { return l.Own != nil || l.Earlier != nil }

// Exceeded describes the limit that forbids deleting so many of a cluster's objects, or returns "".
func (l Limits) Exceeded(deleted, total int) string {
	exceeds := func(limit *intstr.IntOrString) bool {
		allowed, _ := intstr.GetScaledValueFromIntOrPercent(limit, total, false) // A malformed one allows none.
		return limit != nil && deleted > allowed
	}
	switch {
	case exceeds(l.Own):
		return "pruneLimit is " + l.Own.String()
	case exceeds(l.Earlier):
		return "pruneLimit was " + l.Earlier.String() + " before this change"
	}
	return ""
}

// Deletions are the objects that a change deletes from one cluster.
type Deletions struct {
	// Total is the number of objects that the cluster runs.
	Total int
	// shared is the same for all clusters with the same builds.
	shared, own *list
}

// Count returns how many objects are deleted.
func (d Deletions) Count() int { return d.shared.size() + d.own.size() }

// Share returns "3 of 5 objects".
func (d Deletions) Share() string {
	return fmt.Sprintf("%d of %s", d.Count(), text.Count(d.Total, "object"))
}

// Names names the first objects, and counts the rest.
func (d Deletions) Names() string {
	var names []string
	for _, objects := range []*list{d.shared, d.own} {
		for i := range objects.size() {
			names = append(names, nameOf(objects.objects[i].manifest))
		}
	}
	return text.Sample(names, namesInMessage)
}
