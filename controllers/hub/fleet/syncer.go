package fleet

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/fair"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/fleetrepo"
	"pennant.dev/pennant/internal/hub/gitowned"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/kube/manifest"
	"pennant.dev/pennant/sources"
)

const (
	fieldOwner = client.FieldOwner(commits.FieldManager)
	// parallelWrites keeps a commit that touches every cluster quick.
	parallelWrites = 16
)

// refusal is an error that retrying the same commit will not fix, such as an invalid object.
type refusal struct{ error }

// syncer writes one Fleet's objects, and remembers what it wrote so that a
// commit costs requests only for what it changes.
type syncer struct {
	Options
	client  client.Client
	loader  *fleetrepo.Loader
	written map[commits.Key]*objectWrite
	// folder is the version of the Fleet's folder that written is from, and namespaces are those in it.
	folder     folderVersion
	namespaces []fleetrepo.Object
	// expansions are the folders that its PlacementSets matched, which can change while it does not.
	expansions []fleetrepo.Expansion
	// expandedIn is the digest of the last snapshot that is known to have those folders.
	expandedIn string
}

// objectWrite is one object of a commit, prepared for server-side apply.
type objectWrite struct {
	fleetrepo.Object
	key commits.Key
	// body is dropped once it has been applied, and its digest stays.
	body   []byte
	digest [sha256.Size]byte
	// annotations are those in body.
	annotations map[string]string
	// checkedAt is the last resource version of the live object that was found to match.
	checkedAt string
	// stamp is the live object's once body has been applied. It is empty while the write is still needed.
	stamp commits.Stamp
	// steering holds the annotations that steeringOf last found on a Placement.
	steering map[string]string
	// liveUID is the object's UID before the write, and appliedUID after it. They differ if the write created
	// it.
	liveUID, appliedUID types.UID
}

func newSyncer(c client.Client, options Options) *syncer {
	return &syncer{Options: options, client: c, loader: fleetrepo.NewLoader(), written: map[commits.Key]*objectWrite{}}
}

// apply writes those of the commit's objects that differ on the hub, and returns the stamps of all. It writes
// none until all have passed a dry run.
func (s *syncer) apply(ctx context.Context, fleet *v1alpha1.Fleet, snapshot *sources.Snapshot) (map[commits.Key]commits.Stamp, error) {
	folder := versionOfFolder(fleet, snapshot)
	if s.stillInForce(ctx, folder) && s.sameFolders(snapshot) {
		return s.stamps(), nil
	}
	contents, err := s.loader.LoadShared(snapshot, fleet.Spec.Path, fleet.Namespace)
	if err != nil {
		return nil, &refusal{err}
	}
	all := make(map[commits.Key]*objectWrite, len(contents.Objects))
	var changed []*objectWrite
	var namespaces []fleetrepo.Object
	for _, object := range contents.Objects {
		fair.GiveWay(ctx)
		if object.Content.GetKind() == "Namespace" {
			if err := s.ensureNamespace(ctx, object); err != nil {
				return nil, err
			}
			namespaces = append(namespaces, object)
			continue
		}
		if w := s.written[keyOf(fleet, object.Content.GetKind(), object.Content)]; w != nil && w.Content == object.Content && s.folder.fleet == fleet.UID && s.asWritten(ctx, w) {
			w.Object, all[w.key] = object, w
			continue
		}
		w, err := s.prepare(ctx, fleet, object)
		if err != nil {
			return nil, err
		}
		if all[w.key] = w; w.stamp == "" {
			changed = append(changed, w)
		}
	}
	if len(changed) > 1 { // a single write is atomic by itself
		if err := s.writeAll(ctx, changed, client.DryRunAll, client.DisableReadYourWritesConsistency); err != nil {
			return nil, err
		}
	}
	if err := s.writeAll(ctx, changed); err != nil {
		return nil, err
	}
	for _, w := range changed {
		if err := s.restoreSteering(ctx, w); err != nil {
			return nil, err
		}
	}
	if err := s.clearStoredRemovalLimits(ctx, contents, all); err != nil {
		return nil, err
	}
	for _, w := range all {
		w.body = nil
	}
	s.written, s.folder, s.namespaces, s.expansions = all, folder, namespaces, contents.Expansions
	s.expandedIn = snapshot.Digest()
	return s.stamps(), nil
}

func (s *syncer) stamps() map[commits.Key]commits.Stamp {
	stamps := make(map[commits.Key]commits.Stamp, len(s.written))
	for key, w := range s.written {
		stamps[key] = w.stamp
	}
	return stamps
}

// matches reports whether a live object is as this write left it. A stamp does not cover the annotations, one of which
// holds the Fleet's UID.
func (w *objectWrite) matches(live client.Object) bool {
	for key, value := range w.annotations {
		if got, set := live.GetAnnotations()[key]; !set || got != value {
			return false
		}
	}
	return w.stamp == commits.StampOf(live)
}

