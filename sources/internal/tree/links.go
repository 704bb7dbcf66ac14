package tree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The limits on one symlink are Linux's.
const (
	maxHops       = 40
	maxTargetSize = 4096
)

var (
	errEscapes = errors.New("leads outside the repository")
	errDangles = errors.New("does not exist, or is ignored")
	errLoops   = errors.New("makes a loop")
)

// linker replaces symlinks by the nodes that they lead to.
type linker struct {
	root *Node
	// open holds the real paths of the folders being expanded. A link to one of
	// them, or to a folder above one, would contain itself.
	open [][]string
	done map[string]*Node
}

func followLinks(ctx context.Context, root *Node) (*Node, error) {
	l := linker{root: root, done: map[string]*Node{}}
	return l.expand(ctx, root, nil)
}

// expand returns n, whose real path is at, without symlinks.
func (l *linker) expand(ctx context.Context, n *Node, at []string) (*Node, error) {
	if !n.hasLinks {
		return n, nil
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if n.Kind == Link {
		target, targetAt, err := l.follow(at)
		if err != nil {
			return NewBroken(fmt.Errorf("is a symlink to %.200q, which %w: fix or remove it", n.Data, err)), nil
		}
		return l.expand(ctx, target, targetAt)
	}
	key := strings.Join(at, "/")
	if dir, ok := l.done[key]; ok {
		return dir, nil
	}
	if len(l.open) > MaxDepth {
		return nil, fmt.Errorf("%q: %w", key, ErrTooDeep)
	}
	l.open = append(l.open, at)
	entries := slices.Clone(n.Entries)
	for i, e := range entries {
		var err error
		if entries[i].Node, err = l.expand(ctx, e.Node, append(slices.Clip(at), e.Name)); err != nil {
			return nil, err
		}
	}
	l.open = l.open[:len(l.open)-1]
	l.done[key] = NewDir(entries)
	return l.done[key], nil
}

// follow finds what the link at linkAt leads to, and its real path. As in the kernel, ".."
// leaves the folder that was reached, whatever the name that led there.
func (l *linker) follow(linkAt []string) (*Node, []string, error) {
	var at []string
	nodes := []*Node{l.root}
	pending := slices.Clone(linkAt)
	for hops := 0; len(pending) > 0; {
		name, here := pending[0], nodes[len(nodes)-1]
		pending = pending[1:]
		switch child := here.Child(name); {
		case here.Kind == Broken:
			return nil, nil, here.Err
		case here.Kind != Dir:
			return nil, nil, errDangles
		case name == "" || name == ".":
		case name == ".." && len(at) == 0:
			return nil, nil, errEscapes
		case name == "..":
			at, nodes = at[:len(at)-1], nodes[:len(nodes)-1]
		case child == nil:
			return nil, nil, errDangles
		case child.Kind != Link:
			at, nodes = append(at, name), append(nodes, child)
		case hops == maxHops:
			return nil, nil, errLoops
		case len(child.Data) == 0 || len(child.Data) > maxTargetSize:
			return nil, nil, errDangles
		case child.Data[0] == '/':
			return nil, nil, errEscapes
		default:
			hops++
			pending = append(strings.Split(string(child.Data), "/"), pending...)
		}
	}
	for _, open := range l.open {
		if len(open) >= len(at) && slices.Equal(open[:len(at)], at) {
			return nil, nil, errLoops
		}
	}
	return nodes[len(nodes)-1], at, nil
}
