package remote

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

// transport carries requests to git-upload-pack.
type transport interface {
	advertise(ctx context.Context) (io.ReadCloser, error)
	request(ctx context.Context, body []byte, v2 bool) (io.ReadCloser, error)
	// stateless is true if each response ends by itself, and leaves nothing on the server.
	stateless() bool
	close()
}

// Session is a conversation with a server, for one goroutine. Its connection
// ends with the context of the call that opened it.
type Session struct {
	remote    *Remote
	transport transport
	greeting  *advertisement
	// remembered is set while greeting comes from an earlier session.
	remembered bool
}

// Want describes a pack.
type Want struct {
	Objects []plumbing.Hash
	// Have is a commit whose whole tree the caller holds, or zero. The pack may
	// leave out its objects, and hold deltas against them.
	Have plumbing.Hash
	// Depth is the number of commits wanted from each object; zero means all.
	Depth int
}

// List returns the refs that start with one of the prefixes, and perhaps others.
func (s *Session) List(ctx context.Context, prefixes ...string) (refs Refs, err error) {
	err = s.greeted(ctx, func() error {
		if !s.greeting.v2 {
			refs = s.greeting.refs
			return nil
		}
		lines := []string{"command=ls-refs", delimiter, "peel", "symrefs"}
		for _, prefix := range prefixes {
			lines = append(lines, "ref-prefix "+prefix)
		}
		response, err := s.transport.request(ctx, encode(append(lines, flush)...), true)
		if err != nil {
			return err
		}
		refs, err = readRefs(response)
		return s.finish(response, err)
	})
	return refs, err
}

// ServesAnyCommit reports whether Fetch may ask for a commit that no ref points at.
func (s *Session) ServesAnyCommit(ctx context.Context) (ok bool, err error) {
	err = s.greeted(ctx, func() error {
		ok = s.greeting.v2 || s.greeting.capabilities.Supports(capability.AllowReachableSHA1InWant)
		return nil
	})
	return ok, err
}

// Fetch asks for a pack in one round trip, and streams it to read.
func (s *Session) Fetch(ctx context.Context, want Want, read func(pack io.Reader) error) error {
	var response io.ReadCloser
	var pack io.Reader
	err := s.greeted(ctx, func() (err error) {
		if response, err = s.transport.request(ctx, s.greeting.fetchRequest(want), s.greeting.v2); err != nil {
			return err
		}
		if pack, err = findPack(response); err != nil {
			response.Close()
		}
		return err
	})
	if !s.transport.stateless() {
		s.greeting = nil
	}
	if err != nil {
		return err
	}
	return s.finish(response, read(pack))
}

// Close ends the conversation.
func (s *Session) Close() { s.transport.close() }

// greeted runs ask once the server's greeting is known. If a remembered greeting
// fails, the repository may have moved or its server changed, so it starts over.
func (s *Session) greeted(ctx context.Context, ask func() error) error {
	if s.remembered {
		if err := ask(); err == nil || ctx.Err() != nil {
			return err
		}
		s.remote.greeted.Store(nil)
		s.transport, s.greeting, s.remembered = new(*s.remote.http), nil, false
	}
	if s.greeting == nil {
		response, err := s.transport.advertise(ctx)
		if err != nil {
			return err
		}
		greeting, err := readAdvertisement(response)
		if err := s.finish(response, err); err != nil {
			return err
		}
		s.greeting = greeting
		if http, ok := s.transport.(*httpTransport); ok && greeting.v2 {
			s.remote.greeted.Store(&greetedServer{http: *http, greeting: greeting})
		}
	}
	return ask()
}

// finish closes a response. A good one is read to its end, so that its connection is used again.
func (s *Session) finish(response io.ReadCloser, err error) error {
	if err == nil && s.transport.stateless() {
		_, _ = io.CopyN(io.Discard, response, 4096)
	}
	response.Close()
	return err
}

func (a *advertisement) fetchRequest(want Want) []byte {
	var wants, haves []string
	for _, object := range want.Objects {
		wants = append(wants, "want "+object.String())
	}
	// Without shallow, naming a commit would claim its whole history.
	if a.shallow && !want.Have.IsZero() {
		wants = append(wants, "shallow "+want.Have.String())
		haves = append(haves, "have "+want.Have.String())
	}
	if a.shallow && want.Depth > 0 {
		wants = append(wants, fmt.Sprint("deepen ", want.Depth))
	}
	// Only for a thin pack does git leave out what a shallow client already has.
	options := []string{"thin-pack", "ofs-delta", "no-progress"}
	if a.v2 {
		lines := append(append([]string{"command=fetch", delimiter}, options...), wants...)
		return encode(append(append(lines, haves...), "done", flush)...)
	}
	var first strings.Builder
	for _, option := range append(options, "shallow", "side-band-64k", "multi_ack", "multi_ack_detailed") {
		if a.capabilities.Supports(capability.Capability(option)) {
			first.WriteString(" " + option)
		}
	}
	wants[0] += first.String()
	return encode(append(append(append(wants, flush), haves...), "done")...)
}
