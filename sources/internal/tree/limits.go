package tree

import "fmt"

// MaxDepth is how deeply folders may nest.
const MaxDepth = 64

// ErrTooDeep reports folders that nest beyond MaxDepth.
var ErrTooDeep = fmt.Errorf("folders nest more than %d deep: flatten the repository", MaxDepth)

// Limits bound one tree.
type Limits struct {
	// Bytes is the total size of all files.
	Bytes int64
	// Count is the number of files and folders.
	Count int64
}

// DefaultLimits apply unless the hub's operator sets others.
var DefaultLimits = Limits{Bytes: 256 << 20, Count: 100_000}

// Check refuses totals that are past the limits.
func (l Limits) Check(bytes, count int64) error {
	const advice = "move the manifests to a smaller repository"
	if bytes > l.Bytes {
		return fmt.Errorf("the content is larger than the limit of %d bytes: %s", l.Bytes, advice)
	}
	if count > l.Count {
		return fmt.Errorf("the content has more than the limit of %d files and folders: %s", l.Count, advice)
	}
	return nil
}

// CheckTree refuses a tree that is past the limits.
func (l Limits) CheckTree(n *Node) error {
	if n.Depth > MaxDepth {
		return ErrTooDeep
	}
	return l.Check(n.Bytes, n.Count)
}
