// Package diff predicts what replacing one version of a repository by another
// does to the clusters, and writes that as text, Markdown or JSON.
//
// Start at Compare. It plans each Placement at both versions (placement.go), asks the hub's rollout
// decision what would be held (holds.go), and works out what each cluster would run (transition.go).
// It then goes through the objects that differ (objects.go) with the agent's own rules, from the
// packages object and ownership. The other files mask secrets and lay out the Report.
//
// Running, Gated and OfRelease compare a hub's Releases instead. They find each cluster's step from one Release to
// another (steps.go, versions.go), render both (releases.go), and go through the objects in the same way.
package diff

import "time"

// Report is the prediction. Its JSON form is pennant diff's.
type Report struct {
	// Base is the commit compared with, or empty if none is in force, or the clusters run several.
	Base    string `json:"base"`
	Changed bool   `json:"changed"`
	Objects Counts `json:"objects"`
	// Placements lists those for which something changes, or may.
	Placements []*Placement  `json:"placements"`
	Fleet      []FleetChange `json:"fleet"`
	Changes    []*Change     `json:"changes"`
	Errors     []string      `json:"errors"`
	Warnings   []string      `json:"warnings"`
}

// Counts counts an object once for each cluster. Held changes count; observed and undetermined ones do not.
type Counts struct {
	Added int `json:"added"`
	// Changed includes those that are recreated.
	Changed int `json:"changed"`
	Deleted int `json:"deleted"`
	Moved   int `json:"moved"`
	Kept    int `json:"kept"`
}

func (c *Counts) add(action Action) {
	switch action {
	case Added:
		c.Added++
	case Changed, Recreated:
		c.Changed++
	case Deleted:
		c.Deleted++
	case Moved:
		c.Moved++
	case Kept:
		c.Kept++
	}
}

// Placement sums up one Placement.
type Placement struct {
	Name    string   `json:"name"`
	Gained  []string `json:"gained"`
	Lost    []string `json:"lost"`
	Updated []string `json:"updated"`
	Objects Counts   `json:"objects"`
	Held    []Remark `json:"held"`
	// Untouched are clusters that a reader might expect to change, but that do not.
	Untouched    []Remark `json:"untouched"`
	Undetermined []Remark `json:"undetermined"`
	// Compared is set only in a comparison of Releases.
	Compared []Compared `json:"compared,omitempty"`
}

// Compared says between which Releases some clusters were compared.
type Compared struct {
	// From is nil for clusters that the Placement gains, and To for those that it loses.
	From     *Version `json:"from,omitempty"`
	To       *Version `json:"to,omitempty"`
	Clusters []string `json:"clusters"`
}

// Version names a Release.
type Version struct {
	// Release is its number, or zero if it is not kept.
	Release  int64  `json:"release,omitempty"`
	Revision string `json:"revision"`
}

// Remark is something that is true of some of a Placement's clusters.
type Remark struct {
	// Gate is the one that an Approval names, for a hold that has one.
	Gate     string   `json:"gate,omitempty"`
	Reason   string   `json:"reason"`
	Clusters []string `json:"clusters"`
	// OpensAt is when their DeliveryWindows next open, if they wait for that and it is known.
	OpensAt time.Time `json:"opensAt,omitzero"`
}

// Action is what happens to an object.
type Action string

// The actions.
const (
	Added   Action = "added"
	Changed Action = "changed"
	// Recreated is deleted and created again.
	Recreated Action = "recreated"
	Deleted   Action = "deleted"
	// Moved changes owner in place.
	Moved Action = "moved"
	// Kept stays as it is, though git drops or changes it.
	Kept Action = "kept"
	// Shared is already there for another Placement, with the same content.
	Shared Action = "shared"
	// Conflict is wanted by another Placement, with other content.
	Conflict Action = "conflict"
)

// State says whether a Change follows from the merge alone.
type State string

// The states.
const (
	Applied State = "applied"
	// Held waits for an Approval, a DeliveryWindow, a replacement or, in a comparison of Releases, for anything that a Remark names.
	Held State = "held"
	// Observed is only reported, as the Placement's mode is Observe.
	Observed State = "observed"
	// Undetermined depends on something that only the hub knows.
	Undetermined State = "undetermined"
)

// Change is one object's change, on all the clusters where the same lines change.
type Change struct {
	Placement  string `json:"placement"`
	Action     Action `json:"action"`
	State      State  `json:"state"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	// Replaces is the former name of an object that is Recreated under another.
	Replaces string `json:"replaces,omitempty"`
	// From is the Placement that a Moved object leaves.
	From     string   `json:"from,omitempty"`
	Note     string   `json:"note,omitempty"`
	Clusters []string `json:"clusters"`
	// Diff is unified, over YAML, with the context of the first cluster.
	Diff string `json:"diff,omitempty"`

	// groupKey is equal for Changes that differ only in their values.
	groupKey string
}

// FleetChange is the same change to one or more objects of the Fleet's folder.
type FleetChange struct {
	Kind   string   `json:"kind"`
	Action Action   `json:"action"`
	Names  []string `json:"names"`
	Fields []string `json:"fields,omitempty"`
	Note   string   `json:"note,omitempty"`
}
