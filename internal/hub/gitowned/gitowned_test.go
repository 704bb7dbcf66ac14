package gitowned

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/commits"
)

var managing = fleets{{ObjectMeta: metav1.ObjectMeta{UID: "fleet"}}}

func parse[T any](t *testing.T, text string) (object T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

// annotationsOf returns the annotations that a Fleet writes for an object in git.
func annotationsOf(t *testing.T, kind, inGit string) map[string]string {
	t.Helper()
	object := &unstructured.Unstructured{Object: parse[map[string]any](t, inGit)}
	object.SetKind(kind)
	object.SetAnnotations(map[string]string{commits.AnnotationFleetUID: "fleet"})
	if err := Annotate(object); err != nil {
		t.Fatal(err)
	}
	return object.GetAnnotations()
}

func TestAClusterIsReadAsItsFleetWillLeaveIt(t *testing.T) {
	const (
		inGit  = `{metadata: {labels: {env: prod}}, spec: {values: {gpu: true}}}`
		edited = `{metadata: {labels: {env: test}}, spec: {values: {gpu: false}}}`
	)
	withFleet, released := annotationsOf(t, "SpokeCluster", inGit), map[string]string{commits.AnnotationFleetUID: "fleet"}
	large := annotationsOf(t, "SpokeCluster", `{metadata: {labels: {env: prod}}, spec: {values: {a: `+strings.Repeat("x", maxValuesBytes)+`}}}`)
	for name, c := range map[string]struct {
		fleets      fleets
		annotations map[string]string
		onHub, want string
	}{
		"changed":               {managing, withFleet, edited, inGit},
		"removed":               {managing, withFleet, `{}`, inGit},
		"added, and not in git": {managing, annotationsOf(t, "SpokeCluster", `{}`), edited, edited},
		"suspended":             {managing, withFleet, `{spec: {suspend: true}}`, `{metadata: {labels: {env: prod}}, spec: {suspend: true, values: {gpu: true}}}`},
		"values too large":      {managing, large, edited, `{metadata: {labels: {env: prod}}, spec: {values: {gpu: false}}}`},
		"from an earlier hub":   {managing, released, edited, edited},
		"its Fleet is deleted":  {fleets{{ObjectMeta: metav1.ObjectMeta{UID: "other"}}}, withFleet, edited, edited},
	} {
		cached, want := parse[v1alpha1.SpokeCluster](t, c.onHub), parse[v1alpha1.SpokeCluster](t, c.want)
		cached.Annotations, want.Annotations = c.annotations, c.annotations
		cached.ResourceVersion, want.ResourceVersion = name, name
		got, before := cached, *cached.DeepCopy()
		c.fleets.revertCluster(&got)
		if !equality.Semantic.DeepEqual(got, want) {
			t.Errorf("%s: got %v and %+v", name, got.Labels, got.Spec)
		}
		if !equality.Semantic.DeepEqual(cached, before) {
			t.Errorf("%s: the cache's object was changed", name)
		}
	}
}

func TestAClusterThatIsAsInGitIsDecodedOnceForEachVersion(t *testing.T) {
	const inGit = `{metadata: {labels: {env: prod}}, spec: {values: {gpu: true, zone: a}}}`
	cluster := parse[v1alpha1.SpokeCluster](t, inGit)
	cluster.UID, cluster.ResourceVersion, cluster.Annotations = "edge", "1", annotationsOf(t, "SpokeCluster", inGit)
	if allocations := testing.AllocsPerRun(100, func() { managing.revertCluster(&cluster) }); allocations > 1 {
		t.Errorf("reading it again allocates %v times", allocations)
	}
	cluster.ResourceVersion, cluster.Labels = "2", map[string]string{"env": "test"}
	for range 2 {
		got := cluster
		if managing.revertCluster(&got); got.Labels["env"] != "prod" {
			t.Errorf("an edit by hand counts: %v", got.Labels)
		}
	}
}

func TestASetIsReadAsItsFleetWillLeaveIt(t *testing.T) {
	const (
		limited = `{namespace: a, identity: {type: ServiceAccount, serviceAccount: {namespace: a, name: deployer}}}`
		added   = `{namespace: b, identity: {type: Agent}}`
		inGit   = `{spec: {selector: {matchLabels: {env: prod}}, grants: [` + limited + `]}}`
	)
	for onHub, want := range map[string]string{
		`{spec: {all: true}}`: inGit,
		`{spec: {selector: {matchLabels: {env: test}}, grants: [{namespace: a, identity: {type: Agent}}]}}`: inGit,
		`{spec: {all: true, grants: [` + added + `]}}`:                                                      `{spec: {selector: {matchLabels: {env: prod}}, grants: [` + limited + `, ` + added + `]}}`,
	} {
		set := parse[v1alpha1.ClusterSet](t, onHub)
		set.Annotations = annotationsOf(t, "ClusterSet", inGit)
		managing.revertSet(&set)
		if !equality.Semantic.DeepEqual(set.Spec, parse[v1alpha1.ClusterSet](t, want).Spec) {
			t.Errorf("%s: got %+v", onHub, set.Spec)
		}
	}
}
