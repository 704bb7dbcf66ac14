package replicatedresource_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"pennant.dev/pennant/api/v1alpha1"
)

func TestCopiesFollowTheSelectionAndGoWithTheirParent(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "a", "b")
	f.grant("", allVerbs)
	f.replicate(ownClusters, configMap)
	f.awaitCopies("a/copy=a", "b/copy=b")
	if got := f.awaitReason("Replicated", "2 clusters").Clusters; got != (v1alpha1.CopyCounts{Selected: 2, Ready: 2}) {
		t.Errorf("counts are %+v", got)
	}
	f.cluster("a", "test: ID, value: new")
	f.cluster("b", "value: b")
	f.cluster("c", "test: ID, value: c")
	f.awaitCopies("a/copy=new", "c/copy=c")
	f.deleteParent()
	f.awaitCopies()
}

func TestAFailingExpressionFailsOneClusterAndKeepsItsCopy(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "a", "b")
	f.grant("", allVerbs)
	f.replicate(ownClusters, configMap)
	f.awaitReason("Replicated")
	f.cluster("a", "test: ID")
	f.awaitReason("RenderFailed")
	f.replicate(ownClusters, strings.Replace(configMap, "name: copy", "name: renamed", 1))
	status := f.awaitReason("RenderFailed", "1 of 2", "ID-a", "data.value", "no such key: value")
	if len(status.Problems) != 1 || status.Problems[0].Cluster != f.id+"-a" || status.Clusters.Failed != 1 {
		t.Errorf("status is %+v", status)
	}
	f.awaitCopies("a/copy=a", "b/renamed=b")
}

func TestAFieldThatTheTemplateDropsLeavesTheCopy(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "a")
	f.grant("", allVerbs)
	for _, keys := range []string{"kept: x, dropped: x", "kept: x"} {
		f.replicate(ownClusters, "{apiVersion: v1, kind: Secret, metadata: {name: copy}, stringData: {"+keys+"}}")
		f.awaitReason("Replicated")
	}
	var secret corev1.Secret
	must(t, admin.Get(t.Context(), client.ObjectKey{Namespace: f.namespace("a"), Name: "copy"}, &secret))
	if len(secret.Data) != 1 || string(secret.Data["kept"]) != "x" {
		t.Errorf("data is %q", secret.Data)
	}
}

func TestEditedAndDeletedCopiesAreRepaired(t *testing.T) {
	t.Parallel()
	for name, scope := range map[string]string{"with rights everywhere": "", "with rights in one namespace": "a"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, "a")
			f.grant(scope, allVerbs)
			f.replicate(ownClusters, configMap)
			f.awaitReason("Replicated")
			for _, edit := range []string{`{"data":{"value":"edited","theirs":"x"}}`, `{"data":{"value":null}}`, `{"metadata":{"labels":null}}`} {
				f.patch(f.copyIn("a"), edit)
				f.awaitCopies("a/copy=a")
			}
			if data := f.copyIn("a").Data; data["theirs"] != "x" {
				t.Errorf("a field that the template does not set is gone: %v", data)
			}
			f.remove(f.copyIn("a"))
			f.awaitCopies("a/copy=a")
		})
	}
}

func TestAFightSlowsDownAndIsReported(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "a")
	f.grant("", allVerbs)
	f.replicate(ownClusters, configMap)
	f.awaitReason("Replicated")
	f.await("the fight to be noticed", func() error {
		f.patch(f.copyIn("a"), `{"data":{"value":"mine"}}`)
		found := f.key()
		must(t, admin.Get(t.Context(), client.ObjectKeyFromObject(found), found))
		return mentions(fmt.Sprint(found.Status.Problems), "Contested")
	})
	f.awaitCopies("a/copy=a")
	f.awaitReason("Replicated")
}

func TestSomeoneElsesObjectIsNeverTouched(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "a", "b")
	f.grant("", allVerbs)
	const theirs = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: cluster-ID-a, name: copy}, data: {value: theirs}}"
	f.apply(theirs)
	untouched := f.untouched("a")
	f.replicate(ownClusters, configMap)
	f.awaitReason("Conflict", "1 of 2", "cluster-ID-a/copy")
	duplicate := f.copyIn("b")
	duplicate.Name, duplicate.ResourceVersion = "duplicate", ""
	must(t, admin.Create(t.Context(), duplicate))
	f.deleteParent()
	untouched()
	f.awaitCopies("b/duplicate=b")

	f.replicate(ownClusters, configMap)
	f.awaitReason("Conflict")
	f.remove(f.copyIn("a"))
	f.awaitCopies("a/copy=a", "b/copy=b", "b/duplicate=b")
}

