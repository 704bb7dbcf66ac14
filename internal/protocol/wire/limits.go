// Package wire is the gRPC protocol between agents and the hub's gateway.
package wire

import "time"

// ClusterUIDHeader carries, on every call, the UID of the cluster in which the
// agent runs. It exposes keys that were copied into another cluster.
const ClusterUIDHeader = "pennant-cluster-uid"

// PartialStatesHeader, on a Deliver call, says that the agent understands a partial DesiredState.
const PartialStatesHeader = "pennant-partial-states"

// Limits that the agent keeps to and the gateway enforces.
const (
	// MaxReportBytes is the size of one message from an agent.
	MaxReportBytes = 1 << 20
	// MaxDesiredBytes is the size of one message from the gateway.
	MaxDesiredBytes = 32 << 20
	// MaxNameBytes is the size of a projected object's name.
	MaxNameBytes = 1024
	// MaxStatusBytes is the size of one object's projected status.
	MaxStatusBytes = 16 << 10
	// MaxFieldsBytes is the size of one object's projected fields.
	MaxFieldsBytes = 16 << 10
	// MaxContentBytes is the size of one upsynced object.
	MaxContentBytes = 256 << 10
	// MaxContentLabels is how many labels an upsynced object keeps.
	MaxContentLabels = 32
	// MaxMessageBytes is the size of a message for people.
	MaxMessageBytes = 2048
)

// KeepaliveInterval is how long an agent lets its connection idle before a
// ping. It is below the idle timeouts of common NATs and load balancers.
const KeepaliveInterval = 15 * time.Second
