package tally

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// MaxBytes keeps a ProjectionTally, whose data is in base64, well within etcd's 1.5 MiB.
	MaxBytes = 768 << 10
	// maxJSONBytes bounds the memory that reading one takes.
	maxJSONBytes = 32 << 20
)

// ErrFull says that a tally is too large even without its summaries.
var ErrFull = errors.New("the counts of one hub replica's clusters do not fit in a ProjectionTally: name fewer kinds, or split the Projection by clusters")

const tooManyGroups = "its groups do not fit in a ProjectionTally: group by something with fewer values, or split the Projection by clusters"

var (
	encoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<18))
	})
	decoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxJSONBytes))
	})
)

// Encode returns a ProjectionTally's data, and the entries that it holds. The largest summaries lose
// their value until the rest fits. Equal entries give equal bytes.
func Encode(entries Entries) (data []byte, held Entries, err error) {
	compressor, err := encoder()
	if err != nil {
		return nil, nil, err
	}
	for {
		id, total := largestSummary(entries)
		if total <= maxJSONBytes {
			plain, err := json.Marshal(entries)
			if err != nil {
				return nil, nil, err
			}
			if data = compressor.EncodeAll(plain, nil); len(plain) <= maxJSONBytes && len(data) <= MaxBytes {
				return data, entries, nil
			}
		}
		if id == "" {
			return nil, nil, ErrFull
		}
		entries = withoutSummary(entries, id)
	}
}

// largestSummary estimates sizes from below. id is empty if no summary has anything left to drop.
func largestSummary(entries Entries) (id string, total int) {
	const leastGroupBytes = len(`{"silent":1},`)
	sizes := map[string]int{}
	for _, entry := range entries {
		for _, part := range entry.Parts {
			for _, partial := range part.Summaries {
				size := len(partial.Message.Text) + len(partial.SilentMessage.Text)
				if partial.Failure.Object != "" {
					size += len(partial.Failure.Text)
				}
				for _, group := range partial.Groups {
					size += leastGroupBytes + len(group.Key)
				}
				sizes[partial.ID] += size
			}
		}
	}
	for _, candidate := range slices.Sorted(maps.Keys(sizes)) {
		total += sizes[candidate]
		if sizes[candidate] > sizes[id] {
			id = candidate
		}
	}
	return id, total
}

func withoutSummary(entries Entries, id string) Entries {
	smaller := make(Entries, len(entries))
	for cluster, entry := range entries {
		entry.Parts = slices.Clone(entry.Parts)
		for i := range entry.Parts {
			summaries := slices.Clone(entry.Parts[i].Summaries)
			for j := range summaries {
				if summaries[j].ID == id {
					summaries[j] = Partial{ID: id, Failure: Note{Text: tooManyGroups}}
				}
			}
			entry.Parts[i].Summaries = summaries
		}
		smaller[cluster] = entry
	}
	return smaller
}

// Decode reads a ProjectionTally's data.
func Decode(data []byte) (entries Entries, err error) {
	decompressor, err := decoder()
	if err != nil {
		return nil, err
	}
	plain, err := decompressor.DecodeAll(data, nil)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(plain, &entries); err != nil {
		return nil, err
	}
	return entries, nil
}
