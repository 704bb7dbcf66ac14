package renderer

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"pennant.dev/pennant/internal/base/fair"
	"pennant.dev/pennant/internal/kube/manifest"
	"pennant.dev/pennant/renderer/internal/reads"
)

// versionsKept is how many versions of one template stay cached: several sources may hold the same path, and a commit
// may be reverted.
const versionsKept = 4

type templateKey [sha256.Size]byte

// cachedBuild is the result of a build. It is valid for any source in which the files that it read are the same.
type cachedBuild struct {
	reads reads.Log
	build *Build
	err   error
}

// Build builds a template. It returns the same Build for as long as the files that it read are unchanged, whatever else
// changes in the source. If the source has the method Hash(path string) (string, error), Build uses it to check that
// without reading the files again.
func (r *Renderer) Build(ctx context.Context, source fs.FS, template Template) (*Build, error) {
	if template.Release == nil || template.Release.Remote == nil {
		folder, err := manifest.Folder(source, template.Path)
		if err != nil {
			return nil, err
		}
		template.Path = folder
	}
	var err error
	if template.ExtraPaths, err = cleanFolders(source, template.ExtraPaths); err != nil {
		return nil, err
	}
	if template.Components, err = cleanFolders(source, template.Components); err != nil {
		return nil, err
	}
	// Kustomize reads no variable and Helm few, so the others stay out of the cache's key.
	var build *Build
	all := template.Substitution
	if template.Release != nil {
		if all != nil {
			template.Substitution = all.forChart(source, template)
		}
		build, err = r.buildRelease(ctx, source, template)
	} else {
		if all != nil {
			template.Substitution = Substitution{}
		}
		build, err = r.buildCached(ctx, source, template, nil)
	}
	if err != nil {
		return nil, err
	}
	return r.substitute(ctx, build, template, all)
}

func cleanFolders(source fs.FS, written []string) (names []string, _ error) {
	for _, one := range written {
		name, err := manifest.Folder(source, one)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

// buildCached returns a cached build, or builds the template and caches the result. The cache key covers the whole
// template, with its keys and credentials, so a build is never shared with a caller who lacks them.
func (r *Renderer) buildCached(ctx context.Context, source fs.FS, template Template, unseeded *Build) (*Build, error) {
	encoded, err := json.Marshal(template)
	if err != nil {
		return nil, err
	}
	key := templateKey(sha256.Sum256(encoded))
	if known := r.lookup(key, source); known != nil {
		return known.build, known.err
	}
	unlock, err := r.lock(ctx, key)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if known := r.lookup(key, source); known != nil {
		return known.build, known.err
	}
	recorder := reads.NewRecorder(source)
	build, err := r.build(ctx, recorder, template, unseeded)
	if err == nil {
		build.files = recorder.Digest()
	}
	if !errors.Is(err, ErrTransient) {
		r.addToCache(key, &cachedBuild{recorder.Log(), build, err})
	}
	return build, err
}

func (r *Renderer) lookup(key templateKey, source fs.FS) *cachedBuild {
	versions, _ := r.builds.Get(key)
	for _, known := range versions {
		if known.reads.Matches(source) {
			return known
		}
	}
	return nil
}

func (r *Renderer) addToCache(key templateKey, newest *cachedBuild) {
	older, _ := r.builds.Get(key)
	versions, size := []*cachedBuild{newest}, newest.size()
	for _, known := range older {
		// Old versions of a large template must not push out other templates.
		if len(versions) < versionsKept && size+known.size() < buildCacheSize/8 {
			versions, size = append(versions, known), size+known.size()
		}
	}
	r.builds.Add(key, versions, size)
}

func (o *cachedBuild) size() int {
	size := 2048 + 200*len(o.reads)
	if o.build != nil {
		size += o.build.size
	}
	return size
}

// lockKey has the tenant, as another's template with the same path may have other files, and never end.
type lockKey struct {
	tenant   string
	template templateKey
}

// lock lets one of a tenant's callers at a time build a template, so that the others find its result.
func (r *Renderer) lock(ctx context.Context, template templateKey) (unlock func(), err error) {
	key := lockKey{fair.Tenant(ctx), template}
	for ctx.Err() == nil {
		r.mu.Lock()
		done, busy := r.building[key]
		if !busy {
			done = make(chan struct{})
			r.building[key] = done
		}
		r.mu.Unlock()
		if !busy {
			return func() {
				r.mu.Lock()
				defer r.mu.Unlock()
				delete(r.building, key)
				close(done)
			}, nil
		}
		resume := fair.Yield(ctx)
		select {
		case <-done:
		case <-ctx.Done():
		}
		resume()
	}
	return nil, fmt.Errorf("%w: %w", ErrTransient, context.Cause(ctx))
}
