package placement_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/localgit"
	"pennant.dev/pennant/internal/hub/snapshots"
	"pennant.dev/pennant/internal/hub/store"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/testing/testcluster"
	"pennant.dev/pennant/sources"
)

// limited is a hub with the Placement web, whose pruneLimit is 1, and a repository with real commits.
type limited struct {
	*hub
	web *v1alpha1.Placement
	dir string
}

// newLimited returns once the cluster has accepted the Secrets a to e.
func newLimited(t *testing.T) *limited {
	l := &limited{hub: newHub(t), dir: t.TempDir()}
	l.git("init", "--quiet")
	l.commit("a b c d e")
	l.web = l.place("web", func(p *v1alpha1.Placement) { p.Spec.PruneLimit = new(intstr.FromInt32(1)) })
	l.report("web")
	l.awaitReason("web", v1alpha1.ReasonHealthy)
	return l
}

func (l *limited) git(args ...string) {
	_, err := localgit.Run(l.t.Context(), l.dir, nil, append([]string{"-c", "user.name=a", "-c", "user.email=a@example.com"}, args...)...)
	l.check(err)
}

func (l *limited) commit(names string) {
	var manifests string
	for name := range strings.FieldsSeq(names) {
		manifests += fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: %q}}\n", name)
	}
	l.check(os.MkdirAll(filepath.Join(l.dir, "web"), 0o755))
	l.check(os.WriteFile(filepath.Join(l.dir, "web/all.yaml"), []byte(manifests), 0o644))
	l.git("add", ".")
	l.git("commit", "--quiet", "--allow-empty", "--message", names)
	l.options.Snapshots.Publish(snapshots.KeyOf(l.ns, source), must(sources.FromCommit(l.t.Context(), l.dir, must(localgit.Resolve(l.t.Context(), l.dir, "HEAD")))))
}

// loseEverything stops the hub, which loses its store and its snapshots. With an error, it cannot fetch an earlier commit.
func (l *limited) loseEverything(fetchErr error) {
	l.stop()
	l.options.Store, l.options.Snapshots = must(store.OpenDir(l.t.TempDir())), snapshots.New()
	l.options.Snapshots.FetchWith(source.Kind, func(ctx context.Context, _ snapshots.Key, revision string) (*sources.Snapshot, error) {
		if fetchErr != nil {
			return nil, fetchErr
		}
		return sources.FromCommit(ctx, l.dir, revision[strings.LastIndex(revision, ":")+1:])
	})
}

// awaitMessage returns a Placement once its Ready condition says something.
func (h *hub) awaitMessage(name, words string) *v1alpha1.Placement {
	h.t.Helper()
	p := &v1alpha1.Placement{}
	testcluster.Eventually(h.t, name+" says "+words, func() error {
		*p = v1alpha1.Placement{}
		err := admin.Get(h.t.Context(), client.ObjectKey{Namespace: h.ns, Name: name}, p)
		if state, current := condition.Read(p.Status.Conditions, p.Generation); err == nil && (!current || !strings.Contains(state.Message, words)) {
			err = fmt.Errorf("it is %+v", state)
		}
		return err
	})
	return p
}

func hasObjects(n int) func(bundle.Statement) bool {
	return func(s bundle.Statement) bool { return s.Objects == n }
}

func (l *limited) wantSigned(objects int) {
	l.t.Helper()
	if _, statement, err := l.bundle("web"); err != nil || statement.Objects != objects {
		l.t.Fatalf("%d objects are signed, want %d: %v", statement.Objects, objects, err)
	}
}

func TestAPruneIsHeldAndApprovedAcrossRestarts(t *testing.T) {
	l := newLimited(t)
	l.loseEverything(nil)
	l.commit("a b c")
	l.start()
	l.awaitMessage("web", "it deletes 2 of 5 objects from edge, and pruneLimit is 1: Secret d, Secret e")
	l.wantSigned(5)

	// The approval stands even if the hub can no longer tell what it covers.
	l.loseEverything(errors.New("git is down"))
	l.commit("a b c")
	l.approveRemoval(l.web)
	l.start()
	l.await("web", "is the approved change", hasObjects(3))
}

