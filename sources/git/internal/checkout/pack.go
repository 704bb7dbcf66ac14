package checkout

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"pennant.dev/pennant/sources/internal/tree"
)

// Pack holds the objects of one download.
type Pack struct {
	objects map[plumbing.Hash]*stored
	base    *Checkout
}

// ReadPack unpacks a stream whose deltas may refer to base, which may be nil.
// Every object is charged to the limits before memory is set aside for it, which
// go-git's own parser gives no way to do.
func ReadPack(r io.Reader, base *Checkout, limits tree.Limits) (*Pack, error) {
	scanner := packfile.NewScanner(r)
	_, count, err := scanner.Header()
	if err != nil {
		return nil, fmt.Errorf("reading the pack: %w", err)
	}
	// The commit and its tag are neither files nor folders.
	if err := limits.Check(0, int64(count)-2); err != nil {
		return nil, err
	}
	u := unpacker{
		pack:     &Pack{objects: map[plumbing.Hash]*stored{}, base: base},
		limits:   limits,
		byOffset: map[int64]*stored{},
		waiting:  map[deltaBase][]delta{},
	}
	for range count {
		if err := u.next(scanner); err != nil {
			return nil, fmt.Errorf("reading the pack: %w", err)
		}
	}
	if _, err := scanner.Checksum(); err != nil {
		return nil, fmt.Errorf("reading the pack: %w", err)
	}
	if len(u.waiting) > 0 {
		return nil, errors.New("the pack has deltas against objects that it lacks")
	}
	return u.pack, nil
}

// Has reports whether an object is in the pack or its base.
func (p *Pack) Has(hash plumbing.Hash) bool { return p.find(hash) != nil }

// find prefers the base, so that an object sent again takes no more memory.
func (p *Pack) find(hash plumbing.Hash) *stored {
	if p.base != nil && p.base.objects[hash] != nil {
		return p.base.objects[hash]
	}
	return p.objects[hash]
}

// deltaBase names an object by hash or by offset.
type deltaBase struct {
	hash   plumbing.Hash
	offset int64
}

type delta struct {
	offset int64
	data   []byte
}

type unpacker struct {
	pack     *Pack
	limits   tree.Limits
	bytes    int64
	byOffset map[int64]*stored
	// waiting holds deltas that came before their bases.
	waiting map[deltaBase][]delta
}

func (u *unpacker) charge(size uint64) error {
	u.bytes += int64(min(size, math.MaxInt64/4))
	return u.limits.Check(u.bytes, 0)
}

func (u *unpacker) next(scanner *packfile.Scanner) error {
	header, err := scanner.NextObjectHeader()
	if err != nil {
		return err
	}
	if err := u.charge(uint64(header.Length)); err != nil {
		return err
	}
	content := bytes.NewBuffer(make([]byte, 0, header.Length))
	if _, _, err := scanner.NextObject(content); err != nil {
		return err
	}
	var base *stored
	switch header.Type {
	case plumbing.OFSDeltaObject:
		base = u.byOffset[header.OffsetReference]
	case plumbing.REFDeltaObject:
		base = u.pack.find(header.Reference)
	default:
		return u.add(header.Offset, header.Type, content.Bytes())
	}
	d := delta{offset: header.Offset, data: content.Bytes()}
	if base == nil {
		key := deltaBase{hash: header.Reference, offset: header.OffsetReference}
		u.waiting[key] = append(u.waiting[key], d)
		return nil
	}
	return u.patch(base, d)
}

func (u *unpacker) patch(base *stored, d delta) error {
	// A delta starts with the sizes of its base and of its result.
	_, n := binary.Uvarint(d.data)
	size, m := binary.Uvarint(d.data[max(n, 0):])
	if n <= 0 || m <= 0 {
		return packfile.ErrInvalidDelta
	}
	u.bytes -= int64(len(d.data))
	if err := u.charge(size); err != nil {
		return err
	}
	data, err := packfile.PatchDelta(base.data, d.data)
	if err != nil {
		return err
	}
	return u.add(d.offset, base.kind, data)
}

func (u *unpacker) add(offset int64, kind plumbing.ObjectType, data []byte) error {
	hash, object := plumbing.ComputeHash(kind, data), &stored{kind: kind, data: data}
	if kind == plumbing.BlobObject {
		object.node = tree.NewFile(data)
	}
	u.pack.objects[hash], u.byOffset[offset] = object, object
	for _, key := range []deltaBase{{hash: hash}, {offset: offset}} {
		deltas := u.waiting[key]
		delete(u.waiting, key)
		for _, d := range deltas {
			if err := u.patch(object, d); err != nil {
				return err
			}
		}
	}
	return nil
}
