package ownership

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/protocol/bundle"
)

const hashBytes = 4

// Leftovers is what the hub knows of the objects that an agent still has in a
// Placement's inventory, although the signed content lacks them. The zero value
// knows nothing, as the agent has not accepted that content yet.
type Leftovers struct {
	// Accepted is true once the agent has the content.
	Accepted bool
	// Listed is true if it has also said which objects are left. Agents of the first release do not.
	Listed bool
	// Hashes is that list, as EncodeLeftovers wrote it.
	Hashes []byte
}

// None reports whether it is certain that the statement has nothing left to prune.
func (l Leftovers) None() bool { return l.Listed && len(l.Hashes) == 0 }

// EncodeLeftovers returns an agent's list of leftovers, or nil if there are too many to list.
// It holds short hashes, so that names do not fill the hub's etcd. A collision does no
// harm: it makes the hub name one more wanted object, which the agent compares in full.
func EncodeLeftovers(objects []bundle.ObjectKey) *v1alpha1.Leftovers {
	if len(objects)*hashBytes > v1alpha1.MaxLeftoverBytes {
		return nil
	}
	hashes := make([]uint32, len(objects))
	var h hasher
	for i, key := range objects {
		hashes[i] = h.hash(key)
	}
	slices.Sort(hashes)
	list := &v1alpha1.Leftovers{}
	for _, hash := range slices.Compact(hashes) {
		list.Hashes = binary.BigEndian.AppendUint32(list.Hashes, hash)
	}
	return list
}

// matcher returns a test of whether an object may be among the leftovers.
func (l Leftovers) matcher() func(bundle.ObjectKey) bool {
	listed := make(map[uint32]bool, len(l.Hashes)/hashBytes)
	for rest := l.Hashes; len(rest) >= hashBytes; rest = rest[hashBytes:] {
		listed[binary.BigEndian.Uint32(rest)] = true
	}
	var h hasher
	return func(key bundle.ObjectKey) bool { return !l.Listed || listed[h.hash(key)] }
}

// hasher has a buffer for all the keys that it hashes.
type hasher struct{ text []byte }

// hash leaves out the namespace, because the hub cannot tell which kinds have one.
func (h *hasher) hash(key bundle.ObjectKey) uint32 {
	h.text = append(h.text[:0], key.Group+"/"+key.Kind+"/"+key.Name...)
	return crc32.ChecksumIEEE(h.text)
}
