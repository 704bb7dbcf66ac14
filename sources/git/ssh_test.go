package git_test

import (
	"encoding/pem"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"pennant.dev/pennant/sources/git"
)

func TestKnownHostsDecidesWhichServerIsTrusted(t *testing.T) {
	o := newOrigin(t)
	revision := "trunk@sha1:" + o.commit(files{"f": "1"})
	s := o.serveSSH(true)
	host, stranger := s.host()+" ", newKey(t).public
	for name, c := range map[string]struct{ knownHosts, refusal string }{
		"only its ed25519 key": {host + s.ed25519.public, ""},
		"only its ecdsa key":   {"# comment\nnot a key\n" + host + s.ecdsa.public, ""},
		"a hashed name":        {knownhosts.HashHostname(s.host()) + " " + s.ecdsa.public, ""},
		"a wildcard":           {"[127.0.0.?]:* " + s.ecdsa.public, ""},
		"its authority":        {"@cert-authority " + host + s.authority.public, ""},
		"another authority":    {"@cert-authority " + host + stranger, "does not trust"},
		"another key":          {host + stranger, "does not trust"},
		"a revoked key":        {host + s.ecdsa.public + "@revoked * " + s.ecdsa.public, "does not trust"},
		"another port":         {"127.0.0.1 " + s.ed25519.public, "has no key for " + s.host()},
		"a negated name":       {"*,!" + host + s.ed25519.public, "has no key for"},
		"nothing":              {"", "identity and known_hosts"},
	} {
		t.Run(name, func(t *testing.T) {
			opts := s.options()
			opts.Secret["known_hosts"] = []byte(c.knownHosts)
			if c.refusal != "" {
				refused(t, opts, git.ErrAuthentication, c.refusal)
				return
			}
			expect(t, fetch(t, new(git.Repository), opts), revision, files{"f": "1"})
		})
	}
}

func TestSSHIdentities(t *testing.T) {
	o := newOrigin(t)
	revision := "trunk@sha1:" + o.commit(files{"f": "1"})
	s := o.serveSSH(true)
	locked, err := ssh.MarshalPrivateKeyWithPassphrase(s.client.private, "", []byte(password))
	must(t, err)
	opts := s.options()
	opts.Secret["identity"] = []byte(newKey(t).pem)
	refused(t, opts, git.ErrAuthentication, "knows the Secret's identity")
	opts.Secret["identity"] = pem.EncodeToMemory(locked)
	refused(t, opts, git.ErrAuthentication, "passphrase")
	opts.Secret["password"] = []byte(password)
	expect(t, fetch(t, new(git.Repository), opts), revision, files{"f": "1"})
}

func TestSSHServersComplaintIsPassedOn(t *testing.T) {
	opts := newOrigin(t).serveSSH(true).options()
	opts.URL += "-absent"
	refused(t, opts, nil, "repo-absent' does not appear to be a git repository")
}

func TestSSHThroughASOCKSProxy(t *testing.T) {
	o := newOrigin(t)
	revision := "trunk@sha1:" + o.commit(files{"f": "1"})
	s, proxy := o.serveSSH(true), listen(t)
	var used atomic.Bool
	go accept(proxy, func(client net.Conn) {
		// RFC 1928, without authentication, to one IPv4 address.
		_, _ = io.CopyN(io.Discard, client, 3)
		_, _ = client.Write([]byte{5, 0})
		_, _ = io.CopyN(io.Discard, client, 10)
		_, _ = client.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
		server, err := net.Dial("tcp", s.address)
		if err != nil {
			return
		}
		defer server.Close()
		used.Store(true)
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	})
	opts := s.options()
	opts.Proxy = secret("address", "socks5://"+proxy.Addr().String())
	expect(t, fetch(t, new(git.Repository), opts), revision, files{"f": "1"})
	if !used.Load() {
		t.Error("the proxy was bypassed")
	}
	opts.Proxy = secret("address", "http://"+proxy.Addr().String())
	refused(t, opts, nil, "socks5://")
}
