package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// commandTimeout makes a hung command a failure with its output.
const commandTimeout = 4 * time.Minute

// try runs a program in the sandbox's clone. Its error holds all that it printed.
func try(program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = box.Repo()
	cmd.Env = append(os.Environ(), "KUBECONFIG="+box.Kubeconfig(hub))
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s %s: %w\n%s%s", filepath.Base(program), strings.Join(args, " "), err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

func must(t testing.TB, program string, args ...string) string {
	t.Helper()
	out, err := try(program, args...)
	check(t, err)
	return strings.TrimSpace(out)
}

func git(t testing.TB, args ...string) string {
	t.Helper()
	return must(t, "git", args...)
}

func pennant(t testing.TB, args ...string) string {
	t.Helper()
	return must(t, pennantPath, args...)
}

func kubectl(t testing.TB, cluster string, args ...string) string {
	t.Helper()
	return must(t, box.Kubectl(), append([]string{"--kubeconfig", box.Kubeconfig(cluster)}, args...)...)
}

// files maps paths in the repository to their content; gone removes one.
type files map[string]string

const gone = "\x00"

func write(t testing.TB, changes files) {
	t.Helper()
	for name, content := range changes {
		path := filepath.Join(box.Repo(), name)
		if content == gone {
			check(t, os.RemoveAll(path))
			continue
		}
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(content), 0o644))
	}
}

// edited returns a file of the repository with one piece of text replaced.
func edited(t testing.TB, name, old, replacement string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(box.Repo(), name))
	check(t, err)
	if !bytes.Contains(content, []byte(old)) {
		t.Fatalf("%s does not hold %q", name, old)
	}
	return strings.Replace(string(content), old, replacement, 1)
}

func commit(t testing.TB, changes files) (hash string) {
	t.Helper()
	write(t, changes)
	git(t, "add", "--all")
	git(t, "commit", "--quiet", "--allow-empty", "--message", t.Name())
	return git(t, "rev-parse", "HEAD")
}

func push(t testing.TB, changes files) (hash string) {
	t.Helper()
	hash = commit(t, changes)
	git(t, "push", "--quiet")
	return hash
}

// deliver pushes, and waits until the whole fleet is Ready at that commit.
func deliver(t testing.TB, changes files) (hash string) {
	t.Helper()
	hash = push(t, changes)
	settle(t, hash)
	return hash
}

func settle(t testing.TB, hash string) {
	t.Helper()
	pennant(t, "wait", "--revision", hash, "--timeout", "2m")
}

// borrowRepo has the repository, and with it the fleet, put back after the test.
func borrowRepo(t testing.TB) {
	t.Helper()
	start := git(t, "rev-parse", "HEAD")
	t.Cleanup(func() {
		if t.Failed() {
			out, _ := try(pennantPath, "status", "-o", "wide")
			t.Log("pennant status:\n" + out)
		}
		git(t, "read-tree", "-u", "--reset", start)
		deliver(t, nil)
	})
}

// stop kills the hub or a cluster's agent until start, or the end of the test.
func stop(t testing.TB, name string) {
	t.Helper()
	pennant(t, "sandbox", "stop", "--dir", string(box.Folder), name)
	t.Cleanup(func() { start(t, name) })
}

func start(t testing.TB, name string) {
	t.Helper()
	pennant(t, "sandbox", "start", "--dir", string(box.Folder), name)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
