package checkout

import (
	"bytes"
	"compress/zlib"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"pennant.dev/pennant/sources/internal/tree"
)

var fuzzLimits = tree.Limits{Bytes: 1 << 16, Count: 100}

// anyEntry encodes an object of any size.
func anyEntry(kind plumbing.ObjectType, base, data []byte) []byte {
	header := []byte{byte(kind)<<4 | byte(len(data)&15)}
	for rest := len(data) >> 4; rest > 0; rest >>= 7 {
		header[len(header)-1] |= 0x80
		header = append(header, byte(rest&0x7f))
	}
	out := bytes.NewBuffer(append(header, base...))
	deflater := zlib.NewWriter(out)
	_, _ = deflater.Write(data)
	deflater.Close()
	return out.Bytes()
}

func FuzzAnyPackIsReadOrRefused(f *testing.F) {
	f.Add(packOf(appendX("ax", 3), appendX("a", 2), entry(plumbing.BlobObject, nil, []byte("a"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		if pack, err := ReadPack(bytes.NewReader(data), nil, fuzzLimits); err == nil && pack.Has(plumbing.ZeroHash) {
			t.Error("an object has no hash")
		}
	})
}

// The pack around the input is sound, so that it reaches the delta and tree decoders.
func FuzzAnyDeltaAndTreeAreCheckedOutOrRefused(f *testing.F) {
	blob := blobHash("a")
	f.Add([]byte{1, 2, 0x90, 1, 1, 'x'}, append([]byte("100644 file\x00"), blob[:]...))
	f.Fuzz(func(t *testing.T, delta, listing []byte) {
		commit := []byte("tree " + plumbing.ComputeHash(plumbing.TreeObject, listing).String() + "\n\nmessage\n")
		data := packOf(anyEntry(plumbing.BlobObject, nil, []byte("a")), anyEntry(plumbing.REFDeltaObject, blob[:], delta),
			anyEntry(plumbing.TreeObject, nil, listing), anyEntry(plumbing.CommitObject, nil, commit))
		pack, err := ReadPack(bytes.NewReader(data), nil, fuzzLimits)
		if err != nil {
			return
		}
		checkout, err := pack.Checkout(plumbing.ComputeHash(plumbing.CommitObject, commit))
		if err != nil {
			return
		}
		for _, e := range checkout.Root.Entries {
			if e.Name == "" || e.Name == "." || e.Name == ".." || bytes.ContainsRune([]byte(e.Name), '/') {
				t.Errorf("an entry is named %q", e.Name)
			}
		}
	})
}
