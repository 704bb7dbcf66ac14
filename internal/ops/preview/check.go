package preview

import (
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/fleetrepo"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/selection"
)

// Findings returns the problems in the Fleet's objects, other than its Placements.
// Result.Findings covers Placements. previous is the version that this one replaces, or nil.
func (f *Fleet) Findings(previous *Fleet) (findings []Finding) {
	for _, object := range f.Objects {
		kind, name := object.Content.GetKind(), object.Content.GetName()
		var err error
		switch kind {
		case "ClusterSet":
			if _, err = selection.Members(f.Sets[name]); err != nil {
				err = &plan.FieldError{Field: "spec.selector", Err: err}
			}
		case "ReplicatedResource":
			if field, fault := f.checkReplicated(object, previous); fault != nil {
				err = &locatedError{field, fault}
			}
		case "DeliveryWindow":
			err = f.checkWindow(name, previous)
		case "SpokeCluster":
			err = checkTimeZone(f.Clusters[name])
		case "PlacementDefaults":
			err = checkDefaults(f.defaultsNamed(name))
		case "Notification":
			err = checkNotification(object)
		case "Projection":
			err = f.checkProjection(object, previous)
			if ref := f.unknownPlacementRef(object); ref != nil {
				findings = append(findings, f.finding(Warning, kind, name, ref, nil))
			}
		}
		if err != nil {
			findings = append(findings, f.finding(severityOf(err), kind, name, err, nil))
		} else if idle := f.idleGuard(kind, name); idle != nil {
			findings = append(findings, f.finding(Warning, kind, name, idle, nil))
		}
	}
	return findings
}

func checkNotification(object fleetrepo.Object) error {
	var notification v1alpha1.Notification
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Content.Object, &notification); err != nil {
		return err
	}
	if _, err := metav1.LabelSelectorAsSelector(notification.Spec.Placements); err != nil {
		return &plan.FieldError{Field: "spec.placements", Err: err}
	}
	return nil
}

func (f *Fleet) checkProjection(object fleetrepo.Object, previous *Fleet) error {
	var projection v1alpha1.Projection
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Defaulted().Object, &projection); err != nil {
		return err
	}
	sets := f.Sets
	if f.grantsAreUnknown() {
		sets = selection.SetsOf([]v1alpha1.ClusterSet{*standInGrant(projection.Namespace)})
	}
	_, err := selection.CompileProjection(&projection, sets)
	if err == nil && f.grantsAreUnknown() {
		return errGrantsUnknown
	}
	if errors.Is(err, selection.ErrNoSuchSet) {
		if name := projection.Spec.Clusters.ClusterSetRef.Name; f.setIsUnknown(name, previous) {
			return &plan.FieldError{Field: "spec.clusters.clusterSetRef", Err: undetermined(fmt.Sprintf("ClusterSet %s is not in the repository", name))}
		}
	}
	if err != nil {
		field, _, _ := strings.Cut(err.Error(), ":") // the message starts with the field; if not, the object's line is used
		return &locatedError{field, err}
	}
	return nil
}

func (f *Fleet) unknownPlacementRef(object fleetrepo.Object) error {
	spec, _ := object.Content.Object["spec"].(map[string]any)
	ref, _ := spec["placementRef"].(map[string]any)
	if name, follows := ref["name"].(string); follows && !f.hasPlacement(name) {
		return &plan.FieldError{Field: "spec.placementRef", Err: f.noSuchPlacement(name)}
	}
	return nil
}
