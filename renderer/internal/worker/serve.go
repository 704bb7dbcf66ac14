// Package worker runs kustomize and Helm in long-lived copies of the running program, so
// that a build can be limited and killed, and finds the OpenAPI schema loaded.
package worker

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"pennant.dev/pennant/internal/base/memlimit"
	"pennant.dev/pennant/renderer/internal/built"
	"pennant.dev/pennant/renderer/internal/helm"
	"pennant.dev/pennant/renderer/internal/kustomize"
	"pennant.dev/pennant/renderer/internal/variables"
)

// roleVariable is set in a worker's environment.
const roleVariable = "PENNANT_RENDER_WORKER"

const (
	exitOverMemory = 3
	// exitFatal is the Go runtime's exit code after an endless recursion or an impossible allocation.
	exitFatal = 2
	// exitRaceDetector is the race detector's, when it is the one that cannot allocate.
	exitRaceDetector = 66
)

// settings is the first message to a worker.
type settings struct {
	MemoryLimit int64
	KeepWarm    bool
}

// parentMessage is sent to a worker. It starts a build, or holds the entries that the running build asked for.
type parentMessage struct {
	Build   *kustomize.Request
	Chart   *helm.Request
	Replace *variables.Request
	Entries []kustomize.Entry
}

// workerMessage is sent to the parent. It asks for entries, or holds the result of the build.
type workerMessage struct {
	Want     []string
	Objects  []built.Object
	Chart    helm.Result
	Replaced []variables.Result
	Error    string
}

// IsWorker reports whether this process was started as a worker.
func IsWorker() bool { return os.Getenv(roleVariable) != "" }

// Serve runs the builds that the parent sends. It exits when the parent does.
func Serve() {
	if runtime.GOOS == "windows" { // It ignores TZ, and a chart must render the same dates as on the hub.
		time.Local = time.UTC
	}
	decoder, encoder := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	os.Stdout = os.Stderr
	// Kustomize downloads through the default transport. URLs in kustomizations are
	// refused before that; this stops those in a built-in plugin's own configuration.
	http.DefaultTransport = offline{}
	var settings settings
	exitIfOrphaned(decoder.Decode(&settings))
	debug.SetGCPercent(400)
	debug.SetMaxStack(int(settings.MemoryLimit / 2))
	debug.SetMemoryLimit(settings.MemoryLimit * 3 / 4)
	// watchMemory sees an allocation only once it has been made, so the kernel must refuse a large one.
	limitErr := memlimit.Enforce(settings.MemoryLimit)

	messages := make(chan parentMessage)
	go func() {
		for { // always reading, so that the parent's death is noticed in mid-build too
			var next parentMessage
			exitIfOrphaned(decoder.Decode(&next))
			messages <- next
		}
	}()
	fetch := func(names []string) []kustomize.Entry {
		exitIfOrphaned(encoder.Encode(workerMessage{Want: names}))
		return (<-messages).Entries
	}
	builder := kustomize.NewBuilder(settings.MemoryLimit)
	for {
		if settings.KeepWarm {
			kustomize.Warm()
		}
		shrink := time.AfterFunc(5*time.Second, debug.FreeOSMemory)
		next := <-messages
		shrink.Stop()
		done := make(chan struct{})
		go watchMemory(uint64(settings.MemoryLimit), done)
		var result workerMessage
		var err error
		if limitErr != nil {
			err = fmt.Errorf("cannot limit a build's memory: %w", limitErr)
		} else if next.Chart != nil {
			result.Chart, err = helm.Render(*next.Chart)
		} else if next.Replace != nil {
			result.Replaced = variables.Replace(*next.Replace)
		} else {
			result.Objects, err = builder.Build(*next.Build, fetch)
		}
		close(done)
		if err != nil {
			result = workerMessage{Error: err.Error()}
		}
		exitIfOrphaned(encoder.Encode(result))
	}
}

func exitIfOrphaned(pipeErr error) {
	if pipeErr != nil {
		os.Exit(0)
	}
}

func watchMemory(limit uint64, done <-chan struct{}) {
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
			if metrics.Read(sample); sample[0].Value.Uint64() > limit {
				os.Exit(exitOverMemory)
			}
		}
	}
}

type offline struct{}

func (offline) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("URLs are refused: copy the file into the repository")
}
