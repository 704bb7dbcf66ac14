package git

import (
	"cmp"

	"pennant.dev/pennant/sources/internal/tree"
)

// Options say what to fetch, and how.
type Options struct {
	// URL is an http://, https:// or ssh:// address.
	URL string
	Ref Ref
	// Secret holds credentials under Flux's keys: username and password,
	// bearerToken, ca.crt, tls.crt and tls.key, or identity and known_hosts.
	Secret map[string][]byte
	// Proxy, unless nil, holds address, and optionally username and password.
	Proxy map[string][]byte
	// Ignore holds patterns that take precedence over .sourceignore files.
	Ignore string
	// Submodules has submodules fetched, at any depth.
	Submodules bool
	Verify     Verify
	Limits     Limits
	// Hint is the push that prompted this fetch, if known.
	Hint Hint
}

// Ref selects a commit. The first field that is set wins. If none is, the
// remote's HEAD is followed.
type Ref struct {
	// Commit is a full hash. Branch, if set too, names the revision.
	Commit string
	// Name is a full ref, such as refs/pull/1/head.
	Name string
	// SemVer is a range, of which the highest tag is taken.
	SemVer string
	Tag    string
	Branch string
}

// Verify demands signatures.
type Verify struct {
	// Commit and Tag say what must be signed.
	Commit, Tag bool
	// Keys holds the trusted keys: authorized_keys lines under names that end in
	// ".sshpub", and armored PGP keys under any other name.
	Keys map[string][]byte
}

// Limits bound one commit's content, with its ignored files and submodules.
type Limits struct {
	// Bytes is the total size. Zero means 256 MiB.
	Bytes int64
	// Files is the number of files and folders. Zero means 100,000.
	Files int64
}

func (l Limits) orDefault() tree.Limits {
	return tree.Limits{Bytes: cmp.Or(l.Bytes, tree.DefaultLimits.Bytes), Count: cmp.Or(l.Files, tree.DefaultLimits.Count)}
}

// Hint says that a full ref has moved to a commit. It is never trusted: it only
// lets the download start while the server is still being asked where the ref is.
type Hint struct {
	Ref, Commit string
}
