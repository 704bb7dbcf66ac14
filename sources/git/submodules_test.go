package git_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pennant.dev/pennant/sources"
	"pennant.dev/pennant/sources/git"
)

// pin commits a submodule as it is in a clone that has not checked it out.
func (o *origin) pin(path, url, commit string) string {
	must(o.t, os.MkdirAll(filepath.Join(o.dir, path), 0o755))
	o.git("update-index", "--add", "--cacheinfo", "160000,"+commit+","+path)
	return o.commit(files{".gitmodules": fmt.Sprintf("[submodule \"m\"]\n\tpath = %s\n\turl = %s\n", path, url)})
}

func TestSubmodulesResolveAgainstTheirParent(t *testing.T) {
	onEveryProtocol(t, func(t *testing.T, o *origin, opts git.Options) {
		lib, inner := o.sibling("lib"), o.sibling("inner")
		pinned := inner.commit(files{"f": "pinned"})
		inner.commit(files{"f": "newer"})
		o.commit(files{"link": "-> vendor/lib/inner/f"})
		opts.Submodules = true
		var r git.Repository
		for _, version := range []string{"1", "2"} {
			lib.commit(files{"version": version})
			commit := o.pin("vendor/lib", "../lib", lib.pin("inner", "../inner", pinned))
			expect(t, fetch(t, &r, opts), "trunk@sha1:"+commit,
				files{"link": "pinned", "vendor/lib/inner/f": "pinned", "vendor/lib/version": version})
		}
	})
}

func TestUnfetchedSubmoduleIsAnErrorNotAnEmptyFolder(t *testing.T) {
	o := newOrigin(t)
	o.pin("vendor/lib", "../lib", strings.Repeat("a", 40))
	local, err := sources.FromDir(o.dir)
	must(t, err)
	for _, s := range []*sources.Snapshot{fetch(t, new(git.Repository), git.Options{URL: o.serve()}), local} {
		_, readErr := s.ReadFile("vendor/lib/kustomization.yaml")
		walkErr := fs.WalkDir(s, ".", func(_ string, _ fs.DirEntry, err error) error { return err })
		for _, err := range []error{readErr, walkErr} {
			if err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), `"vendor/lib" is a git submodule`) {
				t.Errorf("got %v", err)
			}
		}
	}
}

func TestUnreadableSubmoduleFailsByName(t *testing.T) {
	o := newOrigin(t)
	lib := o.sibling("lib")
	commit := lib.commit(files{"f": noise(1, 10_000)})
	opts := git.Options{URL: o.serve(), Submodules: true, Limits: git.Limits{Bytes: 15_000}}
	for _, url := range []string{"../absent", "file://" + lib.dir, lib.dir} {
		o.pin("vendor/lib", url, commit)
		refused(t, opts, nil, `submodule "vendor/lib"`)
	}
	o.commit(files{"own": noise(2, 10_000)})
	o.pin("vendor/lib", "../lib", commit)
	refused(t, opts, nil, "limit of 15000 bytes")
}

func TestOnlySubmodulesOnTheSameServerGetTheCredentials(t *testing.T) {
	o := newOrigin(t)
	lib := o.sibling("lib")
	commit := lib.commit(files{"f": "1"})
	elsewhere := lib.serve(intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if header := r.Header.Get("Authorization"); header != "" {
			t.Errorf("another server was sent %q", header)
		}
		return true
	}))
	opts := git.Options{URL: o.serve(requireHeader("Authorization", "Bearer tok")), Secret: secret("bearerToken", "tok"), Submodules: true}
	for _, url := range []string{"../lib", strings.TrimSuffix(opts.URL, "repo") + "lib", elsewhere} {
		revision := "trunk@sha1:" + o.pin("lib", url, commit)
		expect(t, fetch(t, new(git.Repository), opts), revision, files{"lib/f": "1"})
	}
}
