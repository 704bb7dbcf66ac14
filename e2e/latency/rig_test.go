package latency

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pennant.dev/pennant/internal/ops/sandbox"
	"pennant.dev/pennant/internal/ops/sandbox/process"
)

const (
	spokeName = "spoke"
	// patience bounds every wait.
	patience = 3 * time.Minute
)

// rig is a sandbox with one spoke, and the contestants that share it.
type rig struct {
	box        *sandbox.Sandbox
	hub, spoke *cluster
	// dir holds the files, and peers the processes, that are not the sandbox's.
	dir   string
	peers *process.Group

	pennant *pennant
	// flux and ocm are nil unless the folder of peers has them.
	flux *flux
	ocm  *ocm
}

func newRig(b *testing.B) *rig {
	log.SetLogger(logr.Discard())
	if *peersFolder != "" {
		check(b, checkPeers(*peersFolder))
	}
	dir, err := os.MkdirTemp("", "pennant-latency-") //nolint:usetesting // A failed run keeps its logs.
	check(b, err)
	r := &rig{dir: dir}
	b.Cleanup(func() { r.close(b) })
	r.peers, err = process.NewGroup(filepath.Join(dir, "logs"))
	check(b, err)
	r.box, err = sandbox.Up(b.Context(), sandbox.Options{
		Dir: filepath.Join(dir, "sandbox"), Clusters: []string{spokeName}, Empty: true,
		OwnerPID: os.Getpid(), Pennant: *pennantPath, Progress: os.Stderr,
	})
	check(b, err)
	r.hub, r.spoke = connect(b, r.box, sandbox.Hub), connect(b, r.box, spokeName)
	r.pennant = newPennant(b, r)
	if *peersFolder != "" {
		r.installCRDs(b, r.spoke, filepath.Join(*peersFolder, spokeCRDs))
		r.flux = startFlux(b, r)
		if hasOCM(*peersFolder) {
			r.installCRDs(b, r.hub, filepath.Join(*peersFolder, hubCRDs))
			r.ocm = startOCM(b, r)
		}
	}
	return r
}

func (r *rig) close(b *testing.B) {
	if r.peers != nil {
		r.peers.Stop()
	}
	if !b.Failed() {
		_, err := sandbox.Down(context.Background(), string(r.box.Folder))
		check(b, err)
		check(b, os.RemoveAll(r.dir))
		return
	}
	logs, _ := filepath.Glob(filepath.Join(r.dir, "logs", "*.log"))
	for _, path := range logs {
		fmt.Fprintf(os.Stderr, "The end of %s:\n%s\n", path, process.Tail(path))
	}
	fmt.Fprintln(os.Stderr, "The logs are kept under", r.dir)
}

// await polls a condition, and fails at once if a peer has died.
func (r *rig) await(t testing.TB, what string, condition func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	check(t, r.peers.WaitFor(ctx, what, condition))
}

func run(ctx context.Context, dir, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", filepath.Base(program), strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output)), err
}
