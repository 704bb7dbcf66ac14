package window

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/selection"
)

// State is what the windows say of one cluster. The zero State is that of a cluster which none binds.
type State struct {
	// Bound is true if some window binds it, open or not.
	Bound bool
	// Expiry is when a freeze ends, after which it may no longer be bound. It is zero if there is none.
	Expiry time.Time
	// Closure is nil while it may change. Clusters in the same zone and under the same windows share one.
	*Closure
}

// Closure is why a cluster may not change now.
type Closure struct {
	// Message names the window.
	Message string
	// Opens is zero if no opening is known. Recheck is when to ask again, or zero if time alone changes nothing.
	Opens, Recheck time.Time
	// Namespaces are those whose windows hold it.
	Namespaces []string
	// Err is set if it is closed because a window or the cluster's time zone cannot be used.
	Err error
}

// Namespace has the windows of one namespace.
type Namespace struct {
	Name    string
	Windows []*v1alpha1.DeliveryWindow
	// Awaited names a Fleet that may be changing them. Until it has finished, they hold every change.
	Awaited string
}

// Rules are the windows over one Placement at one instant. They are not safe for concurrent use.
type Rules struct {
	now time.Time
	// expiry is the first end of a Deny with a single period.
	expiry time.Time
	// groups are those of fleet and, for a tenant's Placement, of its own namespace. Each must be open.
	groups   [2]group
	closures map[situation]*Closure
	// lookups is how many more periods may be looked up in search of openings.
	lookups int
}

// group is the windows of one namespace that concern the Placement, sorted by name.
type group struct {
	namespace string
	windows   []*window
	// closed is set if it holds every cluster, whatever its windows say.
	closed *Closure
}

// situation is all of a cluster that its Closure depends on.
type situation struct {
	zone *time.Location
	// bound has a bit for each window of each group.
	bound [2]uint64
}

// For compiles the windows of fleet and of a tenant's namespace, which is zero for a Placement in fleet.
func For(placement *v1alpha1.Placement, fleet, tenant Namespace, sets selection.Sets, now time.Time) *Rules {
	r := &Rules{now: now, closures: map[situation]*Closure{}, lookups: maxLookups}
	for i, namespace := range []Namespace{fleet, tenant} {
		g := &r.groups[i]
		g.namespace = namespace.Name
		switch {
		case namespace.Awaited != "":
			g.closed = &Closure{
				Message:    fmt.Sprintf("The DeliveryWindows of Fleet %s/%s hold changes until it has been synced", g.namespace, namespace.Awaited),
				Namespaces: []string{g.namespace},
			}
		case len(namespace.Windows) > MaxPerNamespace:
			g.closed = g.unusable("Namespace "+g.namespace, TooMany(len(namespace.Windows)))
		default:
			for _, object := range namespace.Windows {
				if w := compile(object, sets); w.concerns(placement.Labels, now) {
					g.windows = append(g.windows, w)
				}
			}
			slices.SortFunc(g.windows, func(a, b *window) int { return strings.Compare(a.name, b.name) })
		}
		for _, w := range g.windows {
			if end := w.single.end; w.deny && !end.IsZero() && (r.expiry.IsZero() || end.Before(r.expiry)) {
				r.expiry = end
			}
		}
	}
	return r
}

// TooMany returns the error for a namespace with more than MaxPerNamespace windows.
func TooMany(count int) error {
	return fmt.Errorf("there are %d DeliveryWindows, and a namespace may have %d: delete those that are over", count, MaxPerNamespace)
}

func (g *group) unusable(what string, err error) *Closure {
	return &Closure{Message: fmt.Sprintf("%s holds changes until this is corrected: %v", what, err), Namespaces: []string{g.namespace}, Err: err}
}

// On returns a cluster's State. With onlyFleet, a tenant's own windows are left out.
func (r *Rules) On(cluster *v1alpha1.SpokeCluster, onlyFleet bool) State {
	s := situation{zone: time.UTC}
	var closed *Closure
	for i := range r.groups {
		if i == 0 || !onlyFleet {
			var unusable *Closure
			s.bound[i], unusable = r.groups[i].binding(cluster, &s.zone)
			closed = cmp.Or(closed, unusable)
		}
	}
	switch {
	case closed != nil:
		return State{Bound: true, Expiry: r.expiry, Closure: closed}
	case s.bound == [2]uint64{}:
		return State{}
	}
	closure, known := r.closures[s]
	if !known {
		closure = r.closure(s)
		r.closures[s] = closure
	}
	return State{Bound: true, Expiry: r.expiry, Closure: closure}
}

// binding returns the windows that bind a cluster, or why they cannot be used. It sets zone if one has a schedule.
func (g *group) binding(cluster *v1alpha1.SpokeCluster, zone **time.Location) (bound uint64, _ *Closure) {
	for i, w := range g.windows {
		binds, err := w.binds(cluster)
		if binds && err == nil && w.schedule != nil {
			if *zone, err = Zone(cluster.Spec.TimeZone); err != nil {
				err = fmt.Errorf("the SpokeCluster's spec.timeZone: %w", err)
			}
		}
		if err != nil {
			closure := g.unusable("DeliveryWindow "+w.name, err)
			if w.deny { // A freeze that is over binds nothing, however broken.
				closure.Recheck = w.single.end
			}
			return 0, closure
		}
		if binds {
			bound |= 1 << i
		}
	}
	return bound, g.closed
}
