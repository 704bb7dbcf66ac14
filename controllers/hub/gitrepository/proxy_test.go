package gitrepository_test

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestProxySecretRefRoutesEveryRequestThroughTheProxy(t *testing.T) {
	f := newFixture(t)
	origin, err := url.Parse(f.url)
	must(t, err)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: origin.Scheme, Host: origin.Host})
	var forwarded atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("user:word")) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		forwarded.Add(1)
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)

	f.create("repo", spec{ProxySecretRef: &meta.LocalObjectReference{Name: "proxy"}})
	f.await("repo", sourcev1.AuthenticationFailedReason, "spec.proxySecretRef")
	must(t, admin.Create(t.Context(), &corev1.Secret{
		ObjectMeta: f.meta("proxy"), StringData: map[string]string{"address": proxy.URL, "username": "user", "password": "word"},
	}))
	f.await("repo", meta.SucceededReason, f.first)
	if forwarded.Load() == 0 || forwarded.Load() != f.requests.Load() {
		t.Errorf("the proxy forwarded %d of %d requests", forwarded.Load(), f.requests.Load())
	}
}
