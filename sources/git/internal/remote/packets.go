package remote

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
)

const (
	flush = "0000"
	// delimiter is new in version 2, and unknown to go-git's pktline.
	delimiter = "0001"
)

var errCutShort = errors.New("the server ended its answer early")

// encode frames lines as packets.
func encode(lines ...string) []byte {
	var out []byte
	for _, line := range lines {
		if line == flush || line == delimiter {
			out = append(out, line...)
		} else {
			out = fmt.Appendf(out, "%04x%s\n", len(line)+5, line)
		}
	}
	return out
}

// readLine returns the next packet as text, which is empty for a flush.
func readLine(s *pktline.Scanner) (string, error) {
	if s.Scan() {
		return strings.TrimSuffix(string(s.Bytes()), "\n"), nil
	}
	if refusal, ok := errors.AsType[*pktline.ErrorLine](s.Err()); ok {
		return "", fmt.Errorf("the server said: %w", refusal)
	}
	if s.Err() != nil {
		return "", s.Err()
	}
	return "", errCutShort
}

// readSection calls each for every line before the next flush.
func readSection(s *pktline.Scanner, each func(line string)) error {
	for {
		line, err := readLine(s)
		if err != nil || line == "" {
			return err
		}
		each(line)
	}
}

// findPack passes over the acknowledgements and shallow boundaries before a
// pack. A request that ends in "done" needs none of them, whichever version and
// kind of multi_ack the server speaks.
func findPack(response io.Reader) (io.Reader, error) {
	r := bufio.NewReader(response)
	lines := pktline.NewScanner(r)
	for {
		next, err := r.Peek(5)
		switch {
		case errors.Is(err, io.EOF):
			return nil, errCutShort
		case err != nil:
			return nil, err
		case bytes.HasPrefix(next, []byte("PACK")):
			return r, nil
		case bytes.HasPrefix(next, []byte(delimiter)):
			_, err = r.Discard(len(delimiter))
		case sideband.Channel(next[4]) <= sideband.ErrorMessage:
			return sideband.NewDemuxer(sideband.Sideband64k, r), nil
		default:
			_, err = readLine(lines)
		}
		if err != nil {
			return nil, err
		}
	}
}
