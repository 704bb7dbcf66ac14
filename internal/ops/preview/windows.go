package preview

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/delivery/window"
	"pennant.dev/pennant/internal/kube/expr"
)

// readWindows reads the DeliveryWindows that can bind a namespace. A tenant may not read those of fleet, and an older
// hub has none.
func (h *Hub) readWindows(ctx context.Context, namespace string) error {
	for _, name := range slices.Compact([]string{v1alpha1.FleetNamespace, namespace}) {
		var list v1alpha1.DeliveryWindowList
		if err := h.reader.List(ctx, &list, client.InNamespace(name)); err != nil && !apierrors.IsForbidden(err) && !meta.IsNoMatchError(err) {
			return fmt.Errorf("reading the hub: %w", err)
		}
		h.windows = append(h.windows, list.Items...)
	}
	return nil
}

// mergeWindows adds the hub's windows that a sync of the repository would leave in place.
func (h *Hub) mergeWindows(f *Fleet, own *v1alpha1.Fleet) {
	for i := range h.windows {
		live := &h.windows[i]
		if live.Namespace != f.repository.options.Namespace || !f.Defines("DeliveryWindow", live.Name) && !manages(own, live) {
			f.windows = append(f.windows, live)
		}
	}
}

func (f *Fleet) windowsIn(namespace string) window.Namespace {
	return window.Namespace{Name: namespace, Windows: slices.DeleteFunc(slices.Clone(f.windows), func(w *v1alpha1.DeliveryWindow) bool { return w.Namespace != namespace })}
}

// Windows returns the DeliveryWindows over a Placement at an instant, or nil if there are none.
func (f *Fleet) Windows(placement *v1alpha1.Placement, now time.Time) *window.Rules {
	if len(f.windows) == 0 || placement.Spec.Mode == v1alpha1.ModeObserve {
		return nil
	}
	var tenant window.Namespace
	if placement.Namespace != v1alpha1.FleetNamespace {
		tenant = f.windowsIn(placement.Namespace)
	}
	return window.For(placement, f.windowsIn(v1alpha1.FleetNamespace), tenant, f.Sets, now)
}

// OnlyTheHubKnows reports whether a window cannot be used only for lack of a ClusterSet or a property that the hub may have.
func (f *Fleet) OnlyTheHubKnows(err error) bool {
	return !f.Live() && (errors.Is(err, expr.ErrUndetermined) || errors.Is(err, selection.ErrNoSuchSet))
}

func (f *Fleet) checkWindow(name string, previous *Fleet) error {
	all := f.windowsIn(f.repository.options.Namespace).Windows
	i := slices.IndexFunc(all, func(w *v1alpha1.DeliveryWindow) bool { return w.Name == name })
	if i == 0 && len(all) > window.MaxPerNamespace {
		return window.TooMany(len(all))
	}
	err := window.Check(all[i], f.Sets)
	if ref := all[i].Spec.Clusters.ClusterSetRef; errors.Is(err, selection.ErrNoSuchSet) && f.setIsUnknown(ref.Name, previous) {
		return &plan.FieldError{Field: "spec.clusters.clusterSetRef", Err: undetermined(fmt.Sprintf("ClusterSet %s is not in the repository", ref.Name))}
	}
	if inField, ok := errors.AsType[*window.FieldError](err); ok {
		return &plan.FieldError{Field: inField.Field, Err: inField.Err}
	}
	return err
}

func checkTimeZone(cluster *v1alpha1.SpokeCluster) error {
	if _, err := window.Zone(cluster.Spec.TimeZone); err != nil {
		return &plan.FieldError{Field: "spec.timeZone", Err: err}
	}
	return nil
}
