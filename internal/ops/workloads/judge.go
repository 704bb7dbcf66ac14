package workloads

import (
	"context"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/object"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/kube/health"
	"pennant.dev/pennant/internal/kube/kinds"
)

var storageClasses = storagev1.SchemeGroupVersion.WithResource("storageclasses")

// rule is one of a Placement's healthChecks. The zero value judges by the built-in rules.
type rule struct {
	compiled *health.Rules
	err      error
}

func (r *reading) compileRules() {
	for _, check := range plan.InForce(r.placement).Spec.HealthChecks {
		found, known := r.memory.rules[check.HealthRules]
		if !known {
			found.compiled, found.err = health.CompileRules(check.HealthRules)
			r.memory.rules[check.HealthRules] = found
		}
		r.rules[schema.FromAPIVersionAndKind(check.APIVersion, check.Kind).GroupKind()] = found
	}
}

// lookUpHealth makes the two lookups that the agent makes: whether a pending claim's class waits for a pod, and whether
// a custom resource without a status will get one.
func (r *reading) lookUpHealth(ctx context.Context) error {
	for _, root := range r.roots {
		id := object.IDOf(root.ObjectReference)
		u := r.objects[id]
		if _, hasRule := r.rules[id.GroupKind]; u == nil || hasRule {
			continue
		}
		var err error
		if class := health.UnboundClass(u); class != "" {
			err = r.lookUpClass(ctx, class)
		} else if isCustom(id.GroupKind) && health.LacksStatus(u, health.Judge(u)) {
			err = r.lookUpKind(ctx, u)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) lookUpClass(ctx context.Context, name string) error {
	q := query{resource: storageClasses, name: name}
	if err := r.fetch(ctx, []query{q}); err != nil {
		return err
	}
	r.notes.addAnswer(q, r.answers[q])
	for _, class := range r.answers[q].items {
		if class.Object["volumeBindingMode"] == string(storagev1.VolumeBindingWaitForFirstConsumer) {
			r.bindsLate.Insert(name)
		}
	}
	return nil
}

// lookUpKind leaves an object's own verdict standing if the kind may not be listed.
func (r *reading) lookUpKind(ctx context.Context, u *unstructured.Unstructured) error {
	kind := u.GroupVersionKind()
	reports, known := r.memory.reportsReadiness[kind.GroupKind()]
	if !known {
		found, err := r.resolve(ctx, kind)
		if err != nil {
			return err
		}
		if found.err == nil {
			request, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			if reports, err = kinds.ReportsReadiness(request, r.spoke, u.GetNamespace(), found.GroupVersionResource); endsReading(ctx, err) {
				return err
			}
		}
		r.memory.reportsReadiness[kind.GroupKind()] = reports
	}
	if reports {
		r.awaitsStatus.Insert(kind.GroupKind())
	}
	return nil
}

// judge returns the verdict that the agent gives an object. pods are those that it owns, directly or not.
func (s *snapshot) judge(u *unstructured.Unstructured, delivered bool, pods []*unstructured.Unstructured) health.Verdict {
	kind := u.GroupVersionKind().GroupKind()
	rule, hasRule := s.rules[kind]
	switch {
	case delivered && u.GetAnnotations()[v1alpha1.AnnotationHealth] == "ignore": // A ReplicaSet has a copy of it.
		return health.Verdict{Health: v1alpha1.HealthHealthy, Message: "Ignored, by the annotation " + v1alpha1.AnnotationHealth}
	case rule.err != nil:
		return health.Verdict{Health: v1alpha1.HealthUnknown, Message: "Its health rule does not compile: " + rule.err.Error()}
	}
	verdict := rule.compiled.Judge(u)
	switch class := health.UnboundClass(u); {
	case hasRule && verdict.Health == v1alpha1.HealthHealthy:
		return verdict
	case hasRule:
	case class != "" && s.bindsLate.Has(class):
		return health.Verdict{Health: v1alpha1.HealthHealthy, Message: "Waiting for its first consumer"}
	case s.awaitsStatus.Has(kind) && health.LacksStatus(u, verdict):
		return health.Verdict{Health: v1alpha1.HealthProgressing, Message: "Waiting for a status"}
	}
	if ownedByKind[kind] == nil {
		return verdict
	}
	workload := health.Workload{Kind: kind.Kind, Name: u.GetName(), UID: u.GetUID()}
	var causes []health.Cause
	for _, pod := range pods {
		causes = append(causes, workload.CauseIn(pod, s.now))
	}
	return workload.Explain(verdict, causes, s.now)
}
