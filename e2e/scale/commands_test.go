package scale

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// pennant returns a command of the CLI, as an administrator.
func (h *hub) pennant(args ...string) *exec.Cmd {
	program, err := filepath.Abs("../../bin/pennant")
	check(h.t, err)
	return exec.Command(program, append(args, "--kubeconfig", h.adminKubeconfig, "--namespace", "fleet")...)
}

// commands times those that read the whole fleet.
func (t *trial) commands() {
	for _, args := range [][]string{{"status"}, {"status", appName(0)}, {"status", "--cluster", clusterName(0)}, {"wait"}} {
		cmd, start := t.pennant(args...), time.Now()
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.t.Errorf("pennant %s: %v: %.2000s", strings.Join(args, " "), err, output)
			continue
		}
		t.results.add(&t.results.commands, row{
			"`pennant " + strings.Join(args, " ") + "`, " + t.shape().String(), seconds(time.Since(start)), count(strings.Count(string(output), "\n")),
			seconds(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()),
		})
	}
}

// checkOpenFiles fails unless this process and the hub, which inherits the limit, may hold a connection for each cluster.
func checkOpenFiles(t testing.TB, clusters int) {
	var limit syscall.Rlimit
	if needed := uint64(clusters) + 1000; syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil && limit.Max < needed {
		t.Fatalf("%d clusters need %d open files, and the hard limit is %d: raise it with ulimit -n", clusters, needed, limit.Max)
	}
}
