package scale

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
)

// Resources, as etcd's keys name them.
const (
	bundles         = "pennant.dev/bundles"
	releases        = "pennant.dev/releases"
	spokeClusters   = "pennant.dev/spokeclusters"
	spokeIdentities = "pennant.dev/spokeidentities"
	statuses        = "pennant.dev/projectedstatuses"
)

const keyPrefix = "/hub/"

// etcdRange is a request to etcd's JSON gateway, and etcdEntries its answer.
type etcdRange struct {
	Key       []byte `json:"key"`
	End       []byte `json:"range_end"`
	KeysOnly  bool   `json:"keys_only"`
	CountOnly bool   `json:"count_only"`
	Limit     int    `json:"limit"`
}

type etcdEntries struct {
	Count   int `json:"count,string"`
	Entries []struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
		// Version counts the writes to the key.
		Version int `json:"version,string"`
	} `json:"kvs"`
}

// stored reads the keys under a prefix, from request.Key on if that is set.
func (h *hub) stored(prefix string, request etcdRange) (found etcdEntries) {
	if request.End = []byte(keyPrefix + prefix + "\xff"); request.Key == nil {
		request.Key = []byte(keyPrefix + prefix)
	}
	body, err := json.Marshal(request)
	check(h.t, err)
	response, err := http.Post(h.etcd+"/v3/kv/range", "application/json", bytes.NewReader(body))
	check(h.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		h.t.Fatalf("etcd answered %s", response.Status)
	}
	check(h.t, json.NewDecoder(response.Body).Decode(&found))
	return found
}

// ledger holds how often each key has been written. Unlike a metric, it never lags behind a write.
type ledger map[string]int

func (h *hub) ledger() ledger {
	versions := ledger{}
	// etcd loads the values too, so one page of everything would add to its peak memory.
	for page := (etcdRange{KeysOnly: true, Limit: 5000}); ; {
		entries := h.stored("", page).Entries
		for _, entry := range entries {
			versions[strings.TrimPrefix(string(entry.Key), keyPrefix)], page.Key = entry.Version, append(entry.Key, 0)
		}
		if len(entries) < page.Limit {
			return versions
		}
	}
}

// since keeps the writes made after an earlier ledger.
func (l ledger) since(earlier ledger) ledger {
	written := ledger{}
	for key, version := range l {
		if version != earlier[key] {
			written[key] = version - earlier[key]
		}
	}
	return written
}

// to counts the writes to some resources.
func (l ledger) to(resources ...string) (writes int) {
	for key, count := range l {
		for _, resource := range resources {
			if strings.HasPrefix(key, resource+"/") {
				writes += count
			}
		}
	}
	return writes
}

// aboutClusters counts the writes to whatever there is one of, or more, for each cluster.
func (l ledger) aboutClusters() (writes int) {
	for key, count := range l {
		if strings.Contains(key, clusterPrefix) {
			writes += count
		}
	}
	return writes
}

// bundleOf returns one Bundle of a Placement as etcd holds it, in JSON.
func (h *hub) bundleOf(placement string) []byte {
	found := h.stored(bundles+"/fleet/"+placement+".", etcdRange{Limit: 1})
	if len(found.Entries) == 0 {
		h.t.Fatalf("etcd holds no Bundle of %s", placement)
	}
	return found.Entries[0].Value
}
