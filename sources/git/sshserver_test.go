package git_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"pennant.dev/pennant/sources/git"
)

type key struct {
	private     crypto.Signer
	signer      ssh.Signer
	pem, public string
}

func newKey(t *testing.T) key {
	_, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	return keyFrom(t, private)
}

func keyFrom(t *testing.T, private crypto.Signer) key {
	signer, err := ssh.NewSignerFromSigner(private)
	must(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	must(t, err)
	return key{private, signer, string(pem.EncodeToMemory(block)), string(ssh.MarshalAuthorizedKey(signer.PublicKey()))}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func accept(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			serve(conn)
		}()
	}
}

// sshServer runs git upload-pack for one client key. It has three host keys.
type sshServer struct {
	root, address             string
	v2                        bool
	client                    key
	ed25519, ecdsa, authority key
}

func (o *origin) serveSSH(v2 bool) *sshServer {
	t, listener := o.t, listen(o.t)
	curve, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	s := &sshServer{
		root: o.root, address: listener.Addr().String(), v2: v2,
		client: newKey(t), ed25519: newKey(t), ecdsa: keyFrom(t, curve), authority: newKey(t),
	}
	certificate := &ssh.Certificate{
		Key: s.ed25519.signer.PublicKey(), CertType: ssh.HostCert,
		ValidPrincipals: []string{"127.0.0.1"}, ValidBefore: ssh.CertTimeInfinity,
	}
	must(t, certificate.SignCert(rand.Reader, s.authority.signer))
	certified, err := ssh.NewCertSigner(certificate, s.ed25519.signer)
	must(t, err)
	config := &ssh.ServerConfig{PublicKeyCallback: func(conn ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		if conn.User() != "git" || !bytes.Equal(offered.Marshal(), s.client.signer.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	for _, signer := range []ssh.Signer{s.ed25519.signer, s.ecdsa.signer, certified} {
		config.AddHostKey(signer)
	}
	go accept(listener, func(conn net.Conn) {
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for channel := range channels {
			go s.session(channel)
		}
	})
	return s
}

func (s *sshServer) session(offer ssh.NewChannel) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	protocol := ""
	for request := range requests {
		var env struct{ Name, Value string }
		if request.Type == "env" && s.v2 && ssh.Unmarshal(request.Payload, &env) == nil && env.Name == "GIT_PROTOCOL" {
			protocol = env.Value
		}
		var run struct{ Command string }
		if request.Type != "exec" || ssh.Unmarshal(request.Payload, &run) != nil {
			continue
		}
		_ = request.Reply(true, nil)
		name := strings.TrimSuffix(strings.TrimPrefix(run.Command, "git-upload-pack '"), "'")
		cmd := exec.Command("git", "upload-pack", filepath.Join(s.root, filepath.Base(name)))
		cmd.Env = append(os.Environ(), "GIT_PROTOCOL="+protocol, "GIT_CONFIG_GLOBAL="+os.DevNull)
		cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
		stdin, _ := cmd.StdinPipe()
		go func() {
			_, _ = io.Copy(stdin, channel)
			stdin.Close()
		}()
		_ = cmd.Run()
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(cmd.ProcessState.ExitCode())}))
		return
	}
}

func (s *sshServer) host() string { return knownhosts.Normalize(s.address) }

func (s *sshServer) options() git.Options {
	return git.Options{
		URL:    "ssh://git@" + s.address + "/repo",
		Secret: secret("identity", s.client.pem, "known_hosts", s.host()+" "+s.ed25519.public),
	}
}
