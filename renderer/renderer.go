// Package renderer turns a folder of a source, or a chart, into Kubernetes objects. It works in two steps.
// Renderer.Build runs kustomize or Helm, or reads plain manifests, once for all clusters with the same inputs.
// Build.Render then evaluates the ${{ }} expressions for each cluster.
package renderer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"

	"pennant.dev/pennant/internal/base/lru"
	"pennant.dev/pennant/internal/kube/expr"
	"pennant.dev/pennant/renderer/internal/plain"
	"pennant.dev/pennant/renderer/internal/worker"
	"pennant.dev/pennant/sources/chart"
)

// ErrTransient matches errors that a retry could fix: a worker was killed or ran
// out of time, a download failed, or the context ended. They are never cached.
var ErrTransient = worker.ErrTransient

// ErrUndetermined matches the error of a template that needs a fact about a cluster which is not known yet.
var ErrUndetermined = expr.ErrUndetermined

// Options configure a Renderer. The zero value suits a long-running program.
type Options struct {
	// Timeout limits one run of kustomize or Helm. The default is 30 seconds.
	Timeout time.Duration
	// MemoryLimit limits a worker's heap, in bytes. The default is 512 MiB. On Linux the kernel enforces it,
	// rounded up to a multiple of 64 MiB, and with at most 96 MiB more.
	MemoryLimit int64
	// Workers is the most worker processes that run at once. Half of them are kept for the hub's other
	// namespaces. The default is DefaultWorkers.
	Workers int
	// Lazy starts no worker and loads no schema until a build needs them, which
	// suits a command that runs once.
	Lazy bool
	// Decrypt is needed for templates whose Decryption has keys.
	Decrypt DecryptFunc
	// Identity is needed for remote charts that set WorkloadIdentity.
	Identity authn.Keychain
	// FetchChart, if set, returns the archives of remote charts in place of a download.
	FetchChart func(context.Context, chart.Request) ([]byte, error)
}

const (
	maxParallel    = 4
	buildCacheSize = 128 << 20
	textCacheSize  = 16 << 20
	fileCacheSize  = 64 << 20
)

// Renderer builds templates, and caches the builds. It is safe for concurrent use.
type Renderer struct {
	workers    *worker.Pool
	plain      *plain.Reader
	fetchChart func(context.Context, chart.Request) ([]byte, error)
	decrypt    DecryptFunc
	builds     *lru.Cache[templateKey, []*cachedBuild]
	texts      *lru.Cache[[sha256.Size]byte, []byte]
	// serial counts the builds.
	serial atomic.Uint64

	mu       sync.Mutex
	building map[lockKey]chan struct{}
}

// RunWorkerIfAsked turns the process into a worker if a Renderer started it as one, and then never returns. Workers are
// copies of the running program, so it must be the first call in main, and in TestMain.
func RunWorkerIfAsked() {
	if worker.IsWorker() {
		worker.Serve()
	}
}

// DefaultWorkers returns how many workers suit this machine's CPUs.
func DefaultWorkers() int {
	// One namespace gets half. That is at least two, so that one slow template cannot hold up its others.
	return 2 * min(max(runtime.GOMAXPROCS(0), 2), maxParallel)
}

// New returns a Renderer, which must be closed.
func New(options Options) *Renderer {
	if options.FetchChart == nil {
		options.FetchChart = chart.NewFetcherWithIdentity(options.Identity).Fetch
	}
	return &Renderer{
		workers: worker.NewPool(worker.Options{
			Workers:     cmp.Or(options.Workers, DefaultWorkers()),
			Timeout:     cmp.Or(options.Timeout, 30*time.Second),
			MemoryLimit: cmp.Or(options.MemoryLimit, 512<<20),
			KeepWarm:    !options.Lazy,
		}),
		fetchChart: options.FetchChart,
		decrypt:    options.Decrypt,
		plain:      plain.NewReader(fileCacheSize),
		builds:     lru.New[templateKey, []*cachedBuild](buildCacheSize),
		texts:      lru.New[[sha256.Size]byte, []byte](textCacheSize),
		building:   map[lockKey]chan struct{}{},
	}
}

// Close ends the worker processes. Builds that need one then fail with ErrTransient.
func (r *Renderer) Close() { r.workers.Close() }
