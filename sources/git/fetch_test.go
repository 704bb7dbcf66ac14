package git_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"pennant.dev/pennant/sources"
	"pennant.dev/pennant/sources/git"
)

// onEveryProtocol runs a test over HTTP and SSH, in protocol versions 2 and 0.
func onEveryProtocol(t *testing.T, test func(*testing.T, *origin, git.Options)) {
	t.Parallel()
	for name, serve := range map[string]func(*origin) git.Options{
		"http v2": func(o *origin) git.Options { return git.Options{URL: o.serve()} },
		"http v0": func(o *origin) git.Options { return git.Options{URL: o.serve(version0)} },
		"ssh v2":  func(o *origin) git.Options { return o.serveSSH(true).options() },
		"ssh v0":  func(o *origin) git.Options { return o.serveSSH(false).options() },
	} {
		t.Run(name, func(t *testing.T) {
			o := newOrigin(t)
			test(t, o, serve(o))
		})
	}
}

// noise is text that compresses to no less than half its size.
func noise(seed byte, size int) string {
	data := make([]byte, size/2)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return hex.EncodeToString(data)
}

func TestEveryKindOfRefSelectsItsCommit(t *testing.T) {
	onEveryProtocol(t, func(t *testing.T, o *origin, opts git.Options) {
		commits := map[string]string{}
		for _, step := range []struct{ content, mark string }{
			{"untagged", ""},
			{"old", "tag v1.2.0"},
			{"annotated", "tag --annotate --message=release v1.10.0"},
			{"candidate", "tag v1.11.0-rc.1"},
			{"feature", "branch feature/x"},
			{"pull", "update-ref refs/pull/7/head HEAD"},
			{"tip", "tag v2.0.0"},
		} {
			commits[step.content] = o.commit(files{"f": step.content})
			if step.mark != "" {
				o.git(strings.Fields(step.mark)...)
			}
		}
		var warm git.Repository
		for _, c := range []struct {
			ref            git.Ref
			label, content string
		}{
			{git.Ref{}, "trunk@", "tip"},
			{git.Ref{Branch: "feature/x"}, "feature/x@", "feature"},
			{git.Ref{Tag: "v1.2.0", Branch: "absent"}, "v1.2.0@", "old"},
			{git.Ref{Tag: "v1.10.0"}, "v1.10.0@", "annotated"},
			{git.Ref{SemVer: "1.x", Tag: "v2.0.0"}, "v1.10.0@", "annotated"},
			{git.Ref{Name: "refs/pull/7/head", SemVer: "*"}, "refs/pull/7/head@", "pull"},
			{git.Ref{Commit: commits["untagged"]}, "", "untagged"},
			{git.Ref{Commit: commits["old"], Branch: "absent"}, "absent@", "old"},
		} {
			opts.Ref = c.ref
			revision := c.label + "sha1:" + commits[c.content]
			expect(t, fetch(t, &warm, opts), revision, files{"f": c.content})
			again, err := new(git.Repository).FetchRevision(t.Context(), opts, revision)
			must(t, err)
			expect(t, again, revision, files{"f": c.content})
		}
	})
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	onEveryProtocol(t, func(t *testing.T, o *origin, opts git.Options) {
		refused(t, opts, nil, "empty or has no default branch")
		o.commit(files{"f": "1"})
		absent := strings.Repeat("a", 40)
		for text, ref := range map[string]git.Ref{
			"no refs/heads/trun": {Branch: "trun"},
			"no refs/tags/v1":    {Tag: "v1"},
			`range "1.x"`:        {SemVer: "1.x"},
			"commit " + absent:   {Commit: absent},
		} {
			opts.Ref = ref
			refused(t, opts, nil, text)
		}
	})
}

func TestIncrementalFetchesEqualTheWorkingTree(t *testing.T) {
	onEveryProtocol(t, func(t *testing.T, o *origin, opts git.Options) {
		var r git.Repository
		text := noise(1, 8000)
		for i, change := range []func(){
			func() {
				o.commit(files{"a/one": text, "a/two": text + "2", "b/empty": "", "b/link": "-> ../a/one", "é/.sourceignore": "*.md", "é/x.md": "x"})
			},
			func() { o.commit(files{"a/one": text + "changed"}) },
			func() { o.git("mv", "a", "c"); o.commit(files{"a": "now a file", "d": "-> c"}) },
			func() { o.git("reset", "--hard", "HEAD~2") },
			func() { o.git("checkout", "--orphan", "fresh"); o.commit(files{"a/two": text + "rewritten"}) },
			func() { o.git("rm", "-r", "."); o.commit(nil) },
		} {
			change()
			want, err := sources.FromDir(o.dir)
			must(t, err)
			got := fetch(t, &r, opts)
			if got.Digest() != want.Digest() || !strings.HasSuffix(got.Revision(), o.git("rev-parse", "HEAD")) {
				t.Fatalf("step %d: %s has digest %s, and the working tree %s", i, got.Revision(), got.Digest(), want.Digest())
			}
		}
	})
}

