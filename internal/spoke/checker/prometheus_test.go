package checker

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/testing/promtest"
	"pennant.dev/pennant/internal/testing/testcluster"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestMeasuringThroughTheAPIServer(t *testing.T) {
	prometheus := promtest.Start(t)
	egress := must(promtest.StartEgress())
	t.Cleanup(egress.Close)
	cluster := must(testcluster.Start(t.Context(), testcluster.Options{APIServerFlags: egress.APIServerFlags()}))
	t.Cleanup(cluster.Stop)
	service, client := egress.Expose(t, cluster.Config, "prometheus", prometheus.Address), must(NewClient(cluster.Config))
	prometheus.SetErrorRatio(t, "0.25")
	ask := func(service v1alpha1.ServicePort, query, pass string) bundle.Check {
		return bundle.Check{Prometheus: v1alpha1.PrometheusQuery{Service: service, Query: query}, Pass: pass}
	}

	const two = `label_replace(vector(0.5), "pod", "a", "", "") or label_replace(vector(2), "pod", "b", "", "")`
	for name, c := range map[string]struct{ query, pass, value, failure string }{
		"a scraped value passes":     {promtest.Query, "result < 1", "0.25", ""},
		"or fails":                   {promtest.Query, "result < 0.01", "0.25", "the result 0.25 does not meet result < 0.01"},
		"a scalar":                   {"1 + 2", "result == 3", "3", ""},
		"all series pass":            {two, "result < 3", "0.5", ""},
		"one series of two fails":    {two, "result < 1", "2", `the result 2 does not meet result < 1, for {pod="b"}`},
		"no data":                    {"no_such_metric", "true", "", "no data"},
		"NaN":                        {"0 / 0", "true", "NaN", "never passes"},
		"infinity":                   {"vector(-1) / 0", "result < 1", "-Inf", "never passes"},
		"a range":                    {"error_ratio[1m]", "true", "", "gave a matrix"},
		"a string":                   {`"1"`, "true", "", "gave a string"},
		"a query that is not PromQL": {"sum(", "true", "", "parse error"},
		"an error of the condition":  {"0", "int(1) / int(result) > 0", "0", "could not be judged"},
		"a condition of no verdict":  {"1", "dyn(result)", "1", "does not meet"},
	} {
		t.Run(name, func(t *testing.T) {
			m := client.Measure(t.Context(), "", ask(service, c.query, c.pass))
			if m.Value != c.value || (m.Failure == "") != (c.failure == "") || !strings.Contains(m.Failure, c.failure) {
				t.Errorf("it gives %+v", m)
			}
		})
	}

	t.Run("a tenant needs the right to the proxy", func(t *testing.T) {
		const user = "system:serviceaccount:team:deployer"
		check := ask(service, "1", "true")
		if m := client.Measure(t.Context(), user, check); !strings.Contains(m.Failure, "needs get on services/proxy prometheus:9090 in namespace default") {
			t.Fatalf("without it: %+v", m)
		}
		rbac, named := rbacv1client.NewForConfigOrDie(cluster.Config), metav1.ObjectMeta{Name: "checks"}
		must(rbac.Roles(service.Namespace).Create(t.Context(), &rbacv1.Role{ObjectMeta: named, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"services/proxy"}, ResourceNames: []string{"prometheus:9090"}, Verbs: []string{"get"}},
		}}, metav1.CreateOptions{}))
		must(rbac.RoleBindings(service.Namespace).Create(t.Context(), &rbacv1.RoleBinding{
			ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: named.Name},
			Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "team", Name: "deployer"}},
		}, metav1.CreateOptions{}))
		testcluster.Eventually(t, "the Role to let it pass", func() error {
			if m := client.Measure(t.Context(), user, check); m.Failure != "" {
				return errors.New(m.Failure)
			}
			return nil
		})
	})

	t.Run("what is no Prometheus never passes", func(t *testing.T) {
		var followed atomic.Bool
		elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
		defer elsewhere.Close()
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Query().Get("query") {
			case "redirect":
				http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
			case "large":
				_, _ = io.WriteString(w, strings.Repeat(" ", maxResponseBytes+1))
			case "null":
				_, _ = io.WriteString(w, `{"status": "success", "data": {"resultType": "vector", "result": [null]}}`)
			default:
				_, _ = io.WriteString(w, "Hello")
			}
		}))
		defer other.Close()
		service := egress.Expose(t, cluster.Config, "other", other.Listener.Addr().String())
		for query, failure := range map[string]string{"redirect": "Service default/other:9090", "large": "over 256 KiB", "null": "not a number", "page": "not one of Prometheus"} {
			if m := client.Measure(t.Context(), "", ask(service, query, "true")); !strings.Contains(m.Failure, failure) || followed.Load() {
				t.Errorf("%s gives %+v; a redirect was followed: %t", query, m, followed.Load())
			}
		}
		service.Name = "missing"
		if m := client.Measure(t.Context(), "", ask(service, "1", "true")); !strings.Contains(m.Failure, "not found") {
			t.Errorf("a missing Service gives %+v", m)
		}
	})
}
