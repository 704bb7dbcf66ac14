package controlplane

import (
	"context"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"

	"pennant.dev/pennant/internal/ops/sandbox/assets"
	"pennant.dev/pennant/internal/ops/sandbox/process"
)

// Host runs any number of clusters on one etcd. Stopping its process group stops them all.
type Host struct {
	// Exec, if set before Start, lets simulated nodes run local processes for exec and port-forward.
	Exec bool
	// RealNode, if set before Start, prepares a cluster for a kubelet that the caller runs. No node is simulated.
	RealNode *NodeNetwork

	group    *process.Group
	programs assets.Paths
	dir      string
	etcdURL  string
}

// NodeNetwork holds the addresses that pods on a real node use. They are not on loopback, so they are only for a
// process in a network namespace of its own.
type NodeNetwork struct {
	// Address is the node's. The API server listens on it.
	Address netip.Addr
	// Services is the range of the cluster IPs.
	Services netip.Prefix
}

// NewHost starts etcd, with etcdFlags beside its own. All state goes under dir.
func NewHost(ctx context.Context, group *process.Group, programs assets.Paths, dir string, etcdFlags ...string) (*Host, error) {
	address, err := process.FreeAddress()
	if err != nil {
		return nil, err
	}
	host := &Host{group: group, programs: programs, dir: dir, etcdURL: "http://" + address}
	_, err = host.run("etcd", assets.Etcd, append([]string{
		"--data-dir=" + filepath.Join(dir, "etcd.data"),
		"--listen-client-urls=" + host.etcdURL,
		"--advertise-client-urls=" + host.etcdURL,
		"--listen-peer-urls=http://127.0.0.1:0",
		"--unsafe-no-fsync",
		"--log-level=warn",
	}, etcdFlags...)...)
	if err != nil {
		return nil, err
	}
	return host, group.WaitFor(ctx, "etcd", process.Responds(http.DefaultClient, host.etcdURL+"/health"))
}

// EtcdURL is where etcd serves. It keeps each cluster's objects under /<name>/.
func (h *Host) EtcdURL() string { return h.etcdURL }

func (h *Host) run(name string, program assets.Program, args ...string) (*process.Process, error) {
	cmd := exec.Command(h.programs[program], args...)
	// These programs also take settings from the environment, such as ETCD_*, KWOK_* and proxies. The user's must not apply.
	cmd.Env = []string{"HOME=" + h.dir}
	if h.Exec && program == assets.Kwok {
		cmd.Env = append(cmd.Env, "PATH="+os.Getenv("PATH"))
	}
	return h.group.Start(name, cmd)
}
