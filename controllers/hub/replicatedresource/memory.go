package replicatedresource

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
)

// memory is what one ReplicatedResource keeps between passes. Losing it costs
// only reads.
type memory struct {
	// spec is the version of the parent that template and records are about.
	spec     version
	template *template
	records  map[string]*record // by cluster
	surveys  map[surveyKey]*survey
	// statements saves opening the envelopes that the last pass opened.
	statements   map[version]claim
	awaitedSince time.Time
}

// version identifies the spec of an object.
type version struct {
	uid        types.UID
	generation int64
}

// record is what is remembered about one cluster.
type record struct {
	// placed is true from when a copy is seen until none is left or wanted.
	placed bool

	// rendered is the resourceVersion of the SpokeCluster that wanted was made for.
	rendered     string
	wanted       *wanted
	renderFailed *problem

	// verified is the fingerprint of a copy that is known to match wanted.
	verified                  fingerprint
	writes, removals, repairs backoff
}

func newMemory() *memory {
	return &memory{records: map[string]*record{}, surveys: map[surveyKey]*survey{}}
}

// follow forgets what was concluded from an earlier spec.
func (m *memory) follow(parent *v1alpha1.ReplicatedResource) {
	spec := version{parent.UID, parent.Generation}
	if spec == m.spec {
		return
	}
	m.closeSurveys(func(surveyKey) bool { return spec.uid != m.spec.uid })
	m.spec, m.template = spec, nil
	for _, r := range m.records {
		*r = record{placed: r.placed}
	}
}

func (m *memory) recordOf(cluster string) *record {
	if m.records[cluster] == nil {
		m.records[cluster] = &record{}
	}
	return m.records[cluster]
}

func (m *memory) closeSurveys(unwanted func(surveyKey) bool) {
	for key, survey := range m.surveys {
		if unwanted(key) {
			survey.close()
			delete(m.surveys, key)
		}
	}
}