func TestOnlyWhatChangedIsDownloaded(t *testing.T) {
	for name, wrap := range map[string][]middleware{"v2": nil, "v0": {version0}} {
		t.Run(name, func(t *testing.T) {
			o := newOrigin(t)
			for i := range 8 {
				o.commit(files{"big": noise(byte(i), 200_000)})
			}
			var seen traffic
			var r git.Repository
			opts := git.Options{URL: o.serve(append(wrap, seen.count)...), Ref: git.Ref{SemVer: "*"}}
			o.git("tag", "--annotate", "--message=release", "v1.0.0")
			fetch(t, &r, opts)
			if _, size := seen.take(); size > 200_000 {
				t.Errorf("the first fetch took %d bytes, so it was not shallow", size)
			}
			fetch(t, &r, opts)
			if requests, size := seen.take(); requests != 1 || size > 1000 {
				t.Errorf("an unchanged annotated tag took %d requests and %d bytes", requests, size)
			}
			o.commit(files{"small": "new", "big": noise(7, 200_000) + "more"})
			o.git("tag", "v1.0.1")
			fetch(t, &r, opts)
			if requests, size := seen.take(); requests != 2 || size > 3000 {
				t.Errorf("a small change took %d requests and %d bytes", requests, size)
			}
		})
	}
}

// body returns a request's body, and leaves it to be read again.
func body(r *http.Request) string {
	data, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(data))
	return string(data)
}

func TestHintOverlapsTheDownloadWithTheLookup(t *testing.T) {
	o := newOrigin(t)
	o.commit(files{"f": "1"})
	var armed atomic.Bool
	var seen traffic
	downloading := make(chan struct{})
	opts := git.Options{URL: o.serve(intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if armed.Load() && strings.Contains(body(r), "command=fetch") {
			close(downloading)
		} else if armed.Load() {
			<-downloading
		}
		return true
	}), seen.count)}
	var r git.Repository
	fetch(t, &r, opts)
	seen.take()
	armed.Store(true)
	opts.Hint = git.Hint{Ref: "refs/heads/trunk", Commit: o.commit(files{"f": "2"})}
	expect(t, fetch(t, &r, opts), "trunk@sha1:"+opts.Hint.Commit, files{"f": "2"})
	if requests, _ := seen.take(); requests != 2 {
		t.Errorf("took %d requests, want 2", requests)
	}
}

func TestReplayedHintCannotMoveTheSourceBack(t *testing.T) {
	o := newOrigin(t)
	old, tip := o.commit(files{"f": "1"}), o.commit(files{"f": "2"})
	opts := git.Options{URL: o.serve()}
	var r git.Repository
	for _, commit := range []string{"", old, strings.Repeat("a", 40), "nonsense"} {
		opts.Hint = git.Hint{Ref: "refs/heads/trunk", Commit: commit}
		expect(t, fetch(t, &r, opts), "trunk@sha1:"+tip, files{"f": "2"})
	}
}

func TestServerThatInsistsOnMultiAck(t *testing.T) {
	o := newOrigin(t)
	opts := git.Options{URL: o.serve(version0, intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost && !strings.Contains(body(r), " multi_ack") {
			http.Error(w, "clients must support multi-ack", http.StatusBadRequest)
			return false
		}
		return true
	}))}
	var r git.Repository
	for _, content := range []string{"first", "later"} {
		commit := o.commit(files{"f": content})
		expect(t, fetch(t, &r, opts), "trunk@sha1:"+commit, files{"f": content})
	}
}

func TestServerThatStopsSpeakingVersion2(t *testing.T) {
	o := newOrigin(t)
	var downgraded atomic.Bool
	opts := git.Options{URL: o.serve(intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if downgraded.Load() {
			r.Header.Del("Git-Protocol")
		}
		return true
	}))}
	var r git.Repository
	for _, content := range []string{"first", "later"} {
		commit := o.commit(files{"f": content})
		expect(t, fetch(t, &r, opts), "trunk@sha1:"+commit, files{"f": content})
		downgraded.Store(true)
	}
}

// It measures the whole heap, so it does not run in parallel.
func TestMemoryIsSharedAndDoesNotGrowWithCommits(t *testing.T) {
	const stable, churn, commits = 2 << 20, 256 << 10, 12
	o := (&origin{t: t, root: t.TempDir()}).sibling("repo")
	o.commit(files{"stable": strings.Repeat("x", stable)})
	opts := git.Options{URL: o.serve()}
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	var r git.Repository
	first := fetch(t, &r, opts)
	before := heap()
	var last *sources.Snapshot
	for i := range commits {
		o.commit(files{"churn": fmt.Sprint(i, strings.Repeat("y", churn))})
		last = fetch(t, &r, opts)
	}
	if grown := heap() - before; grown > 4*churn {
		t.Errorf("the heap grew by %d bytes, though only %d bytes differ", grown, churn)
	}
	runtime.KeepAlive([]any{first, last, &r})
}

func TestIgnoreRulesApplyToFoldersThatDidNotChange(t *testing.T) {
	o := newOrigin(t)
	opts := git.Options{URL: o.serve()}
	var r git.Repository
	// The two folders are one git object.
	commit := o.commit(files{"a/x": "", "a/y": "", "b/x": "", "b/y": "", ".sourceignore": ".*\n/a/x"})
	expect(t, fetch(t, &r, opts), "trunk@sha1:"+commit, files{"a/y": "", "b/x": "", "b/y": ""})
	commit = o.commit(files{".sourceignore": ".*\ny"})
	expect(t, fetch(t, &r, opts), "trunk@sha1:"+commit, files{"a/x": "", "b/x": ""})
	opts.Ignore = "!/b/y\n/a"
	expect(t, fetch(t, &r, opts), "trunk@sha1:"+commit, files{"b/x": "", "b/y": ""})
}
