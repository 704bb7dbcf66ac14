package remote

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"path"
	"regexp"
	"strings"
)

var (
	defaultPorts = map[string]string{"http": "80", "https": "443", "ssh": "22"}
	scpLike      = regexp.MustCompile(`^([^@/:]+@[^@/:]+):/?(.+)$`)
)

// ParseURL accepts the address of a repository on a server. Its errors do not
// repeat the address, which may hold a password.
func ParseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" {
		return nil, errors.New("the URL must have the form https://HOST/PATH, http://HOST/PATH or ssh://USER@HOST[:PORT]/PATH")
	}
	if u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("the URL must have no query and no fragment")
	}
	return u, nil
}

// SubmoduleURL resolves a URL from .gitmodules against that of its parent.
func SubmoduleURL(parent *url.URL, raw string) (*url.URL, error) {
	if strings.HasPrefix(raw, "./") || strings.HasPrefix(raw, "../") {
		return &url.URL{Scheme: parent.Scheme, User: parent.User, Host: parent.Host, Path: path.Join("/", parent.Path, raw)}, nil
	}
	return ParseURL(scpLike.ReplaceAllString(raw, "ssh://$1/$2"))
}

// SameServer reports whether credentials meant for a may be sent to b.
func SameServer(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && address(a) == address(b)
}

// Display returns u without what may be secret.
func Display(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

func address(u *url.URL) string {
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
}