func TestWithoutWhatRunsOnlyAChangeToOtherObjectsIsHeld(t *testing.T) {
	l := newLimited(t)
	patch := func(spec string) {
		l.check(admin.Patch(t.Context(), l.web, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`))))
	}
	l.loseEverything(errors.New("git is down"))
	patch(`{"adoptionPolicy":"Refuse","dependsOn":[{"name":"absent"}]}`)
	l.commit("a b c d e")
	l.start()
	l.awaitReason("web", "WaitingForDependency")

	l.commit("a b c x z")
	l.awaitMessage("web", "the hub cannot tell what edge runs: its Release 1 cannot be rendered")

	l.commit("a b c d e")
	patch(`{"dependsOn":null}`)
	l.await("web", "has the change", func(s bundle.Statement) bool { return s.RefuseAdoption })
}

func TestTheDeletionsOfMissedCommitsAddUp(t *testing.T) {
	l := newLimited(t)
	l.commit("a b c d")
	l.await("web", "drops one", hasObjects(4))
	l.commit("a b c")
	l.awaitMessage("web", "it deletes 2 of 5 objects")
	l.wantSigned(4)
	l.report("web")
	l.await("web", "drops the next once the first is accepted", hasObjects(3))
}

func TestACommitDoesNotLiftTheLimitForItself(t *testing.T) {
	l := newLimited(t)
	l.loseEverything(nil)
	l.check(admin.Patch(t.Context(), l.web, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"pruneLimit":null}}`))))
	l.commit("a")
	l.start()
	l.awaitMessage("web", "pruneLimit was 1 before this change")
	l.commit("a b c d e")
	l.awaitReason("web", v1alpha1.ReasonProgressing) // The lost Secrets are signed again.
	l.commit("b")
	l.await("web", "has no limit any more", hasObjects(1))
}

func TestDefaultsAreFollowedAndNeverWrittenToTheSpec(t *testing.T) {
	h := newHub(t)
	h.push(map[string]string{"web": "a"})
	web := h.place("web")
	h.await("web", "exists", anyStatement)
	defaults := func(name string) *v1alpha1.PlacementDefaults {
		return &v1alpha1.PlacementDefaults{ObjectMeta: metav1.ObjectMeta{Namespace: h.ns, Name: name}, Spec: v1alpha1.PlacementDefaultsSpec{
			RemovalLimit: new(int32(0)),
			HealthChecks: []v1alpha1.HealthCheck{{APIVersion: "v1", Kind: "Secret", HealthRules: v1alpha1.HealthRules{Current: "true"}}},
		}}
	}
	h.create(defaults("one"))
	h.await("web", "has the default health check", func(s bundle.Statement) bool { return len(s.HealthChecks) == 1 })
	h.report("web")
	h.awaitReason("web", v1alpha1.ReasonHealthy)

	h.create(defaults("two"))
	p := h.awaitMessage("web", "the PlacementDefaults one and two both give it spec.removalLimit")
	if p.Generation != 1 || p.Status.Defaults == nil || p.Status.Defaults.From[0] != "one" {
		t.Errorf("it has the generation %d and the defaults %+v", p.Generation, p.Status.Defaults)
	}

	h.stop()
	for _, object := range []client.Object{defaults("one"), defaults("two"), web} {
		h.check(admin.Delete(t.Context(), object))
	}
	h.start()
	h.awaitMessage("web", "Withdrawing from 1 cluster (edge) needs approval")
}

func TestDefaultsThatCannotBeDecodedBlock(t *testing.T) {
	h := newHub(t)
	defaults := &v1alpha1.PlacementDefaults{ObjectMeta: metav1.ObjectMeta{Namespace: h.ns, Name: "odd"}}
	h.create(defaults)
	h.check(admin.Patch(t.Context(), defaults, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"removalLimit":4294967296}}`))))
	h.push(map[string]string{"web": "a"})
	h.place("web")
	h.awaitMessage("web", "PlacementDefaults odd: spec.removalLimit")
}
