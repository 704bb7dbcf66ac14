package replicatedresource

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
)

// maxKinds is the schema's limit on status.kinds.
const maxKinds = 8

func kindOf(copied v1alpha1.CopiedKind) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(copied.APIVersion, copied.Kind)
}

// earlierKinds leaves out other versions of the template's kind, which serve the same objects.
func (p *pass) earlierKinds() (earlier []schema.GroupVersionKind) {
	for _, copied := range p.parent.Status.Kinds {
		if kind := kindOf(copied); kind.GroupKind() != p.template.kind.GroupKind() {
			earlier = append(earlier, kind)
		}
	}
	return earlier
}

// recordKind puts the template's kind in status before the first copy is made,
// so that a hub which restarts knows where to look. A kind that the account
// cannot even see is not recorded, as it could never be struck off.
func (p *pass) recordKind(ctx context.Context, s scene) error {
	expected, visible := p.expects(s.claims), len(s.current.unseen) == 0 || len(s.current.copies) > 0
	for cluster := range p.namespaces {
		visible = visible || (expected(cluster) && s.current.unseen[cluster] == nil)
	}
	if !visible {
		return nil
	}
	earlier := p.earlierKinds()
	if len(earlier) >= maxKinds {
		return stalled("TooManyKinds", "Copies of %d earlier kinds could not be removed: go back to one in status.kinds, or make a new ReplicatedResource", len(earlier))
	}
	return p.saveKinds(ctx, append(earlier, p.template.kind))
}

// lookAtEarlierKinds strikes off those of which no copy is left. One that cannot
// be looked at holds up no other.
func (p *pass) lookAtEarlierKinds(ctx context.Context, c claims) (sightings []*sighting, failure error) {
	var remaining []schema.GroupVersionKind
	for _, copied := range p.parent.Status.Kinds {
		kind := kindOf(copied)
		if kind.GroupKind() != p.template.kind.GroupKind() {
			found, err := p.look(ctx, surveyKey{kind: kind, account: p.parent.Spec.ServiceAccountName, retired: true}, p.expects(c))
			switch obstacle, _ := errors.AsType[*problem](err); {
			case obstacle != nil && obstacle.Reason == reasonKindNotServed:
				p.reportLeft("Any copies of %s are left: the hub no longer serves it in %s", kind.Kind, kind.GroupVersion())
				continue
			case err != nil:
				failure = err
			case len(found.copies)+len(found.unseen) == 0:
				continue
			default:
				sightings = append(sightings, found)
			}
		}
		remaining = append(remaining, kind)
	}
	if err := p.saveKinds(ctx, remaining); err != nil {
		return sightings, err
	}
	return sightings, failure
}

func (p *pass) saveKinds(ctx context.Context, kinds []schema.GroupVersionKind) error {
	var copied []v1alpha1.CopiedKind
	for _, kind := range kinds {
		copied = append(copied, v1alpha1.CopiedKind{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind})
	}
	if slices.Equal(copied, p.parent.Status.Kinds) {
		return nil
	}
	updated := p.parent.DeepCopy()
	updated.Status.Kinds = copied
	if err := p.client.Status().Patch(ctx, updated, client.MergeFromWithOptions(p.parent, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	p.parent = updated
	return nil
}
