package git_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"pennant.dev/pennant/sources/git"
)

func TestInvalidSourcesAreRefusedBeforeAnyConnection(t *testing.T) {
	o := newOrigin(t)
	var seen traffic
	url := o.serve(seen.count)
	for _, opts := range []git.Options{
		{URL: "file://" + o.dir}, {URL: o.dir}, {URL: "../repo"}, {URL: "https:///repo"}, {URL: url + "?token=x"},
		{URL: strings.Replace(url, "http", "git", 1)},
		{URL: url, Ref: git.Ref{Branch: "a b\n0000"}},
		{URL: url, Ref: git.Ref{Commit: "abc123"}},
		{URL: url, Ref: git.Ref{SemVer: "newest"}},
	} {
		refused(t, opts, git.ErrInvalid, "")
	}
	if requests, _ := seen.take(); requests != 0 {
		t.Errorf("made %d requests", requests)
	}
}

// truncated passes on only the start of each response.
func truncated(size int) middleware {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			whole := httptest.NewRecorder()
			next.ServeHTTP(whole, r)
			w.Header().Set("Content-Type", whole.Header().Get("Content-Type"))
			_, _ = io.CopyN(w, whole.Body, int64(size))
		})
	}
}

func TestLimitsAreEnforcedBeforeThePackHasArrived(t *testing.T) {
	o := newOrigin(t)
	content := files{"big": noise(1, 400_000)}
	for i := range 20 {
		content[fmt.Sprint("small", i)] = fmt.Sprint(i)
	}
	o.commit(content)
	url := o.serve(truncated(100_000))
	refused(t, git.Options{URL: url}, nil, "reading the pack")
	refused(t, git.Options{URL: url, Limits: git.Limits{Bytes: 300_000}}, nil, "limit of 300000 bytes")
	refused(t, git.Options{URL: url, Limits: git.Limits{Files: 10}}, nil, "limit of 10 files")
}

func TestSmallCommitsCannotAddUpToMoreThanTheLimit(t *testing.T) {
	o := newOrigin(t)
	opts := git.Options{URL: o.serve(), Limits: git.Limits{Bytes: 15_000}}
	var r git.Repository
	o.commit(files{"a": noise(1, 10_000)})
	fetch(t, &r, opts)
	o.commit(files{"b": noise(2, 10_000)})
	if _, err := r.Fetch(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "limit of 15000 bytes") {
		t.Fatalf("got %v", err)
	}
	o.git("rm", "a")
	commit := o.commit(nil)
	expect(t, fetch(t, &r, opts), "trunk@sha1:"+commit, files{"b": noise(2, 10_000)})
}

func TestMalformedTreesAreRefused(t *testing.T) {
	o := newOrigin(t)
	blob := "100644 blob " + o.run("x", "git", "hash-object", "-w", "--stdin")
	mktree := func(entry string, names ...string) string {
		return "040000 tree " + o.run(entry+"\t"+strings.Join(names, "\n"+entry+"\t"), "git", "mktree")
	}
	repeated := blob
	for range 20 {
		repeated = mktree(repeated, strings.Split("abcdefghij", "")...)
	}
	url := o.serve()
	for text, root := range map[string]string{
		"limit of":    repeated,
		`name ".."`:   mktree(blob, ".."),
		`name "same"`: mktree(blob, "same", "same"),
	} {
		o.git("update-ref", "HEAD", o.git("commit-tree", "-m", "odd", strings.Fields(root)[2]))
		refused(t, git.Options{URL: url}, nil, text)
	}
}

func TestSilentServerIsLeftWhenTheTimeoutEnds(t *testing.T) {
	for _, scheme := range []string{"http", "https", "ssh"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			listener := listen(t)
			hungUp := make(chan struct{})
			go accept(listener, func(conn net.Conn) {
				_, _ = io.Copy(io.Discard, conn)
				close(hungUp)
			})
			key := newKey(t)
			opts := git.Options{
				URL:    scheme + "://" + listener.Addr().String() + "/repo",
				Secret: secret("identity", key.pem, "known_hosts", "* "+key.public),
			}
			// Long enough to connect on a busy machine: with no connection, nothing would hang up.
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			defer cancel()
			var r git.Repository
			if _, err := r.Fetch(ctx, opts); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "timed out") {
				t.Fatalf("got %v", err)
			}
			r.Close()
			<-hungUp
		})
	}
}
