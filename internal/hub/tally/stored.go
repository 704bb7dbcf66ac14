package tally

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/lru"
)

// Stored is a ProjectionTally and what it holds. Both are shared: copy them before changing them.
type Stored struct {
	*v1alpha1.ProjectionTally
	Entries Entries
}

// Set is the tallies of one Projection, sorted by name.
type Set []Stored

// Name returns the name of a replica's ProjectionTally.
func Name(projection *v1alpha1.Projection, replica string) string {
	digest := sha256.Sum256([]byte(string(projection.UID) + "/" + replica))
	return fmt.Sprintf("%s-%x", projection.Name, digest[:5])
}

// List lists the tallies under a Projection's name, with those of an earlier Projection of that name.
func List(ctx context.Context, cache client.Reader, projection client.ObjectKey) ([]v1alpha1.ProjectionTally, error) {
	var list v1alpha1.ProjectionTallyList
	err := cache.List(ctx, &list, client.InNamespace(projection.Namespace), client.MatchingLabels{v1alpha1.LabelProjection: projection.Name}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// SetOf decodes those of some tallies that belong to a Projection. One that cannot be decoded counts
// as empty, and its replica writes it again.
func SetOf(projection *v1alpha1.Projection, tallies []v1alpha1.ProjectionTally) (set Set) {
	for i := range tallies {
		object := &tallies[i]
		if !metav1.IsControlledBy(object, projection) {
			continue
		}
		known, _ := decoded.Get(object.UID)
		if known.resourceVersion != object.ResourceVersion {
			known.entries, _ = Decode(object.Spec.Data)
			Remember(Stored{object, known.entries})
		}
		set = append(set, Stored{object, known.entries})
	}
	slices.SortFunc(set, func(a, b Stored) int { return cmp.Compare(a.Name, b.Name) })
	return set
}

type decodedTally struct {
	resourceVersion string
	entries         Entries
}

// decoded has the last version of each tally, as the gateway and the controller read them all at every pass.
var decoded = lru.New[types.UID, decodedTally](64 << 20)

// Remember saves SetOf from decoding a tally that this process has written.
func Remember(stored Stored) {
	const bytesPerPart = 256
	_, size := largestSummary(stored.Entries)
	for _, entry := range stored.Entries {
		size += bytesPerPart * (1 + len(entry.Parts))
	}
	decoded.Add(stored.UID, decodedTally{stored.ResourceVersion, stored.Entries}, 3*size)
}

// Newest returns the Entry that counts for a cluster, and the tally that has it, which is nil if none does.
// So no cluster counts twice, however many replicas still have it.
func (s Set) Newest(cluster string) (newest Entry, in *v1alpha1.ProjectionTally) {
	for _, stored := range s {
		if entry, found := stored.Entries[cluster]; found && (in == nil || entry.Epoch > newest.Epoch) {
			newest, in = entry, stored.ProjectionTally
		}
	}
	if in != nil && in.Spec.Full {
		newest = newest.AsUnknown()
	}
	return newest, in
}

// Clusters returns those for which some tally has an Entry. It is never nil.
func (s Set) Clusters() sets.Set[string] {
	clusters := sets.New[string]()
	for _, stored := range s {
		for cluster := range stored.Entries {
			clusters.Insert(cluster)
		}
	}
	return clusters
}
