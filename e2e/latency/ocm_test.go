package latency

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const (
	// ocmNamespace is the agent's on the spoke, and the cluster's on the hub.
	ocmNamespace = "ocm"
	workVersion  = "work.open-cluster-management.io/v1"
)

// ocm drives Open Cluster Management's work agent, between the hub's API server and the spoke's.
type ocm struct {
	rig *rig
	pid int
}

func startOCM(t testing.TB, r *rig) *ocm {
	hub, spoke := r.hub.kubeconfigFor(t, ocmNamespace, r.dir), r.spoke.kubeconfigFor(t, ocmNamespace, r.dir)
	o := &ocm{rig: r, pid: r.startPeer(t, workAgent, spoke, "agent",
		"--kubeconfig="+spoke, "--workload-source-config="+hub, "--spoke-cluster-name="+ocmNamespace, "--namespace="+ocmNamespace,
		"--listen="+loopback(t), "--disable-leader-election",
		// At its default of 50 a second, the limit is all that would be measured.
		"--kube-api-qps=10000", "--kube-api-burst=10000", "--hub-kube-api-qps=10000", "--hub-kube-api-burst=10000",
	)}
	// A first work shows that the agent runs, and warms it as their seeds do the others.
	warmUp := newWork(t, "warm-up", app{name: ocmNamespace}.configMap(0, firstValue))
	check(t, r.hub.Create(t.Context(), warmUp))
	o.settle(t, warmUp, 0)
	o.remove(t, warmUp)
	return o
}

func (*ocm) name() contestant { return byOCM }

func newWork[T any](t testing.TB, name string, manifests ...T) *unstructured.Unstructured {
	encoded, err := json.Marshal(manifests)
	check(t, err)
	return parse(t, `{apiVersion: %s, kind: ManifestWork, metadata: {name: %s, namespace: %s},
  spec: {deleteOption: {propagationPolicy: Orphan}, workload: {manifests: %s}}}`, workVersion, name, ocmNamespace, encoded)
}

func workOf(t testing.TB, a app) *unstructured.Unstructured {
	configs := make([]*corev1.ConfigMap, a.objects)
	for i := range configs {
		configs[i] = a.configMap(i, firstValue)
	}
	return newWork(t, a.name, configs...)
}

// workStatus is the part of a ManifestWork's status that is waited for.
type workStatus struct {
	Conditions     []metav1.Condition `json:"conditions"`
	ResourceStatus struct {
		Manifests []struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"manifests"`
	} `json:"resourceStatus"`
}

// settle waits until a work is available, and its first objects are fed back.
func (o *ocm) settle(t testing.TB, work *unstructured.Unstructured, fedBack int) {
	o.rig.await(t, "OCM to finish "+work.GetName(), func(ctx context.Context) error {
		if err := o.rig.hub.Get(ctx, client.ObjectKeyFromObject(work), work); err != nil {
			return err
		}
		var status workStatus
		fields, _ := work.Object["status"].(map[string]any)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status); err != nil {
			return err
		}
		synced := 0
		for _, manifest := range status.ResourceStatus.Manifests {
			if meta.IsStatusConditionTrue(manifest.Conditions, "StatusFeedbackSynced") {
				synced++
			}
		}
		if !meta.IsStatusConditionTrue(status.Conditions, "Available") || synced < fedBack {
			return fmt.Errorf("%d objects are fed back, and its conditions are %v", synced, status.Conditions)
		}
		return nil
	})
}

// remove is needed between trials, as OCM reads every object of a work again every 10 to 19 seconds.
func (o *ocm) remove(t testing.TB, work *unstructured.Unstructured) {
	o.rig.hub.kubectl(t, "delete", "manifestwork", "--namespace", ocmNamespace, work.GetName())
}

func (o *ocm) mirror(t testing.TB, g gadgets) (_ watch.Interface, stop func()) {
	works := make([]*unstructured.Unstructured, g.bundles)
	for i := range works {
		works[i] = newWork(t, g.bundleName(i), g.inBundle(i)...)
		var configs []any
		for _, gadget := range g.inBundle(i) {
			var config any
			check(t, yaml.Unmarshal(fmt.Appendf(nil, `{feedbackScrapeType: Watch,
  resourceIdentifier: {group: example.com, resource: gadgets, namespace: %s, name: %s},
  feedbackRules: [{type: JSONPaths, jsonPaths: [{name: step, path: .status.step}]}]}`, g.namespace, gadget.GetName()), &config))
			configs = append(configs, config)
		}
		check(t, unstructured.SetNestedSlice(works[i].Object, configs, "spec", "manifestConfigs"))
		check(t, o.rig.hub.Create(t.Context(), works[i]))
	}
	for _, work := range works {
		o.settle(t, work, g.perBundle)
	}
	return o.rig.hub.watch(t, listOf(workVersion, "ManifestWork"), ocmNamespace), func() {
		o.rig.hub.kubectl(t, "delete", "manifestworks", "--namespace", ocmNamespace, "--all")
	}
}

func (*ocm) shows(step int) func(watch.Event) bool {
	return func(event watch.Event) bool {
		return slices.ContainsFunc(items(event.Object.(*unstructured.Unstructured).Object, "status", "resourceStatus", "manifests"), func(manifest any) bool {
			return slices.ContainsFunc(items(manifest, "statusFeedback", "values"), func(value any) bool {
				got, _, _ := unstructured.NestedInt64(value.(map[string]any), "fieldValue", "integer")
				return got == int64(step)
			})
		})
	}
}

// items reads a list in place: converting a large work would add to OCM's time.
func items(object any, path ...string) []any {
	nested, _, _ := unstructured.NestedFieldNoCopy(object.(map[string]any), path...)
	list, _ := nested.([]any)
	return list
}
