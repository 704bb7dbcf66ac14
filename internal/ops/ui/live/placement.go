package live

import (
	"cmp"
	"iter"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/kube/health"
	"pennant.dev/pennant/internal/ops/overview"
)

// Placement is one with where it stands on each of its clusters.
type Placement struct {
	*v1alpha1.Placement
	Step overview.Step
	// Deliveries are sorted by cluster.
	Deliveries []Delivery
	// Tally counts the Deliveries.
	Tally overview.Tally

	releases []*v1alpha1.Release
}

// Delivery is where a Placement stands on one cluster.
type Delivery struct {
	overview.Delivery
	Category overview.Category
	// Cause is the same for clusters that are in the same state for the same reason.
	Cause string
}

// NewPlacement works out a Placement's deliveries from what a tenant may read, so that every viewer can share them.
func NewPlacement(object *v1alpha1.Placement, bundles []*v1alpha1.Bundle) *Placement {
	state, _ := condition.Read(object.Status.Conditions, object.Generation)
	p := &Placement{Placement: object, Step: overview.Step{Kind: Placements.Kind, Name: object.Name, State: state}}
	p.Deliveries = make([]Delivery, 0, len(bundles))
	// Most clusters say the same, and finding a cause takes regular expressions.
	known := map[[2]string]Delivery{}
	for reported, b := range overview.Reported(object, bundles) {
		if b != nil && meta.IsStatusConditionTrue(b.Status.Conditions, v1alpha1.ConditionDrifted) && overview.CategoryOf(reported.State) == overview.Healthy {
			drifted := meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionDrifted)
			reported.State, reported.Message = drifted.Reason, drifted.Message
		}
		key, general := [2]string{reported.State, reported.Message}, !strings.Contains(reported.Message, reported.Cluster)
		delivery, found := known[key]
		if found && general {
			reported.State = delivery.State
			delivery.Delivery = reported
		} else if delivery = newDelivery(reported); general {
			known[key] = delivery
		}
		p.Deliveries = append(p.Deliveries, delivery)
		p.Tally[delivery.Category]++
	}
	return p
}

func (p *Placement) alone() *overview.Namespace {
	return &overview.Namespace{Name: p.Namespace, Placements: []v1alpha1.Placement{*p.Placement}}
}

// ID tells it from the Placements of other namespaces.
func (p *Placement) ID() string { return p.Namespace + "/" + p.Name }

// On returns its Delivery to a cluster, or nil.
func (p *Placement) On(cluster string) *Delivery {
	if i, found := slices.BinarySearchFunc(p.Deliveries, cluster, func(d Delivery, name string) int { return strings.Compare(d.Cluster, name) }); found {
		return &p.Deliveries[i]
	}
	return nil
}

// Among yields each Delivery with the position of its cluster in a sorted list, or -1 if that lacks it.
func (p *Placement) Among(clusters []*Cluster) iter.Seq2[*Delivery, int] {
	return func(yield func(*Delivery, int) bool) {
		next := 0
		for i := range p.Deliveries {
			d := &p.Deliveries[i]
			found := next < len(clusters) && clusters[next].Name == d.Cluster
			if !found {
				var skipped int
				skipped, found = slices.BinarySearchFunc(clusters[next:], d.Cluster, func(c *Cluster, name string) int { return strings.Compare(c.Name, name) })
				next += skipped
			}
			position := -1
			if found {
				position, next = next, next+1
			}
			if !yield(d, position) {
				return
			}
		}
	}
}

// Category is the Placement's own, unless its clusters show a failure that the rollout tolerates or has moved past.
func (p *Placement) Category() overview.Category {
	category := p.Step.Category()
	switch {
	case p.Tally[overview.Failing] > 0:
		return overview.Failing
	case p.Suspended():
		return max(category, overview.Paused)
	case p.Tally[overview.Drifted] > 0:
		return max(category, overview.Drifted)
	}
	return category
}

func newDelivery(reported overview.Delivery) Delivery {
	// A rollout gives failing pods until its timeout to recover, and calls that progress. People need to know at once.
	if reported.State == v1alpha1.ReasonProgressing {
		reported.State = cmp.Or(health.PodFailureIn(reported.Message), reported.State)
	}
	d := Delivery{Delivery: reported, Category: overview.CategoryOf(reported.State), Cause: "healthy"}
	if d.Category != overview.Healthy {
		d.Cause = d.State + ": " + generalize(d.Message, d.Cluster)
	}
	return d
}

// incidental matches what differs between clusters that fail in the same way: a generated suffix of a name, in the
// alphabet that Kubernetes makes those from; an IPv4 address; and a count such as 0/3.
var incidental = regexp.MustCompile(`-[bcdfghjklmnpqrstvwxz2456789]{5,10}\b|\b\d+(\.\d+){3}(:\d+)?\b|\b\d+/\d+\b`)

// generalize takes the cluster's own name, and what else is incidental, out of a message.
func generalize(message, cluster string) string {
	isWord := func(text string, i int) bool {
		return 0 <= i && i < len(text) && ('a' <= text[i] && text[i] <= 'z' || 'A' <= text[i] && text[i] <= 'Z' || '0' <= text[i] && text[i] <= '9')
	}
	var general strings.Builder
	for {
		before, after, found := strings.Cut(message, cluster)
		general.WriteString(before)
		switch {
		case !found || cluster == "":
			return incidental.ReplaceAllLiteralString(general.String(), "*")
		case isWord(before, len(before)-1) || isWord(after, 0):
			general.WriteString(cluster)
		default:
			general.WriteString("*")
		}
		message = after
	}
}