func TestAnObjectThatTakesACopysPlaceDuringAWriteSurvives(t *testing.T) {
	for _, method := range []string{"POST", "PATCH", "DELETE"} {
		t.Run(method, func(t *testing.T) {
			f := newFixture(t, "a")
			f.grant("", allVerbs)
			if method != "POST" {
				f.replicate(ownClusters, configMap)
				f.awaitReason("Replicated")
				f.cluster("a", "test: ID, value: second") // so that the next patch is the apply itself
				f.awaitCopies("a/copy=second")
			}
			theirs := &corev1.ConfigMap{Data: map[string]string{"value": "theirs"}}
			theirs.Namespace, theirs.Name = f.namespace("a"), "copy"
			hub.once(func() {
				_ = admin.Delete(t.Context(), theirs)
				if err := admin.Create(t.Context(), theirs.DeepCopy()); err != nil {
					t.Error(err)
				}
			}, method, f.namespace("a")+"/configmaps")
			if method == "DELETE" {
				f.deleteParent()
			} else {
				f.replicate(ownClusters, strings.Replace(configMap, " data: {", " data: {more: x, ", 1))
				f.awaitReason("Conflict")
			}
			if got := f.copyIn("a"); got.Data["value"] != "theirs" || len(got.Labels) > 0 {
				t.Errorf("it is now %v", got)
			}
		})
	}
}

func TestAKindThatArrivesLaterReplacesTheEarlierOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "a")
	f.grant("", allVerbs)
	f.replicate(ownClusters, configMap)
	f.awaitReason("Replicated")
	f.replicate(ownClusters, `{apiVersion: ID.example.com/v1, kind: Widget, metadata: {name: copy}, spec: {size: "${{ 1 + 2 }}"}}`)
	f.awaitReason("KindNotServed", "Widget")
	f.awaitCopies("a/copy=a")

	crd := f.installWidgets()
	f.awaitCopies()
	widget := &unstructured.Unstructured{}
	widget.SetAPIVersion(f.id + ".example.com/v1")
	widget.SetKind("Widget")
	must(t, admin.Get(t.Context(), client.ObjectKey{Namespace: f.namespace("a"), Name: "copy"}, widget))
	if size, _, _ := unstructured.NestedInt64(widget.Object, "spec", "size"); size != 3 {
		t.Errorf("the copy is %v", widget)
	}
	f.await("the earlier kind to be struck off", func() error {
		return mentions(fmt.Sprint(f.awaitReason("Replicated").Kinds), f.expand("[{ID.example.com/v1 Widget}]"))
	})

	f.remove(crd)
	f.awaitReason("KindNotServed")
	f.deleteParent()
	f.awaitLeft("no kind Widget")
}

func TestBadTemplatesAreExplained(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "a")
	f.grant("", allVerbs)
	for _, c := range []struct{ template, reason, words string }{
		{"{apiVersion: v1, kind: Namespace, metadata: {name: x}}", "ClusterScopedKind", "Namespace in v1 is cluster-scoped"},
		{`{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {k: "${{ cluster. }}"}}`, "InvalidTemplate", "data.k"},
		{`{apiVersion: v1, kind: ConfigMap, metadata: {name: "${{ 'a/b' }}"}}`, "RenderFailed", "metadata.name"},
		{"{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, date: {}}", "Refused", `unknown field "date"`},
		{"{apiVersion: v1, kind: Secret, metadata: {name: x}, data: {k: hunter2!}}", "Refused", "withheld"},
		{`{apiVersion: v1, kind: Secret, metadata: {name: x}, stringData: {k: "${{ 'hunter2' + cluster.labels.none }}"}}`, "RenderFailed", "ID-a"},
		{`{apiVersion: v1, kind: Secret, metadata: {name: x}, stringData: {k: "${{ hunter2"}}`, "InvalidTemplate", "stringData.k"},
	} {
		f.replicate(ownClusters, c.template)
		if status := fmt.Sprint(f.awaitReason(c.reason, c.words)); strings.Contains(status, "hunter2") || !strings.Contains(status, "Stalled") {
			t.Errorf("%s: status is %s", c.template, status)
		}
	}
}

func TestTheSchemaRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for text, words := range map[string]string{
		parent(ownClusters+", placementRefs: [{name: web}]", configMap):                          "exactly one of",
		parent("clusters: {}", configMap):                                                        "all: true",
		parent(ownClusters, "{apiVersion: v1, kind: ConfigMap, metadata: {}}"):                   "spec.template.metadata.name: Required",
		parent(ownClusters, "{apiVersion: v1, kind: Pod, metadata: {name: x, namespace: mine}}"): "spec.template.metadata.namespace",
		strings.Replace(parent(ownClusters, configMap), "Name: ID", `Name: "other:admin"`, 1):    "spec.serviceAccountName",
	} {
		object := &unstructured.Unstructured{}
		must(t, yaml.Unmarshal([]byte(f.expand(text)), object))
		must(t, mentions(fmt.Sprint(admin.Create(t.Context(), object, client.FieldValidation("Strict"))), words))
	}
}
