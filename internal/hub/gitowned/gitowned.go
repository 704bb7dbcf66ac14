// Package gitowned reads SpokeClusters and ClusterSets without the edits by hand that
// their Fleet will undo, so that no grant or selection follows such an edit.
//
// A Fleet copies what git sets into an annotation, in the same write as the fields
// themselves. Readers lay that copy over the object. This works on every replica, whereas
// the pins of package commits, which the planner uses, exist only on the leader.
// What git does not set is read as it is, and so is an object without the annotation.
//
// The objects returned share memory with the cache: copy one before changing it.
package gitowned

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/lru"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/hub/index"
)

// Annotation holds, as JSON, the labels and the spec fields that git sets.
const Annotation = "pennant.dev/from-git"

// maxValuesBytes keeps the annotation well within the API server's limit of 256 KiB.
// Larger values are not copied.
const maxValuesBytes = 64 << 10

type fromGit struct {
	Labels map[string]string `json:"labels,omitempty"`
	Spec   struct {
		v1alpha1.ClusterSetSpec
		Values *runtime.RawExtension `json:"values,omitempty"`
	} `json:"spec,omitzero"`
}

// Annotate adds the Annotation to a SpokeCluster or a ClusterSet that a Fleet is about to apply.
func Annotate(object *unstructured.Unstructured) error {
	if kind := object.GetKind(); kind != "SpokeCluster" && kind != "ClusterSet" {
		return nil
	}
	spec, err := json.Marshal(object.Object["spec"])
	if err != nil {
		return err
	}
	git := fromGit{Labels: object.GetLabels()}
	_ = json.Unmarshal(spec, &git.Spec) // The API server refuses such a spec, with a better message.
	if git.Spec.Values != nil && len(git.Spec.Values.Raw) > maxValuesBytes {
		git.Spec.Values = nil
	}
	encoded, err := json.Marshal(git)
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{Annotation: string(encoded)}))
	return err
}

// Cluster returns a SpokeCluster, or nil if there is none.
func Cluster(ctx context.Context, reader client.Reader, name string) (*v1alpha1.SpokeCluster, error) {
	found, err := index.Find[v1alpha1.SpokeCluster](ctx, reader, client.ObjectKey{Name: name})
	if found == nil || err != nil {
		return nil, err
	}
	fleets, err := listFleets(ctx, reader)
	cluster := *found
	fleets.revertCluster(&cluster)
	return &cluster, err
}

// Clusters returns all SpokeClusters.
func Clusters(ctx context.Context, reader client.Reader) ([]v1alpha1.SpokeCluster, error) {
	var list v1alpha1.SpokeClusterList
	if err := reader.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	fleets, err := listFleets(ctx, reader)
	for i := range list.Items {
		fleets.revertCluster(&list.Items[i])
	}
	return list.Items, err
}

// ClusterSets returns all ClusterSets.
func ClusterSets(ctx context.Context, reader client.Reader) (selection.Sets, error) {
	sets, err := index.ClusterSets(ctx, reader)
	if err != nil {
		return nil, err
	}
	fleets, err := listFleets(ctx, reader)
	for _, set := range sets {
		fleets.revertSet(set)
	}
	return sets, err
}

// fleets are the Fleets that may manage cluster-scoped objects.
type fleets []v1alpha1.Fleet

func listFleets(ctx context.Context, reader client.Reader) (fleets, error) {
	var list v1alpha1.FleetList
	err := reader.List(ctx, &list, client.InNamespace(v1alpha1.FleetNamespace), client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// read decodes the Annotation. It ignores that of an object whose Fleet was deleted,
// as nothing will undo an edit there.
func (f fleets) read(object metav1.Object) (git fromGit, found bool) {
	owner, _ := commits.OwnerOf(object)
	managed := slices.ContainsFunc(f, func(fleet v1alpha1.Fleet) bool { return fleet.UID == owner.UID })
	found = managed && json.Unmarshal([]byte(object.GetAnnotations()[Annotation]), &git) == nil
	return git, found
}

// unedited has the resourceVersion at which a cluster was last found to be as git has it. Nearly all are, so reading
// every cluster decodes only the annotations of those that have changed. It has room for about 30,000.
var unedited = lru.New[types.UID, string](8 << 20)

// revertCluster replaces fields of a shallow copy, and changes nothing that they point to.
func (f fleets) revertCluster(cluster *v1alpha1.SpokeCluster) {
	if version, known := unedited.Get(cluster.UID); known && version == cluster.ResourceVersion {
		return
	}
	git, found := f.read(cluster)
	if !found {
		return
	}
	merged := labels.Merge(cluster.Labels, git.Labels)
	sameValues := git.Spec.Values == nil || cluster.Spec.Values != nil && bytes.Equal(git.Spec.Values.Raw, cluster.Spec.Values.Raw)
	if sameValues && maps.Equal(merged, cluster.Labels) {
		unedited.Add(cluster.UID, cluster.ResourceVersion, len(cluster.ResourceVersion))
		return
	}
	cluster.Labels = merged
	if !sameValues {
		cluster.Spec.Values = git.Spec.Values
	}
}

// revertSet is revertCluster for a ClusterSet. Like server-side apply, it keeps a grant
// for a namespace that git does not name.
func (f fleets) revertSet(set *v1alpha1.ClusterSet) {
	git, found := f.read(set)
	if !found {
		return
	}
	spec := git.Spec.ClusterSetSpec
	for _, grant := range set.Spec.Grants {
		if !slices.ContainsFunc(git.Spec.Grants, func(other v1alpha1.Grant) bool { return other.Namespace == grant.Namespace }) {
			spec.Grants = append(spec.Grants, grant)
		}
	}
	set.Spec = spec
}
