package fleet

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/fair"
	"pennant.dev/pennant/internal/delivery/fleetrepo"
	"pennant.dev/pennant/internal/kube/manifest"
	"pennant.dev/pennant/sources"
)

// folderVersion changes with all that a Fleet's objects are made from, except the folders that PlacementSets match. It
// is zero if that cannot be told.
type folderVersion struct {
	fleet      types.UID
	path, hash string
}

func versionOfFolder(fleet *v1alpha1.Fleet, snapshot *sources.Snapshot) folderVersion {
	path, err := manifest.Folder(snapshot, fleet.Spec.Path)
	if err != nil {
		return folderVersion{}
	}
	hash, err := snapshot.Hash(path)
	if err != nil {
		return folderVersion{}
	}
	return folderVersion{fleet.UID, path, hash}
}

// stillInForce reports whether the folder and its objects on the hub are as the last sync left them. Most commits change
// only templates, and so need not read every cluster's file again. At any doubt or error, a full sync decides.
func (s *syncer) stillInForce(ctx context.Context, folder folderVersion) bool {
	if folder == (folderVersion{}) || folder != s.folder {
		return false
	}
	for _, namespace := range s.namespaces {
		if s.ensureNamespace(ctx, namespace) != nil {
			return false
		}
	}
	for _, w := range s.written {
		fair.GiveWay(ctx)
		if !s.asWritten(ctx, w) {
			return false
		}
	}
	return true
}

// asWritten reports whether an object on the hub is as the last sync left it.
func (s *syncer) asWritten(ctx context.Context, w *objectWrite) bool {
	live := managedKinds[w.key.Kind].newObject()
	if s.Snapshots.Unavailable(w.key.Kind) || s.client.Get(ctx, client.ObjectKeyFromObject(w.Content), live, client.UnsafeDisableDeepCopy) != nil {
		return false
	}
	if live.GetResourceVersion() == w.checkedAt {
		return true
	}
	if !w.matches(live) || live.GetAnnotations()[v1alpha1.AnnotationRestoreHold] != "" {
		return false
	}
	w.steering, w.checkedAt = steeringOf(live), live.GetResourceVersion()
	return true
}

// sameFolders reports whether the PlacementSets match the folders of the last sync. It searches an unchanged snapshot
// only once.
func (s *syncer) sameFolders(snapshot *sources.Snapshot) bool {
	if snapshot.Digest() != s.expandedIn && !fleetrepo.SameFolders(s.expansions, snapshot) {
		return false
	}
	s.expandedIn = snapshot.Digest()
	return true
}

// clusterMatchesGit reports whether live is a SpokeCluster that equals content. That saves a hub that has just
// started a dry run and a write for each cluster. The match must be exact: an extra label or annotation may
// have been removed from git, and only an apply would remove it here.
func clusterMatchesGit(live client.Object, content *unstructured.Unstructured) bool {
	cluster, isCluster := live.(*v1alpha1.SpokeCluster)
	var written v1alpha1.SpokeCluster
	if !isCluster || runtime.DefaultUnstructuredConverter.FromUnstructured(content.Object, &written) != nil {
		return false
	}
	return equality.Semantic.DeepEqual(written.Spec, cluster.Spec) &&
		equality.Semantic.DeepEqual(written.ObjectMeta, metav1.ObjectMeta{Name: cluster.Name, Labels: cluster.Labels, Annotations: cluster.Annotations})
}
