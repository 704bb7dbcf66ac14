package selection

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"pennant.dev/pennant/api/v1alpha1"
)

func TestASelectorAloneCannotDecideWhatHasMirrorProblems(t *testing.T) {
	for resources, refused := range map[string]bool{
		`[{kind: Pod, selector: {}}, {kind: Pod, mirror: Problems}]`:                             true,
		`[{kind: Pod, selector: {}, mirror: Problems}, {kind: Pod, namespace: a}]`:               true,
		`[{kind: Pod, selector: {}, namespace: a}, {kind: Pod, namespace: b, mirror: Problems}]`: false,
		`[{kind: Pod, namespace: a}, {kind: Pod, selector: {}, mirror: Problems}]`:               false,
		`[{kind: Pod, selector: {}}, {kind: Job, mirror: Problems}]`:                             false,
		`[{kind: Pod, selector: {}}, {kind: Pod, mirror: Fields}]`:                               false,
	} {
		var projection v1alpha1.Projection
		if err := yaml.Unmarshal([]byte("{spec: {resources: "+resources+"}}"), &projection); err != nil {
			t.Fatal(err)
		}
		if err := CheckProjection(&projection); (err != nil) != refused || refused && !strings.HasPrefix(err.Error(), "spec.resources[0].selector: ") {
			t.Errorf("%s: got %v", resources, err)
		}
	}
}

func TestAProjectionsFaultIsNamed(t *testing.T) {
	const upsync = "spec.resources[0].mirror: kinds of"
	for spec, want := range map[string]string{
		`resources: [{fields: {size: "object."}}]`:                                   "spec.resources[0].fields.size: ",
		`resources: [{fields: {"": "1"}}]`:                                           "spec.resources[0].fields: the name",
		`resources: [{}, {owned: [{health: {current: "1"}}]}]`:                       "spec.resources[1].owned[0].health: current: ",
		`resources: [{apiVersion: /v1, kind: Pod}]`:                                  "spec.resources[0].apiVersion: ",
		`resources: [{owned: [{apiVersion: /v1, kind: Pod}]}]`:                       "spec.resources[0].owned[0].apiVersion: ",
		`summary: [{value: fields.x, groupBy: "values.region"}]`:                     "spec.summary[0].groupBy: ",
		`resources: [{apiVersion: v1, kind: Secret, mirror: Upsync}]`:                upsync,
		`resources: [{apiVersion: apps/v1, mirror: Upsync}]`:                         upsync,
		`resources: [{apiVersion: gateway.networking.k8s.io/v1, mirror: Upsync}]`:    upsync,
		`resources: [{apiVersion: multicluster.x-k8s.io/v1alpha1, mirror: Upsync}]`:  upsync,
		`resources: [{apiVersion: pennant.dev/v1alpha1, mirror: Upsync}]`:            upsync,
		`resources: [{apiVersion: kustomize.toolkit.fluxcd.io/v1, mirror: Upsync}]`:  upsync,
		`resources: [{apiVersion: wgpolicyk8s.io/v1alpha2, mirror: Upsync}]`:         "",
		`resources: [{apiVersion: aquasecurity.github.io/v1alpha1, mirror: Upsync}]`: "",
	} {
		var projection v1alpha1.Projection
		if err := yaml.Unmarshal([]byte("{metadata: {namespace: fleet}, spec: {"+spec+"}}"), &projection); err != nil {
			t.Fatal(err)
		}
		err := CheckProjection(&projection)
		if (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
		if projection.Namespace = "team-a"; CheckProjection(&projection) == nil {
			t.Errorf("%s: a tenant may upsync", spec)
		}
	}
}
