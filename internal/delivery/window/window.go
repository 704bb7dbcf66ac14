// Package window says whether DeliveryWindows let a Placement change a cluster, and when they next will. It reads no
// clock. Whatever cannot be worked out counts as closed.
package window

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/kube/decode"
)

// MaxPerNamespace is the most DeliveryWindows that a namespace may have. A set of them is one uint64.
const MaxPerNamespace = 64

// FieldError is what is wrong with one field of a DeliveryWindow.
type FieldError struct {
	Field string
	Err   error
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Err.Error() }

func (e *FieldError) Unwrap() error { return e.Err }

// window is a compiled DeliveryWindow.
type window struct {
	// name includes the namespace.
	name string
	deny bool
	// placements and clusters are nil if it is not known which it binds. It may then bind any.
	placements labels.Selector
	clusters   *selection.Selector
	// schedule is nil for a single period.
	schedule *schedule
	duration time.Duration
	single   period
	// err is why it cannot be used.
	err error
}

// Check returns what is wrong with a window, as a *FieldError if that is one field.
func Check(object *v1alpha1.DeliveryWindow, sets selection.Sets) error {
	return compile(object, sets).err
}

// compile compiles all the parts that it can, so that a broken window holds no more than it might bind.
func compile(object *v1alpha1.DeliveryWindow, sets selection.Sets) *window {
	spec := object.Spec
	w := &window{name: object.Namespace + "/" + object.Name, deny: spec.Type != v1alpha1.WindowAllow}
	if w.err = decode.Problem(object); w.err != nil {
		return w
	}
	fail := func(field string, err error) {
		if w.err == nil {
			w.err = &FieldError{field, err}
		}
	}
	switch {
	case spec.Schedule != "" && spec.Duration != nil:
		parsed, err := parseSchedule(spec.Schedule)
		if err != nil {
			fail("spec.schedule", err)
		}
		// A Deny starts at both passes of a repeated time, or "* 0-5 * * *" would have a hole of an hour.
		w.schedule, w.duration = &schedule{cron: parsed, once: !w.deny}, spec.Duration.Duration
	case spec.From == nil || spec.Until == nil:
		fail("spec", errors.New("set either schedule and duration, or from and until"))
	case !spec.From.Before(spec.Until):
		fail("spec.until", errors.New("it must be later than spec.from"))
	default:
		w.single = period{spec.From.Time, spec.Until.Time}
	}
	if placements, err := metav1.LabelSelectorAsSelector(cmp.Or(spec.Placements, &metav1.LabelSelector{})); err != nil {
		fail("spec.placements", err)
	} else {
		w.placements = placements
	}
	if clusters, err := selection.Compile(spec.Clusters, sets); err != nil {
		fail("spec.clusters", err)
	} else {
		w.clusters = &clusters
	}
	return w
}

// concerns reports whether the window can still matter to a Placement with these labels.
func (w *window) concerns(placement labels.Set, now time.Time) bool {
	over := w.deny && !w.single.end.IsZero() && !now.Before(w.single.end)
	return !over && (w.placements == nil || w.placements.Matches(placement))
}

// binds reports whether the window binds a cluster, or might. In the latter case the error says why it cannot be used.
func (w *window) binds(cluster *v1alpha1.SpokeCluster) (bool, error) {
	if w.clusters == nil {
		return true, w.err
	}
	switch admitted, err := w.clusters.Admits(cluster); {
	case err != nil:
		return true, fmt.Errorf("spec.clusters.where cannot be evaluated for the cluster: %w", err)
	case !admitted:
		return false, nil
	}
	return true, w.err
}

// period is one stretch of a window, up to and without its end. It is zero if there is none.
type period struct{ start, end time.Time }

// next returns the first period that ends after an instant.
func (w *window) next(at time.Time, zone *time.Location) period {
	if w.schedule == nil {
		if at.Before(w.single.end) {
			return w.single
		}
		return period{}
	}
	start := w.schedule.startAfter(at.Add(-w.duration), zone)
	if start.IsZero() {
		return period{}
	}
	return period{start, start.Add(w.duration)}
}
