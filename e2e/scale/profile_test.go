package scale

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// profile records the hub's CPU until the returned function is called, and then its heap. A profile has a fixed length,
// so they are taken a few seconds at a time: give go tool pprof all of NAME.cpu.*.
func (h *hub) profile(name string) (stop func()) {
	if *profileDir == "" {
		return func() {}
	}
	check(h.t, os.MkdirAll(*profileDir, 0o755))
	path, request := filepath.Join(*profileDir, name), fmt.Sprint("profile?seconds=", 2+h.clusters/3000)
	earlier, _ := filepath.Glob(path + ".cpu.*")
	for _, part := range earlier {
		check(h.t, os.Remove(part))
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for part := 0; h.ctx.Err() == nil; {
			select {
			case <-stopping:
				return
			default:
			}
			if download(h.profiler, request, fmt.Sprint(path, ".cpu.", part)) == nil {
				part++
			} else {
				time.Sleep(20 * time.Millisecond) // the hub is starting
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
		h.saveHeap(h.profiler, name)
	}
}

// saveHeap fails nothing, as it also runs after a hub has died.
func (h *hub) saveHeap(profiler, name string) {
	if *profileDir == "" {
		return
	}
	if err := download(profiler, "heap?gc=1", filepath.Join(*profileDir, name+".heap")); err != nil {
		h.t.Logf("%s has no heap profile: %v", name, err)
	}
}

func download(profiler, profile, path string) error {
	response, err := (&http.Client{Timeout: time.Minute}).Get("http://" + profiler + "/debug/pprof/" + profile)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the profiler answered %s: %s", response.Status, content)
	}
	return os.WriteFile(path, content, 0o644)
}
