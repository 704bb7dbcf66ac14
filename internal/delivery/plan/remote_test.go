package plan_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
)

// packaged returns the chart db, which renders its version.
func packaged(version string) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	_ = archive.AddFS(files("db/Chart.yaml", "{apiVersion: v2, name: db, version: "+version+"}", "db/templates/a.yaml", configMap("db", "version: v{{ .Chart.Version }}")))
	_, _ = archive.Close(), zipped.Close()
	return out.Bytes()
}

func chartRepository(t *testing.T, password string) (url string, requests *atomic.Int32) {
	requests = &atomic.Int32{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if _, given, _ := r.BasicAuth(); given != password {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.URL.Path == "/index.yaml" {
			fmt.Fprint(w, "entries: {db: [{version: 1.1.0, urls: [1.1.0]}, {version: 1.0.0, urls: [1.0.0]}]}")
		} else {
			_, _ = w.Write(packaged(strings.TrimPrefix(r.URL.Path, "/")))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func TestEachClusterGetsItsVersionOfARemoteChart(t *testing.T) {
	url, _ := chartRepository(t, "hunter2")
	input := plan.Input{
		Sets:      installed,
		Placement: placement(t, `template: {path: "", chart: {url: "`+url+`", name: db, version: "${{ cluster.values.db }}", secretRef: {name: login}}}`),
		Clusters:  []*v1alpha1.SpokeCluster{cluster("a", `{"db":"1.0.0"}`), cluster("b", `{"db":"1.1.0"}`), cluster("c", `{"db":"2.0.0"}`)}, Source: files(),
	}
	if offline, _ := planner.Plan(t.Context(), input); !errors.Is(offline.Targets[0].Err, plan.ErrUndetermined) {
		t.Errorf("without the Secret: %v", offline.Targets[0].Err)
	}
	input.Secrets = func(context.Context, string) (map[string][]byte, error) {
		return map[string][]byte{"username": []byte("me"), "password": []byte("hunter2")}, nil
	}
	result, _ := planner.Plan(t.Context(), input)
	wantText(t, result.Targets[0], "v1.0.0")
	wantText(t, result.Targets[1], "v1.1.0")
	if wantError(t, result.Targets[2].Err, "does not list that version"); !errors.Is(result.Targets[2].Err, plan.ErrTransient) {
		t.Error("a failed download is not retried")
	}
	if message := result.Targets[2].Err.Error(); strings.Contains(message, plan.ErrTransient.Error()) {
		t.Errorf("the cause is not the first thing said: %s", message)
	}
}

func TestAnEarlierPlanHoldsOnlyWhileTheLoginGivesTheSameChart(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch version := map[string]string{"first": "1.0.0", "rotated": "1.0.0", "other": "1.0.0-rebuilt"}[password]; {
		case version == "":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/index.yaml":
			fmt.Fprint(w, "entries: {db: [{version: 1.0.0, urls: [db.tgz]}]}")
		default:
			_, _ = w.Write(packaged(version))
		}
	}))
	defer server.Close()
	planWith := func(password string, earlier plan.Plan) plan.Plan {
		return mustPlan(t, plan.Input{
			Sets: installed, Source: files(), Clusters: []*v1alpha1.SpokeCluster{cluster("a", "{}"), cluster("b", "{}")}, Earlier: earlier,
			Placement: placement(t, `template: {path: "", chart: {url: "`+server.URL+`", name: db, version: 1.0.0, secretRef: {name: login}}}`),
			Secrets: func(context.Context, string) (map[string][]byte, error) {
				return map[string][]byte{"username": []byte("me"), "password": []byte(password)}, nil
			},
		})
	}
	first := planWith("first", plan.Plan{})
	if !planWith("rotated", first).Targets[1].Reused {
		t.Error("the same chart was rendered again")
	}
	wantText(t, planWith("other", first).Targets[1], "v1.0.0-rebuilt")
	wantError(t, planWith("revoked", first).Targets[1].Err, "401")
}

func TestAChartThatNeedsTheHubsIdentityIsUndeterminedInAPreview(t *testing.T) {
	const spec = `template: {path: "", chart: {url: "oci://127.0.0.1:1/charts", name: db, version: 1.0.0, workloadIdentity: true%s}}`
	if err := only(t, fmt.Sprintf(spec, ""), files()).Err; !errors.Is(err, plan.ErrUndetermined) {
		t.Errorf("got %v", err)
	}
	_, err := planner.Plan(t.Context(), plan.Input{Sets: installed, Placement: placement(t, fmt.Sprintf(spec, ", secretRef: {name: login}")), Source: files()})
	wantError(t, err, "spec.template.chart.workloadIdentity", "cannot be set with secretRef")
}

func TestRemoteDependenciesFollowTheLockUnlessVendored(t *testing.T) {
	url, _ := chartRepository(t, "")
	source := chart("", "app/Chart.yaml", chartFile("web", "dependencies: [{name: db, version: 1.x, repository: '"+url+"'}]"),
		"app/Chart.lock", "dependencies: [{name: db, version: 1.0.0, repository: '"+url+"'}]")
	wantText(t, only(t, "", source), "v1.0.0")
	source["app/charts/db-1.5.0.tgz"] = files("f", string(packaged("1.5.0")))["f"]
	wantText(t, only(t, "", source), "v1.5.0")
}

func TestAValuesSchemaFetchesNothing(t *testing.T) {
	url, requests := chartRepository(t, "")
	result := planOn(t, planner, "", "", chart(configMap("a", "k: v"), "app/values.schema.json", `{"$ref": "`+url+`/schema.json"}`), cluster("a", "{}"))
	wantWarnings(t, result, "values are not checked")
	if requests.Load() != 0 {
		t.Error("the schema's reference was followed")
	}
}
