// Package history keeps and reads a Placement's Releases. It does no I/O.
//
// Each Release has a table of its clusters: what each was to run, and what it ran from when. The hub only ever
// changes the newest Release, and starts the next one's table from it.
package history

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
)

const (
	// idLength is how much of a content ID a table keeps. IDs are keyed, so 48 bits cannot be matched on purpose.
	idLength = 12
	// maxTableBytes bounds a table's JSON. 10,000 clusters take about 3 MiB.
	maxTableBytes = 64 << 20
)

// These stand in a Run's Content once the Placement has left a cluster.
const (
	Withdrawn = "withdrawn"
	Orphaned  = "orphaned"
)

// Table holds a Release's clusters, by name.
type Table map[string]Cluster

// Cluster is one cluster's part in a Release.
type Cluster struct {
	// Content is the ShortID of what it was to run. It is empty if it was not selected.
	Content string `json:"content,omitempty"`
	// Names is the prune.Counter.NamesID of that content. It is kept only under a pruneLimit.
	Names string `json:"names,omitempty"`
	// Runs start with what it ran when the Release began, if anything. The others followed while the Release was the newest.
	Runs []Run `json:"runs,omitempty"`
}

// Run is a time in which a cluster had one content. It lasts until the next.
type Run struct {
	// Content is a ShortID, Withdrawn or Orphaned.
	Content string `json:"content"`
	// Since is when the hub heard that the agent had accepted it, in Unix seconds.
	Since    int64  `json:"since"`
	Revision string `json:"revision,omitempty"`
}

// Time returns Since.
func (r Run) Time() time.Time { return time.Unix(r.Since, 0) }

// Ended reports whether the Placement has left the cluster.
func (r Run) Ended() bool { return r.Content == Withdrawn || r.Content == Orphaned }

// ShortID returns the form that a content ID has in a Table.
func ShortID(contentID string) string { return contentID[:min(len(contentID), idLength)] }

// Encode returns the table as a Release stores it: JSON, compressed with gzip.
func (t Table) Encode() []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_ = json.NewEncoder(writer).Encode(t) // Neither these types nor a buffer can fail.
	_ = writer.Close()
	return packed.Bytes()
}

// TableOf decodes a Release's table.
func TableOf(release *v1alpha1.Release) (Table, error) {
	table := Table{}
	reader, err := gzip.NewReader(bytes.NewReader(release.Status.Clusters))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(reader, maxTableBytes)).Decode(&table)
	}
	if err != nil {
		return nil, fmt.Errorf("status.clusters of Release %s is damaged: %w", release.Name, err)
	}
	return table, nil
}
