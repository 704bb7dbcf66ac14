package latency

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pennant.dev/pennant/internal/ops/sandbox/process"
)

// The layout of the folder of peers.
const (
	sourceController    = "source-controller"
	kustomizeController = "kustomize-controller"
	workAgent           = "work"
	hubCRDs             = "crds/hub"
	spokeCRDs           = "crds/spoke"
)

// hasOCM reports whether a folder of peers has OCM, which is optional.
func hasOCM(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, workAgent))
	return err == nil
}

func checkPeers(folder string) error {
	needed := []string{sourceController, kustomizeController, spokeCRDs}
	if hasOCM(folder) {
		needed = append(needed, hubCRDs)
	}
	var missing []string
	for _, name := range needed {
		if _, err := os.Stat(filepath.Join(folder, name)); err != nil {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the folder of peers, %s, lacks %s: docs/reference/performance.md gives its layout", folder, strings.Join(missing, ", "))
	}
	return nil
}

// startPeer passes on nothing of the environment, from which the peers would take
// addresses, proxies and credentials.
func (r *rig) startPeer(t testing.TB, name, kubeconfig string, args ...string) (pid int) {
	t.Helper()
	program, err := filepath.Abs(filepath.Join(*peersFolder, name))
	check(t, err)
	home := filepath.Join(r.dir, name)
	check(t, os.Mkdir(home, 0o700))
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "TMPDIR=" + home, "KUBECONFIG=" + kubeconfig}
	started, err := r.peers.Start(name, cmd)
	check(t, err)
	return started.PID()
}

func (r *rig) awaitProbe(t testing.TB, name, address string) {
	t.Helper()
	r.await(t, name, process.Responds(http.DefaultClient, "http://"+address+"/readyz"))
}

func loopback(t testing.TB) string {
	t.Helper()
	address, err := process.FreeAddress()
	check(t, err)
	return address
}
