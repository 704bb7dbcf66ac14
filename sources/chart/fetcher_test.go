package chart

import (
	"context"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"k8s.io/apimachinery/pkg/util/wait"
)

const content = "the chart"

func login() map[string][]byte {
	return map[string][]byte{"username": []byte("me"), "password": []byte("hunter2")}
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func index(location string) string {
	return fmt.Sprintf("entries: {db: [{version: 1.0.0, digest: %x, urls: [%q]}]}", sha256.Sum256([]byte(content)), location)
}

func repository(archive string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/index.yaml" {
			fmt.Fprint(w, index("db.tgz"))
		} else {
			fmt.Fprint(w, archive)
		}
	}
}

func guarded(challenge string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.Header().Set("WWW-Authenticate", challenge)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}

// expect wants the content, or else an error with the given text.
func expect(t *testing.T, fetcher *Fetcher, request Request, failure string) {
	t.Helper()
	if request.Name = "db"; request.Version == "" {
		request.Version = "1.0.0"
	}
	got, err := fetcher.Fetch(t.Context(), request)
	if (failure == "" && string(got) != content) || (failure != "" && (!strings.Contains(fmt.Sprint(err), failure) || strings.Contains(err.Error(), "hunter2"))) {
		t.Errorf("got %.20q, %v; want the error %q", got, err, failure)
	}
}

func TestACachedChartServesOnlyItsOwnScopeAndCredentials(t *testing.T) {
	server := httptest.NewTLSServer(guarded("Basic", repository(content)))
	defer server.Close()
	fetcher, secret := NewFetcher(), login()
	secret["ca.crt"] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	expect(t, fetcher, Request{URL: server.URL, Scope: "a", Secret: secret}, "")
	expect(t, fetcher, Request{URL: server.URL, Scope: "a", Secret: map[string][]byte{"ca.crt": secret["ca.crt"]}}, "401")
	server.Close()
	expect(t, fetcher, Request{URL: server.URL, Scope: "a", Secret: secret}, "")
	expect(t, fetcher, Request{URL: server.URL, Scope: "b", Secret: secret}, "cannot download")
}

func TestCredentialsGoToNoOtherHost(t *testing.T) {
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("another host got credentials")
		}
		fmt.Fprint(w, content)
	})
	for _, location := range []string{other.URL + "/db.tgz", "redirected.tgz"} {
		server := serve(t, guarded("Basic", func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/index.yaml" {
				fmt.Fprint(w, index(location))
			} else {
				http.Redirect(w, r, other.URL, http.StatusFound)
			}
		}))
		expect(t, NewFetcher(), Request{URL: server.URL, Secret: login()}, "")
	}
}

func TestBadDownloadsAndRequestsAreRefused(t *testing.T) {
	good := serve(t, repository(content)).URL
	expect(t, NewFetcher(), Request{URL: serve(t, repository("altered")).URL}, "has the digest")
	expect(t, NewFetcher(), Request{URL: serve(t, repository(strings.Repeat("x", maxArchiveSize+1))).URL}, "larger than 16 MiB")
	expect(t, NewFetcher(), Request{URL: good + "/elsewhere"}, "not a chart repository's index")
	expect(t, NewFetcher(), Request{URL: good, Version: "1.x"}, "not an exact version")
	expect(t, NewFetcher(), Request{URL: strings.Replace(good, "//", "//me:hunter2@", 1)}, "cannot hold credentials")
}

func TestAFailedDownloadIsRetried(t *testing.T) {
	var failed atomic.Bool
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !failed.Swap(true) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		repository(content)(w, r)
	})
	fetcher, request := NewFetcher(), Request{URL: server.URL, Name: "db", Version: "1.0.0"}
	if _, err := fetcher.Fetch(t.Context(), request); !errors.Is(err, ErrUnavailable) {
		t.Fatalf("got %v", err)
	}
	if err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := fetcher.Fetch(ctx, request)
		return err == nil, nil
	}); err != nil {
		t.Error(err)
	}
}

func TestChartsComeFromRegistries(t *testing.T) {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0))).ServeHTTP
	oci := func(handler http.HandlerFunc) string {
		return "oci://" + serve(t, handler).Listener.Addr().String() + "/charts"
	}
	open := oci(store)
	tag, tagErr := name.NewTag(strings.TrimPrefix(open, "oci://") + "/db:1.0.0_build")
	image, imageErr := mutate.AppendLayers(empty.Image, static.NewLayer([]byte(content), chartLayerType))
	if err := errors.Join(tagErr, imageErr, remote.Write(tag, image)); err != nil {
		t.Fatal(err)
	}
	const version = "1.0.0+build"
	expect(t, NewFetcher(), Request{URL: open, Version: version}, "")
	expect(t, NewFetcher(), Request{URL: open}, "404")
	private := oci(guarded(`Basic realm="r"`, store))
	expect(t, NewFetcher(), Request{URL: private, Version: version, Secret: login()}, "")
	expect(t, NewFetcher(), Request{URL: private, Version: version}, "401")
	expect(t, NewFetcher(), Request{Version: version, URL: oci(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/blobs/") {
			fmt.Fprint(w, strings.ToUpper(content))
		} else {
			store(w, r)
		}
	})}, "checksum")
}

func FuzzIndex(f *testing.F) {
	f.Add([]byte(index("db.tgz")))
	f.Fuzz(func(t *testing.T, text []byte) {
		if entry, err := findInIndex(text, "db", "1.0.0"); err == nil && (len(entry.URLs) == 0 || !strings.HasSuffix(entry.Version, "1.0.0")) {
			t.Errorf("found %+v", entry)
		}
	})
}
