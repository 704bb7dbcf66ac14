package preview

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/commits"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/protocol/bundle"
)

// Hub holds the objects that were read from a live hub, for what the repository does not say.
type Hub struct {
	clusters   v1alpha1.SpokeClusterList
	sets       v1alpha1.ClusterSetList
	fleets     v1alpha1.FleetList
	placements v1alpha1.PlacementList
	windows    []v1alpha1.DeliveryWindow
	defaults   v1alpha1.PlacementDefaultsList
	// incumbents holds, for each Placement, the clusters whose Bundle is not a withdrawal.
	incumbents map[string]sets.Set[string]
	// facts holds, for each scheduled Placement, what scheduling reads of its incumbents.
	facts map[string]selection.Facts
	// rollbacks holds, for each Placement, the clusters whose Bundle is a rollback.
	rollbacks map[string][]Rollback
	reader    client.Reader
	// members is set if the hub was read with a tenant's rights. It holds the clusters of each set that grants it any.
	members map[string][]string
}

// Rollback says that a cluster is rolled back from what git has for it.
type Rollback struct {
	Cluster string
	// Statement has its earlier content. It is not verified.
	Statement bundle.Statement
}

// ReadHub reads the clusters and sets, and one namespace. It reads no Secret: a plan reads those that it needs. For a
// tenant who may not list the clusters and sets, it reads those that the namespace is granted.
func ReadHub(ctx context.Context, reader client.Reader, namespace string) (*Hub, error) {
	hub := &Hub{incumbents: map[string]sets.Set[string]{}, rollbacks: map[string][]Rollback{}, reader: reader}
	var bundles v1alpha1.BundleList
	read := func(lists ...client.ObjectList) error {
		for _, list := range lists {
			if err := reader.List(ctx, list, client.InNamespace(namespace)); meta.IsNoMatchError(err) {
				return errors.New("this cluster is no Pennant hub: pass the hub's --kubeconfig, or leave out --live")
			} else if err != nil {
				return fmt.Errorf("reading the hub: %w", err)
			}
		}
		return nil
	}
	err := read(&hub.clusters, &hub.sets)
	if apierrors.IsForbidden(err) && namespace == v1alpha1.FleetNamespace {
		err = fmt.Errorf("%w; if you are a tenant, name your namespace with -n", err)
	} else if apierrors.IsForbidden(err) {
		err = hub.readGranted(ctx, namespace)
	}
	if err == nil {
		err = read(&hub.fleets, &hub.placements, &bundles)
	}
	if err == nil {
		err = hub.readWindows(ctx, namespace)
	}
	if err != nil {
		return nil, err
	}
	// A hub of the first release has no such kind.
	if err := reader.List(ctx, &hub.defaults, client.InNamespace(namespace)); err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("reading the hub: %w", err)
	}
	hub.facts = schedulingFacts(hub.placements.Items, bundles.Items)
	for _, b := range bundles.Items {
		statement, _ := bundle.Peek(b.Spec.Envelope)
		if statement.Action == bundle.Withdraw || statement.Action == bundle.Orphan {
			continue
		}
		if statement.History.Rejected != "" {
			hub.rollbacks[b.Spec.Placement] = append(hub.rollbacks[b.Spec.Placement], Rollback{b.Spec.Cluster, statement})
		}
		if hub.incumbents[b.Spec.Placement] == nil {
			hub.incumbents[b.Spec.Placement] = sets.New[string]()
		}
		hub.incumbents[b.Spec.Placement].Insert(b.Spec.Cluster)
	}
	return hub, nil
}

// OnHub returns a Placement as the hub has it, and its rollbacks. It returns nil if there is no hub, or no such Placement.
func (f *Fleet) OnHub(name string) (*v1alpha1.Placement, []Rollback) {
	if hub := f.repository.options.Hub; hub != nil {
		if i := slices.IndexFunc(hub.placements.Items, func(p v1alpha1.Placement) bool { return p.Name == name }); i >= 0 {
			return &hub.placements.Items[i], hub.rollbacks[name]
		}
	}
	return nil, nil
}

// Archive returns the hub's Archive, which fetches nothing, or nil if there is no hub.
func (f *Fleet) Archive() *Archive {
	if hub := f.repository.options.Hub; hub != nil {
		return f.repository.Archive(hub.reader, nil)
	}
	return nil
}

