package checkout

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"pennant.dev/pennant/sources/internal/tree"
)

// entry encodes an object of fewer than 16 bytes.
func entry(kind plumbing.ObjectType, base, data []byte) []byte {
	out := bytes.NewBuffer(append([]byte{byte(kind)<<4 | byte(len(data))}, base...))
	deflater := zlib.NewWriter(out)
	_, _ = deflater.Write(data)
	deflater.Close()
	return out.Bytes()
}

func blobHash(text string) plumbing.Hash {
	return plumbing.ComputeHash(plumbing.BlobObject, []byte(text))
}

// appendX is a delta that adds an x to base, and says that the result has that size.
func appendX(base string, size uint64) []byte {
	hash := blobHash(base)
	data := append(binary.AppendUvarint([]byte{byte(len(base))}, size), 0x90, byte(len(base)), 1, 'x')
	return entry(plumbing.REFDeltaObject, hash[:], data)
}

func packOf(entries ...[]byte) []byte {
	data := binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(entries)))
	data = append(data, bytes.Join(entries, nil)...)
	sum := sha1.Sum(data)
	return append(data, sum[:]...)
}

func TestDeltasMayComeBeforeTheirBases(t *testing.T) {
	data := packOf(appendX("ax", 3), appendX("a", 2), entry(plumbing.BlobObject, nil, []byte("a")))
	pack, err := ReadPack(bytes.NewReader(data), nil, tree.DefaultLimits)
	if err != nil || !pack.Has(blobHash("axx")) {
		t.Fatalf("the last delta's result is missing: %v", err)
	}
}

func TestUnsoundPacksAreRefused(t *testing.T) {
	blob := entry(plumbing.BlobObject, nil, []byte("a"))
	altered := packOf(blob)
	altered[len(altered)-1]++
	for text, data := range map[string][]byte{
		"larger than the limit": packOf(blob, appendX("a", 1<<63)),
		"objects that it lacks": packOf(appendX("a", 2)),
		"checksum mismatch":     altered,
	} {
		if _, err := ReadPack(bytes.NewReader(data), nil, tree.DefaultLimits); !strings.Contains(fmt.Sprint(err), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
}
