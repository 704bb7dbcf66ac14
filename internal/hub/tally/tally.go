// Package tally counts and sums up the objects of a Projection that uses mirror: Problems, most of
// which have no ProjectedStatus.
//
// A replica keeps a Counter for each kind on each of its clusters, and stores their Parts in its
// ProjectionTally. The leader takes one Entry for each cluster from all the tallies, and adds them up.
// Parts are stored by cluster, and not merged first, so that a cluster that moves or falls silent
// needs nothing from the replica that knew its objects.
package tally

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pennant.dev/pennant/api/v1alpha1"
)

// Entries has an Entry for each cluster. Its JSON is stored. What it points to is shared, and never changed.
type Entries map[string]Entry

// Entry is what is known of one Projection's objects on one cluster.
type Entry struct {
	// Epoch rises when a replica takes the cluster over from another. The Entry with the highest counts.
	Epoch int64 `json:"epoch,omitempty"`
	// Generation is the last of the Projection for which the agent has reported on every kind.
	Generation int64  `json:"generation,omitempty"`
	Parts      []Part `json:"parts,omitempty"`
}

// Part sums up the objects of one kind on one cluster, Healthy or not. Retained results are not in it.
type Part struct {
	// Kind is as KindOf gives it.
	Kind string `json:"kind"`
	// Unknown is true if the objects are not read any more. The rest is then as last reported.
	Unknown     bool                  `json:"unknown,omitempty"`
	Objects     v1alpha1.ObjectCounts `json:"objects"`
	FieldErrors int32                 `json:"fieldErrors,omitempty"`
	FieldError  Note                  `json:"fieldError,omitzero"`
	Summaries   []Partial             `json:"summaries,omitempty"`
}

// Partial is one summary over a Part's objects.
type Partial struct {
	// ID is that of the summary's Formulas.
	ID string `json:"id"`
	// Groups are sorted by key. Without groupBy, the only key is empty.
	Groups  []Group `json:"groups,omitempty"`
	Skipped int32   `json:"skipped,omitempty"`
	Message Note    `json:"message,omitzero"`
	// SilentMessage is the Message while all the objects are Unknown.
	SilentMessage Note `json:"silentMessage,omitzero"`
	// Failure says why the summary has no value. Nothing else is set with it.
	Failure Note `json:"failure,omitzero"`
}

// Group is one group of a Partial.
type Group struct {
	Key string `json:"key,omitempty"`
	// Value combines the numbers of Counted objects.
	Value   float64 `json:"value,omitempty"`
	Counted int32   `json:"counted,omitempty"`
	Unknown int32   `json:"unknown,omitempty"`
	// Silent is how many objects the group has while all are Unknown.
	Silent int32 `json:"silent,omitempty"`
}

// Note is a message about an object. Of several, that of the first object is shown, whatever their order.
type Note struct {
	// Object is the name that its ProjectedStatus has, or would have.
	Object string `json:"object,omitempty"`
	Text   string `json:"text,omitempty"`
}

// First returns the Note to show. Either may be empty.
func (n Note) First(other Note) Note {
	if n.Text == "" || other.Text != "" && other.Object < n.Object {
		return other
	}
	return n
}

// Part returns the Part of a kind, or nil.
func (e Entry) Part(kind string) *Part {
	for i := range e.Parts {
		if e.Parts[i].Kind == kind {
			return &e.Parts[i]
		}
	}
	return nil
}

// AsUnknown returns the Entry with all its objects Unknown.
func (e Entry) AsUnknown() Entry {
	e.Parts = slices.Clone(e.Parts)
	for i := range e.Parts {
		e.Parts[i].Unknown = true
	}
	return e
}

// KindOf names a kind whatever its version, such as Deployment.apps.
func KindOf(apiVersion, kind string) string {
	return schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind().String()
}

// Kinds returns the kinds that a Projection names, with those of descendants, sorted.
func Kinds(projection *v1alpha1.Projection) (kinds []string) {
	for _, resource := range projection.Spec.Resources {
		kinds = append(kinds, KindOf(resource.APIVersion, resource.Kind))
		for _, owned := range resource.Owned {
			kinds = append(kinds, KindOf(owned.APIVersion, owned.Kind))
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// Needed reports whether a Projection uses mirror: Problems.
func Needed(projection *v1alpha1.Projection) bool {
	return slices.ContainsFunc(projection.Spec.Resources, func(r v1alpha1.ProjectedResource) bool { return r.Mirror == v1alpha1.MirrorProblems })
}
