package summary

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/tally"
)

// objects are those of a Projection, each once: in a part if a tally has its kind on its cluster, and
// otherwise as a row. So an object whose ProjectedStatus comes and goes with its health is counted throughout.
type objects struct {
	rows  []row
	parts []part

	counts v1alpha1.ObjectCounts
	// incomplete is true if some object has a FieldError.
	incomplete bool
	// These leave out the objects that are not read any more, as mending the expression would not clear their errors.
	fieldErrors int32
	fieldError  tally.Note
	// awaited are the connected clusters that have no tally for the Projection's present spec.
	awaited []string
	full    bool
}

// part is a tally's Part. It is also Unknown if its cluster is offline.
type part struct {
	cluster string
	tally.Part
}

func objectsOf(projection *v1alpha1.Projection, in Input, connected map[string]bool, stalled bool) *objects {
	o, entries := &objects{}, tally.Entries{}
	if needed := tally.Needed(projection); needed || len(in.Tallies) > 0 {
		tallies, kinds, clusters := tally.SetOf(projection, in.Tallies), tally.Kinds(projection), in.Clusters
		if stalled { // It reaches no cluster, and keeps what it had.
			clusters = slices.Concat(in.Clusters, in.Others)
		}
		for _, cluster := range clusters {
			entry, _ := tallies.Newest(cluster.Name)
			entries[cluster.Name] = entry
			if needed && connected[cluster.Name] && entry.Generation < projection.Generation {
				o.awaited = append(o.awaited, cluster.Name)
			}
			for _, p := range entry.Parts {
				if stalled || slices.Contains(kinds, p.Kind) {
					o.addPart(part{cluster.Name, p}, connected[cluster.Name])
				}
			}
		}
		o.full = slices.ContainsFunc(tallies, func(stored tally.Stored) bool { return stored.Spec.Full })
	}
	o.rows = make([]row, 0, len(in.Statuses))
	for i := range in.Statuses {
		status := &in.Statuses[i]
		entry, object := entries[status.Spec.Cluster], status.Spec.Object
		if len(entry.Parts) == 0 || !status.Status.RemovedTime.IsZero() || entry.Part(tally.KindOf(object.APIVersion, object.Kind)) == nil {
			o.addRow(status, connected[status.Spec.Cluster])
		}
	}
	return o
}

func (o *objects) addPart(p part, connected bool) {
	p.Unknown = p.Unknown || !connected
	o.parts = append(o.parts, p)
	counts := p.Objects
	if p.Unknown {
		counts = v1alpha1.ObjectCounts{Total: counts.Total, Unknown: counts.Total}
	}
	tally.AddCounts(&o.counts, counts, 1)
	o.incomplete = o.incomplete || p.FieldErrors > 0
	if connected {
		o.fieldErrors += p.FieldErrors
		o.fieldError = o.fieldError.First(p.FieldError)
	}
}

func (o *objects) addRow(status *v1alpha1.ProjectedStatus, connected bool) {
	health, retained := status.Status.Health, !status.Status.RemovedTime.IsZero()
	// An offline cluster's objects count as Unknown at once, before their ProjectedStatuses say so.
	if !connected && !retained {
		health = v1alpha1.HealthUnknown
	}
	o.rows = append(o.rows, row{status, health})
	o.counts.Add(health)
	if !meta.IsStatusConditionTrue(status.Status.Conditions, v1alpha1.ConditionFieldError) {
		return
	}
	o.incomplete = true
	if connected && !retained {
		cause := meta.FindStatusCondition(status.Status.Conditions, v1alpha1.ConditionFieldError).Message
		o.fieldErrors++
		o.fieldError = o.fieldError.First(tally.Note{Object: status.Name, Text: tally.DescribeFieldError(status.Spec.Object, status.Spec.Cluster, cause)})
	}
}

// describeFieldErrors quotes one error, and counts the others.
func (o *objects) describeFieldErrors() string {
	if o.fieldErrors > 1 {
		return fmt.Sprintf("%s; and %d more", o.fieldError.Text, o.fieldErrors-1)
	}
	return o.fieldError.Text
}