// prepare adds the Fleet's labels to an object, and checks that no other Fleet manages it. It sets the stamp
// if the live object is up to date, so that it is not written.
func (s *syncer) prepare(ctx context.Context, fleet *v1alpha1.Fleet, object fleetrepo.Object) (*objectWrite, error) {
	content := object.Content.DeepCopy()
	content.SetLabels(labels.Merge(content.GetLabels(), labels.Set{v1alpha1.LabelFleet: fleet.Name, v1alpha1.LabelFleetNamespace: fleet.Namespace}))
	annotations := map[string]string{}
	maps.Copy(annotations, content.GetAnnotations())
	annotations[commits.AnnotationFleetUID] = string(fleet.UID)
	content.SetAnnotations(annotations)
	if err := gitowned.Annotate(content); err != nil {
		return nil, err
	}
	w := &objectWrite{Object: object, key: keyOf(fleet, content.GetKind(), content), annotations: content.GetAnnotations()}

	if s.Snapshots.Unavailable(w.key.Kind) {
		return nil, &refusal{w.describe(errors.New("the hub does not serve this kind: run pennant install, or upgrade Flux"))}
	}
	live := managedKinds[w.key.Kind].newObject()
	getErr := s.client.Get(ctx, client.ObjectKeyFromObject(content), live, client.UnsafeDisableDeepCopy)
	err := s.keepRestoreHold(ctx, live, content)
	if err != nil {
		return nil, err
	}
	if w.body, err = content.MarshalJSON(); err != nil {
		return nil, err
	}
	if w.digest = sha256.Sum256(w.body); getErr != nil {
		if last := s.written[w.key]; last != nil {
			w.steering = last.steering
		}
		return w, client.IgnoreNotFound(getErr)
	}
	w.steering, w.liveUID = steeringOf(live), live.GetUID()
	owner, managed := commits.OwnerOf(live)
	if managed && owner.NamespacedName != client.ObjectKeyFromObject(fleet) {
		if err := s.checkReleased(ctx, owner, w); err != nil {
			return nil, err
		}
	}
	if last := s.written[w.key]; last != nil && last.digest == w.digest && last.matches(live) {
		w.stamp = last.stamp
	} else if last == nil && clusterMatchesGit(live, content) {
		w.stamp = commits.StampOf(live)
	}
	return w, nil
}

func (s *syncer) writeAll(ctx context.Context, writes []*objectWrite, options ...client.PatchOption) error {
	options = append(options, fieldOwner, client.ForceOwnership, client.FieldValidation("Strict"))
	// One failure cancels no other write: a cancelled write may still land, and later reads of the cache would not wait for it.
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for _, w := range writes {
		group.Go(func() error {
			result := managedKinds[w.key.Kind].newObject()
			result.SetNamespace(w.Content.GetNamespace())
			result.SetName(w.Content.GetName())
			switch err := s.client.Patch(ctx, result, client.RawPatch(types.ApplyPatchType, manifest.AsYAML(w.body)), options...); {
			case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsNotFound(err), apierrors.IsForbidden(err), apierrors.IsRequestEntityTooLargeError(err):
				return &refusal{w.describe(err)}
			case err != nil:
				return w.describe(err)
			}
			w.stamp, w.appliedUID = commits.StampOf(result), result.GetUID()
			return nil
		})
	}
	return group.Wait()
}

func (w *objectWrite) describe(err error) error {
	return fmt.Errorf("%s:%d: %s %s%s: %w", w.File, w.Line, w.key.Kind, w.key.Name, w.Origin, err)
}

// checkReleased returns nil if an object may be taken from its present Fleet: that Fleet is gone, or its
// pinned commit lacks the object.
func (s *syncer) checkReleased(ctx context.Context, owner commits.Owner, w *objectWrite) error {
	var other v1alpha1.Fleet
	if err := s.client.Get(ctx, owner.NamespacedName, &other); err != nil || other.UID != owner.UID {
		return client.IgnoreNotFound(err)
	}
	commit := s.Pins.All()[owner.NamespacedName]
	if commit != nil && commit.FleetUID == owner.UID && !commit.Has(w.key) {
		return nil
	}
	// If one commit moves the object, its Fleet may just not have reached that commit yet.
	state, _ := condition.Read(other.Status.Conditions, other.Generation)
	if state.Phase == condition.Ready && (commit == nil || commit.Snapshot != s.Snapshots.LatestIn(other.Namespace)(other.Spec.SourceRef)) {
		return &handingOver{w.describe(fmt.Errorf("waiting for Fleet %s, which has it now, to reach its newest commit", owner.NamespacedName))}
	}
	return &refusal{w.describe(fmt.Errorf("it belongs to Fleet %s: remove it there, and it moves here in place", owner.NamespacedName))}
}