// mergeInto adds to a Fleet the hub's objects and fields that a sync of the repository would leave in place.
func (h *Hub) mergeInto(f *Fleet) {
	own := h.ownFleet(f)
	if own != nil {
		f.ownSource = own.Spec.SourceRef
	}
	for i := range h.clusters.Items {
		if live := &h.clusters.Items[i]; f.Clusters[live.Name] != nil {
			mergeCluster(f.Clusters[live.Name], live)
		} else if !manages(own, live) {
			f.Clusters[live.Name] = live
		}
	}
	h.mergeWindows(f, own)
	for i := range h.sets.Items {
		if live := &h.sets.Items[i]; f.Sets[live.Name] == nil && !manages(own, live) {
			f.Sets[live.Name] = live
		}
	}
	for i := range h.defaults.Items {
		if live := &h.defaults.Items[i]; f.defaultsNamed(live.Name) == nil && !manages(own, live) {
			f.defaults = append(f.defaults, live)
		}
	}
	for i := range h.placements.Items {
		live := &h.placements.Items[i]
		if written := f.Placement(live.Name); written != nil {
			others := setByOthers(live)
			written.Labels = keepOthers(written.Labels, live.Labels, "labels", others)
			written.Annotations = keepOthers(written.Annotations, live.Annotations, "annotations", others)
			written.Spec.Suspend = written.Spec.Suspend || (live.Spec.Suspend && others("spec", "suspend"))
		} else if !manages(own, live) {
			f.otherPlacements = append(f.otherPlacements, live)
		}
	}
}

// ownFleet finds the Fleet that syncs this repository: the one with its path or,
// among several, the one that manages its objects.
func (h *Hub) ownFleet(f *Fleet) *v1alpha1.Fleet {
	var candidates []*v1alpha1.Fleet
	for i := range h.fleets.Items {
		if fleet := &h.fleets.Items[i]; path.Join(".", fleet.Spec.Path) == path.Join(".", f.repository.options.FleetPath) {
			candidates = append(candidates, fleet)
		}
	}
	for _, fleet := range candidates {
		if len(candidates) == 1 ||
			slices.ContainsFunc(h.placements.Items, func(p v1alpha1.Placement) bool { return manages(fleet, &p) && f.Defines("Placement", p.Name) }) ||
			slices.ContainsFunc(h.clusters.Items, func(c v1alpha1.SpokeCluster) bool { return manages(fleet, &c) && f.Defines("SpokeCluster", c.Name) }) {
			return fleet
		}
	}
	return nil
}

func manages(fleet *v1alpha1.Fleet, object metav1.Object) bool {
	owner, managed := commits.OwnerOf(object)
	return managed && fleet != nil && owner.UID == fleet.UID
}

func mergeCluster(written, live *v1alpha1.SpokeCluster) {
	others := setByOthers(live)
	written.Status = live.Status
	written.Labels = keepOthers(written.Labels, live.Labels, "labels", others)
	written.Annotations = keepOthers(written.Annotations, live.Annotations, "annotations", others)
	written.Spec.Suspend = written.Spec.Suspend || (live.Spec.Suspend && others("spec", "suspend"))
	if written.Spec.TimeZone == "" && others("spec", "timeZone") {
		written.Spec.TimeZone = live.Spec.TimeZone
	}
	written.Spec.Drain = written.Spec.Drain || (live.Spec.Drain && others("spec", "drain"))
	if written.Spec.Values == nil && others("spec", "values") {
		written.Spec.Values = live.Spec.Values
	}
}

// keepOthers adds to written the live labels or annotations that someone other than git has set. A sync leaves those in
// place, and removes the ones that only git had set.
func keepOthers(written, live map[string]string, section string, others func(...any) bool) map[string]string {
	if written == nil {
		written = map[string]string{}
	}
	for key, value := range live {
		if _, inGit := written[key]; !inGit && (others("metadata", section, key) || strings.HasPrefix(key, v1alpha1.LabelFleet)) {
			written[key] = value
		}
	}
	return written
}

// setByOthers returns a function that reports whether a field manager other than a Fleet has set a field.
func setByOthers(object metav1.Object) func(field ...any) bool {
	all := fieldpath.NewSet()
	for _, entry := range object.GetManagedFields() {
		var fields fieldpath.Set
		if entry.Manager != commits.FieldManager && entry.FieldsV1 != nil && fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) == nil {
			all = all.Union(&fields)
		}
	}
	return func(field ...any) bool { return all.Has(fieldpath.MakePathOrDie(field...)) }
}
