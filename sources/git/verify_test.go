package git_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"pennant.dev/pennant/sources/git"
)

// signer signs HEAD, or makes a signed tag of it.
type signer struct {
	keyName, public string
	commit          func()
	tag             func(name string)
}

func sshSigner(o *origin) signer {
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		o.t.Skip("git needs ssh-keygen to sign")
	}
	k, file := newKey(o.t), filepath.Join(o.t.TempDir(), "key")
	must(o.t, os.WriteFile(file, []byte(k.pem), 0o600))
	must(o.t, os.WriteFile(file+".pub", []byte(k.public), 0o600))
	git := func(args ...string) {
		o.git(append([]string{"-c", "gpg.format=ssh", "-c", "user.signingKey=" + file}, args...)...)
	}
	return signer{
		keyName: "team.sshpub", public: newKey(o.t).public + k.public,
		commit: func() { git("commit", "--amend", "--no-edit", "--gpg-sign") },
		tag:    func(name string) { git("tag", "--sign", "--message=release", name) },
	}
}

// pgpSigner writes the objects itself, as gpg would leave an agent running.
func pgpSigner(o *origin) signer {
	entity, err := openpgp.NewEntity("Test", "", "test@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	must(o.t, err)
	var public strings.Builder
	armored, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	must(o.t, err)
	must(o.t, errors.Join(entity.Serialize(armored), armored.Close()))
	sign := func(kind, name string) (payload, signature string) {
		payload = o.git("cat-file", kind, name) + "\n"
		var out strings.Builder
		must(o.t, openpgp.ArmoredDetachSign(&out, entity, strings.NewReader(payload), nil))
		return payload, out.String()
	}
	return signer{
		keyName: "team.asc", public: public.String(),
		commit: func() {
			payload, signature := sign("commit", "HEAD")
			header := "\ngpgsig " + strings.ReplaceAll(signature, "\n", "\n ") + "\n\n"
			o.replace("HEAD", "commit", strings.Replace(payload, "\n\n", header, 1))
		},
		tag: func(name string) {
			o.git("tag", "--annotate", "--message=release", name)
			payload, signature := sign("tag", name)
			o.replace("refs/tags/"+name, "tag", payload+signature+"\n")
		},
	}
}

func (o *origin) replace(ref, kind, content string) {
	o.git("update-ref", ref, o.run(content, "git", "hash-object", "-t", kind, "-w", "--stdin"))
}

func withEverySigner(t *testing.T, test func(t *testing.T, o *origin, trusted, stranger signer)) {
	t.Parallel()
	for name, newSigner := range map[string]func(*origin) signer{"ssh": sshSigner, "pgp": pgpSigner} {
		t.Run(name, func(t *testing.T) {
			o := newOrigin(t)
			o.commit(files{"f": "1"})
			test(t, o, newSigner(o), newSigner(o))
		})
	}
}

func TestOnlyCommitsSignedByATrustedKeyAreAccepted(t *testing.T) {
	withEverySigner(t, func(t *testing.T, o *origin, trusted, stranger signer) {
		opts := git.Options{URL: o.serve(), Verify: git.Verify{Commit: true, Keys: secret(trusted.keyName, trusted.public, "a-note", "text")}}
		refused(t, opts, git.ErrVerification, "is not signed:")
		if _, err := new(git.Repository).FetchRevision(t.Context(), opts, "sha1:"+o.git("rev-parse", "HEAD")); !errors.Is(err, git.ErrVerification) {
			t.Errorf("an unsigned earlier revision: got %v", err)
		}
		stranger.commit()
		refused(t, opts, git.ErrVerification, "not signed by a trusted key")

		o.commit(files{"f": "2"})
		trusted.commit()
		var r git.Repository
		expect(t, fetch(t, &r, opts), "trunk@sha1:"+o.git("rev-parse", "HEAD"), files{"f": "2"})
		revoked := opts
		revoked.Verify.Keys = secret(stranger.keyName, stranger.public)
		if _, err := r.Fetch(t.Context(), revoked); !errors.Is(err, git.ErrVerification) {
			t.Errorf("an unchanged commit whose key was removed: got %v", err)
		}

		o.replace("HEAD", "commit", o.git("cat-file", "commit", "HEAD")+" altered\n")
		refused(t, opts, git.ErrVerification, "not signed by a trusted key")
	})
}

func TestOnlyTagsSignedByATrustedKeyAreAccepted(t *testing.T) {
	withEverySigner(t, func(t *testing.T, o *origin, trusted, stranger signer) {
		trusted.tag("good")
		stranger.tag("foreign")
		o.git("tag", "light")
		o.git("tag", "renamed", "good")
		opts := git.Options{URL: o.serve(), Verify: git.Verify{Tag: true, Keys: secret(trusted.keyName, trusted.public)}}
		for tag, text := range map[string]string{"foreign": "trusted key", "light": "not an annotated tag", "renamed": `under the name "good"`} {
			opts.Ref.Tag = tag
			refused(t, opts, git.ErrVerification, text)
		}

		opts.Ref.Tag = "good"
		revision := "good@sha1:" + o.git("rev-parse", "HEAD")
		expect(t, fetch(t, new(git.Repository), opts), revision, files{"f": "1"})
		again, err := new(git.Repository).FetchRevision(t.Context(), opts, revision)
		must(t, err)
		expect(t, again, revision, files{"f": "1"})
		if _, err := new(git.Repository).FetchRevision(t.Context(), opts, "good@sha1:"+o.commit(nil)); !errors.Is(err, git.ErrVerification) {
			t.Errorf("another commit under the tag's name: got %v", err)
		}
		opts.Verify.Commit = true
		refused(t, opts, git.ErrVerification, "is not signed:")
	})
}
