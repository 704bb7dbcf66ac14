package commits

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
)

func TestDefaultsAreUsedOnlyAsTheirCommitHasThem(t *testing.T) {
	fleet := v1alpha1.Fleet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "apps", UID: "fleet"}}
	written := &v1alpha1.PlacementDefaults{ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: "limits", Generation: 1, Annotations: map[string]string{AnnotationFleetUID: "fleet"},
		Labels: map[string]string{v1alpha1.LabelFleet: "apps", v1alpha1.LabelFleetNamespace: "shop"},
	}}
	edited := written.DeepCopy()
	edited.Generation++
	key := Key{Kind: defaultsKind, Name: "limits"}
	has, dropped := Commit{Stamps: map[Key]Stamp{key: StampOf(written)}}, Commit{Dropped: map[Key]Fate{key: Deleted}}
	for name, test := range map[string]struct {
		commit      Commit
		namespace   string
		live        *v1alpha1.PlacementDefaults
		waits, used bool
	}{
		"as written":           {commit: has, namespace: "shop", live: written, used: true},
		"edited":               {commit: has, namespace: "shop", live: edited, waits: true, used: true},
		"deleted by hand":      {commit: has, namespace: "shop", waits: true},
		"of the next commit":   {namespace: "shop", live: written, waits: true, used: true},
		"dropped":              {commit: dropped, namespace: "shop", live: written},
		"of another namespace": {commit: has, namespace: "other"},
	} {
		pins := NewPins()
		test.commit.FleetUID = fleet.UID
		pins.Pin(types.NamespacedName{Namespace: "shop", Name: "apps"}, &test.commit)
		objects := map[string]*v1alpha1.PlacementDefaults{}
		if test.live != nil {
			objects["limits"] = test.live
		}
		a := &Alignment{Fleets: []v1alpha1.Fleet{fleet}, Pinned: pins.All()}
		if AlignDefaults(a, test.namespace, objects); (a.Awaited != "") != test.waits || (len(objects) > 0) != test.used {
			t.Errorf("%s: it waits for %q, with %d defaults", name, a.Awaited, len(objects))
		}
	}
}
