package scale

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/ops/hubsetup"
	"pennant.dev/pennant/internal/ops/sandbox/gitserver"
)

const branch = "main"

// files are contents by path.
type files map[string]string

func (f files) writeTo(dir string) error {
	for name, content := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// serveOrigin makes an empty repository and its clone, unless they have been kept, and returns its URL.
func (h *hub) serveOrigin() string {
	origins, err := gitserver.New(filepath.Join(h.dir, "origins"))
	check(h.t, err)
	_, err = origins.Create(h.t.Context(), "fleet.git")
	check(h.t, err)
	listener, err := net.Listen("tcp", remembered(h, "origin.json", h.freeAddress))
	check(h.t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: origins, ReadHeaderTimeout: patience}}
	server.Start()
	h.t.Cleanup(server.Close)
	check(h.t, os.MkdirAll(h.clone(), 0o700))
	h.git("init", "--quiet", "--initial-branch="+branch)
	h.git("config", "remote.origin.url", server.URL+"/fleet.git")
	return server.URL + "/fleet.git"
}

// read returns a file of the clone, or "" if there is none.
func (h *hub) read(name string) string {
	content, err := os.ReadFile(filepath.Join(h.clone(), name))
	if !errors.Is(err, fs.ErrNotExist) {
		check(h.t, err)
	}
	return string(content)
}

func (h *hub) clone() string { return filepath.Join(h.dir, "clone") }

func (h *hub) git(args ...string) string {
	h.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "gc.auto=0"}, args...)...)
	cmd.Dir, cmd.Env = h.clone(), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + h.dir, "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.CombinedOutput()
	if err != nil {
		h.t.Fatalf("git %s: %v: %s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output))
}

// commit returns the commit's hash.
func (h *hub) commit(changes files) string {
	check(h.t, changes.writeTo(h.clone()))
	h.git("add", "--all")
	h.git("commit", "--quiet", "--allow-empty", "--message=Change")
	return h.git("rev-parse", "HEAD")
}

// push calls the webhook as a git host would, if the hub is running.
func (h *hub) push(commit string) {
	h.git("push", "--quiet", "origin", branch)
	if h.program == nil || h.program.PID() == 0 {
		return
	}
	var secret corev1.Secret
	check(h.t, h.api.Get(h.t.Context(), client.ObjectKey{Namespace: v1alpha1.FleetNamespace, Name: hubsetup.WebhookSecret}, &secret))
	body := fmt.Sprintf(`{"ref":"refs/heads/%s","after":%q}`, branch, commit)
	signature := hmac.New(sha256.New, secret.Data[hubsetup.WebhookSecretKey])
	signature.Write([]byte(body))
	url := fmt.Sprintf("http://%s/hook/%s/%s", h.webhook, v1alpha1.FleetNamespace, hubsetup.FleetName)
	request, err := http.NewRequestWithContext(h.t.Context(), http.MethodPost, url, strings.NewReader(body))
	check(h.t, err)
	request.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", signature.Sum(nil)))
	request.Close = true // a kept connection may be to a hub that has since been killed
	response, err := http.DefaultClient.Do(request)
	check(h.t, err)
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		h.t.Fatalf("the webhook answered %s", response.Status)
	}
}
