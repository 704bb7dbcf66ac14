// Package promtest runs a real Prometheus on loopback, and puts it behind a Service of a test cluster.
package promtest

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"time"
)

// podIP stands for loopback, which Endpoints may not hold. It is reserved for documentation, and is never dialled.
const podIP = "192.0.2.1"

const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
`

// Egress is a proxy for all of an API server's connections into its cluster. It dials only loopback.
type Egress struct {
	dir    string
	server *http.Server
}

// StartEgress listens on a Unix socket until Close.
func StartEgress() (*Egress, error) {
	dir, err := os.MkdirTemp("", "pennant-egress-")
	if err != nil {
		return nil, err
	}
	socket := filepath.Join(dir, "socket")
	if err := os.WriteFile(filepath.Join(dir, "config.yaml"), fmt.Appendf(nil, egressConfig, socket), 0o600); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	e := &Egress{dir: dir, server: &http.Server{Handler: http.HandlerFunc(connect), ReadHeaderTimeout: time.Minute}}
	go func() { _ = e.server.Serve(listener) }()
	return e, nil
}

// APIServerFlags make an API server use the proxy.
func (e *Egress) APIServerFlags() []string {
	return []string{"--egress-selector-config-file=" + filepath.Join(e.dir, "config.yaml")}
}

// Close stops the proxy and deletes its files.
func (e *Egress) Close() {
	_ = e.server.Close()
	_ = os.RemoveAll(e.dir)
}

func connect(w http.ResponseWriter, r *http.Request) {
	target, err := netip.ParseAddrPort(r.RequestURI)
	if target.Addr().String() == podIP {
		target = netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), target.Port())
	}
	if err != nil || r.Method != http.MethodConnect || !target.Addr().IsLoopback() {
		http.Error(w, "only loopback can be reached", http.StatusForbidden)
		return
	}
	server, err := new(net.Dialer).DialContext(r.Context(), "tcp", target.String())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer func() { _ = server.Close() }()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = client.Close() }()
	if _, err := io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, buffered.Reader)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
