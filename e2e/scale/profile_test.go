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
// so they are taken two seconds at a time: give go tool pprof all of NAME.cpu.*.
func (h *hub) profile(name string) (stop func()) {
	if *profileDir == "" {
		return func() {}
	}
	check(h.t, os.MkdirAll(*profileDir, 0o755))
	path := filepath.Join(*profileDir, name)
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for part := 0; h.t.Context().Err() == nil; {
			select {
			case <-stopping:
				return
			default:
			}
			if h.download("profile?seconds=2", fmt.Sprint(path, ".cpu.", part)) == nil {
				part++
			} else {
				time.Sleep(20 * time.Millisecond) // the hub is starting
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
		check(h.t, h.download("heap?gc=1", path+".heap"))
	}
}

func (h *hub) download(profile, path string) error {
	response, err := http.Get("http://" + h.profiler + "/debug/pprof/" + profile)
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
