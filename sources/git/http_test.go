package git_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"pennant.dev/pennant/sources/git"
)

const (
	password    = "s3cret-pass"
	basicHeader = "Basic YWRhOnMzY3JldC1wYXNz" // ada:s3cret-pass
)

func requireHeader(name, value string) middleware {
	return intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get(name) != value {
			http.Error(w, "refused "+r.Header.Get(name), http.StatusUnauthorized)
		}
		return r.Header.Get(name) == value
	})
}

func TestPasswordsAndTokens(t *testing.T) {
	o := newOrigin(t)
	revision := "trunk@sha1:" + o.commit(files{"f": "1"})
	basic, bearer := o.serve(requireHeader("Authorization", basicHeader)), o.serve(requireHeader("Authorization", "Bearer tok"))
	for _, opts := range []git.Options{
		{URL: basic, Secret: secret("username", "ada", "password", password+"\n")},
		{URL: strings.Replace(basic, "//", "//ada:"+password+"@", 1)},
		{URL: bearer, Secret: secret("bearerToken", "tok")},
	} {
		expect(t, fetch(t, new(git.Repository), opts), revision, files{"f": "1"})
	}
	refused(t, git.Options{URL: basic}, git.ErrAuthentication, "401")
	refused(t, git.Options{URL: basic, Secret: secret("password", password)}, git.ErrAuthentication, "both username and password")

	var r git.Repository
	fetch(t, &r, git.Options{URL: bearer, Secret: secret("bearerToken", "tok")})
	if _, err := r.Fetch(t.Context(), git.Options{URL: bearer, Secret: secret("bearerToken", "revoked")}); err == nil {
		t.Error("a changed Secret was not noticed")
	}
}

func TestErrorsHoldNoCredentials(t *testing.T) {
	o := newOrigin(t)
	echo := o.serve(intercept(func(w http.ResponseWriter, r *http.Request) bool {
		_, sent, _ := r.BasicAuth()
		line := "ERR echo \x1b[2J" + r.Header.Get("Authorization") + " " + sent
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		fmt.Fprintf(w, "%04x%s", len(line)+4, line)
		return false
	}))
	for _, c := range []struct {
		opts git.Options
		kind error
		text string
	}{
		{git.Options{URL: echo, Secret: secret("username", "ada", "password", password)}, nil, "echo"},
		{git.Options{URL: echo, Secret: secret("bearerToken", password)}, nil, "echo"},
		{git.Options{URL: strings.Replace(echo, "//", "//ada:"+password+"@", 1)}, nil, "echo"},
		{git.Options{URL: strings.Replace(echo, "//", "//ada:"+password+"%zz@", 1)}, git.ErrInvalid, "must have the form"},
		{git.Options{URL: echo, Proxy: secret("address", "http://ada:"+password+"@")}, git.ErrAuthentication, "address must be"},
	} {
		text := refused(t, c.opts, c.kind, c.text)
		if strings.Contains(text, password) || strings.Contains(text, basicHeader) || strings.Contains(text, "\x1b") {
			t.Errorf("leaked: %q", text)
		}
	}
}

func TestRedirectsStayOnTheServer(t *testing.T) {
	o := newOrigin(t)
	revision := "trunk@sha1:" + o.commit(files{"f": "1"})
	var elsewhere traffic
	moves := map[string]string{"/renamed": "/repo", "/away": o.serve(elsewhere.count), "/loop": "/loop"}
	base := strings.TrimSuffix(o.serve(intercept(func(w http.ResponseWriter, r *http.Request) bool {
		to, moved := moves[strings.TrimSuffix(r.URL.Path, "/info/refs")]
		if moved {
			http.Redirect(w, r, to+"/info/refs?"+r.URL.RawQuery, http.StatusMovedPermanently)
		}
		return !moved
	}), requireHeader("Authorization", "Bearer tok")), "/repo")
	token := secret("bearerToken", "tok")

	expect(t, fetch(t, new(git.Repository), git.Options{URL: base + "/renamed", Secret: token}), revision, files{"f": "1"})
	refused(t, git.Options{URL: base + "/loop", Secret: token}, nil, "more than 5 times")
	refused(t, git.Options{URL: base + "/away", Secret: token}, nil, "redirects to another")
	if requests, _ := elsewhere.take(); requests != 0 {
		t.Errorf("the other server got %d requests", requests)
	}
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func TestPrivateCAAndClientCertificate(t *testing.T) {
	o := newOrigin(t)
	revision := "trunk@sha1:" + o.commit(files{"f": "1"})
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	certificate, key := encodePEM("CERTIFICATE", der), encodePEM("PRIVATE KEY", keyDER)

	server := httptest.NewUnstartedServer(o.handler())
	server.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	server.TLS.ClientCAs.AppendCertsFromPEM([]byte(certificate))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	url, ca := server.URL+"/repo", encodePEM("CERTIFICATE", server.Certificate().Raw)

	for _, name := range []string{"ca.crt", "caFile"} {
		opts := git.Options{URL: url, Secret: secret(name, ca, "tls.crt", certificate, "tls.key", key)}
		expect(t, fetch(t, new(git.Repository), opts), revision, files{"f": "1"})
	}
	// Coming last, these also show that one source's trust and identity do not reach another.
	refused(t, git.Options{URL: url, Secret: secret("tls.crt", certificate, "tls.key", key)}, git.ErrAuthentication, "add ca.crt")
	refused(t, git.Options{URL: url, Secret: secret("ca.crt", ca)}, nil, "fetching")
	refused(t, git.Options{URL: url, Secret: secret("ca.crt", "text")}, git.ErrAuthentication, "no PEM certificate")
}

func TestHTTPProxy(t *testing.T) {
	o := newOrigin(t)
	revision := "trunk@sha1:" + o.commit(files{"f": "1"})
	// The proxy answers by itself, and the server refuses whoever comes directly.
	proxy := strings.TrimSuffix(o.serve(requireHeader("Proxy-Authorization", basicHeader)), "/repo")
	opts := git.Options{URL: o.serve(requireHeader("Via", "proxy"))}
	refused(t, opts, git.ErrAuthentication, "401")
	opts.Proxy = secret("address", proxy, "username", "ada", "password", password)
	expect(t, fetch(t, new(git.Repository), opts), revision, files{"f": "1"})
}

func TestWebPageIsNotTakenForARepository(t *testing.T) {
	o := newOrigin(t)
	refused(t, git.Options{URL: o.serve() + "-absent"}, nil, "404")
	refused(t, git.Options{URL: o.serve(intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		fmt.Fprint(w, "<html>Sign in</html>")
		return false
	}))}, nil, "smart HTTP")
}
