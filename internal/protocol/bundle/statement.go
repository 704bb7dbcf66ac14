// Package bundle is the format of what the hub signs and an agent verifies: a
// DSSE envelope around an in-toto statement, and the layers that it names.
package bundle

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"

	"pennant.dev/pennant/api/v1alpha1"
)

// Limits on one bundle. The hub refuses to pack more, and an agent to unpack more.
const (
	// MaxObjects leaves room in an AppliedBundle for the inventory of two bundles.
	MaxObjects = 5000
	// MaxContentBytes bounds the objects' JSON, all layers together.
	MaxContentBytes = 64 << 20
)

// Action is what a statement tells an agent to do.
type Action string

const (
	// Apply applies the layers' objects and prunes the Placement's others.
	Apply Action = "apply"
	// Withdraw prunes all of the Placement's objects.
	Withdraw Action = "withdraw"
	// Orphan leaves the Placement's objects running, and forgets them.
	Orphan Action = "orphan"
)

// Statement is the signed predicate: everything that steers an apply. A reader
// refuses a field that it does not know, so a new one must be omitted when it
// has its default.
type Statement struct {
	Cluster   Cluster   `json:"cluster"`
	Placement Placement `json:"placement"`
	// Sequence rises with each statement for this cluster and Placement.
	Sequence int64 `json:"sequence"`
	// Revision is the source revision at which the content last changed.
	Revision string `json:"revision,omitempty"`
	Action   Action `json:"action"`
	// ContentID is equal for equal content, which encrypted layers are not. It is
	// keyed, so that it cannot be used to guess a Secret.
	ContentID        string  `json:"contentID,omitempty"`
	Layers           []Layer `json:"layers,omitempty"`
	Objects          int     `json:"objects"`
	DefaultNamespace string  `json:"defaultNamespace,omitempty"`

	// ServiceAccount is whom the agent impersonates to apply and prune. If it is
	// zero, the agent acts as itself.
	ServiceAccount v1alpha1.ServiceAccountReference `json:"serviceAccount,omitzero"`
	// Mode is empty for Enforce.
	Mode           v1alpha1.Mode          `json:"mode,omitempty"`
	RefuseAdoption bool                   `json:"refuseAdoption,omitempty"`
	HealthChecks   []v1alpha1.HealthCheck `json:"healthChecks,omitempty"`
	// NoRepair has the agent report drift and leave it, while the hub has the cluster suspended.
	NoRepair bool `json:"noRepair,omitempty"`
	// Checks are those of the cluster's stage. They are no part of the content, and a rollback has none.
	Checks *Checks `json:"checks,omitempty"`
	// Handovers name what must not be pruned yet, as a Placement may want it. See package ownership.
	Handovers []Handover `json:"handovers,omitempty"`
	// SpareBefore is set on a rollback, to the Unix time of the undone change. The time matters only
	// for inventory entries without an origin: such an object stays if it was created before.
	SpareBefore int64 `json:"spareBefore,omitempty"`

	History History `json:"history,omitzero"`
}

// IsRollback reports whether the statement undoes a change.
func (s Statement) IsRollback() bool { return s.SpareBefore != 0 }

// History is the hub's own record of when and why a cluster got its content. It is
// signed with it, so that both are written at once. Agents read only Fallback.
type History struct {
	// Since is the sequence, and Time the Unix milliseconds, at which this content was delivered.
	// A withdrawal has only Since.
	Since int64 `json:"since,omitempty"`
	Time  int64 `json:"time,omitempty"`
	// Rollout is the ID of the rollout that delivered it, and Attempt its retry.
	Rollout string `json:"rollout,omitempty"`
	Attempt string `json:"attempt,omitempty"`
	// Fallback is the digest of the envelope of the last healthy content before it.
	Fallback string `json:"fallback,omitempty"`
	// Rejected is the ID of the content that a rollback replaced with this.
	Rejected string `json:"rejected,omitempty"`
	// Requested is true if a person asked for that rollback.
	Requested bool `json:"requested,omitempty"`
	// EncryptedTo identifies the key that its Secrets are encrypted to.
	EncryptedTo string `json:"encryptedTo,omitempty"`
}

// Handover keeps objects that have left a Placement in place for another.
type Handover struct {
	// To names who may want them, mostly a Placement of the same namespace.
	To      string      `json:"to"`
	Objects []ObjectKey `json:"objects,omitempty"`
	// Any is true if the hub cannot name them, so nothing may be pruned.
	Any bool `json:"any,omitempty"`
}

// ObjectKey identifies an object. An empty Namespace matches any.
type ObjectKey struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Cluster names the one cluster that may accept a statement.
type Cluster struct {
	Name string `json:"name"`
	// UID is that of its kube-system namespace.
	UID string `json:"uid"`
}

// Placement names a Placement on the hub.
type Placement struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (p Placement) String() string { return p.Namespace + "/" + p.Name }

// Layer describes a stored blob: objects as lines of JSON, compressed with zstd.
type Layer struct {
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
	// Encrypted layers are then encrypted with age, to the cluster's key.
	Encrypted bool `json:"encrypted,omitempty"`
}

// Digest returns the "sha256:…" digest by which layers and envelopes are named.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return digestPrefix + hex.EncodeToString(sum[:])
}

const digestPrefix = "sha256:"

var digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// IsDigest reports whether s has the form that Digest returns.
func IsDigest(s string) bool { return digestPattern.MatchString(s) }

func (s Statement) validate() error {
	switch {
	case s.Cluster.Name == "" || s.Cluster.UID == "":
		return errors.New("it names no cluster")
	case s.Placement.Namespace == "" || s.Placement.Name == "":
		return errors.New("it names no placement")
	case s.Sequence < 1:
		return fmt.Errorf("its sequence %d is not positive", s.Sequence)
	case s.Action != Apply && s.Action != Withdraw && s.Action != Orphan:
		return fmt.Errorf("its action %q is unknown", s.Action)
	case s.Mode != "" && s.Mode != v1alpha1.ModeApplyOnChange && s.Mode != v1alpha1.ModeObserve:
		return fmt.Errorf("its mode %q is unknown", s.Mode)
	case s.Action != Apply && (len(s.Layers) > 0 || s.Objects != 0):
		return fmt.Errorf("its action %q takes no content", s.Action)
	case s.Objects < 0 || s.Objects > MaxObjects:
		return fmt.Errorf("it has %d objects, and the limit is %d", s.Objects, MaxObjects)
	}
	for _, layer := range s.Layers {
		if !IsDigest(layer.Digest) || layer.Size < 1 || layer.Size > MaxContentBytes {
			return fmt.Errorf("its layer %q of %d bytes is malformed", layer.Digest, layer.Size)
		}
	}
	return nil
}
