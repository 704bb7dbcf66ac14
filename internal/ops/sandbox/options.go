package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"pennant.dev/pennant/internal/ops/join"
)

const (
	// DefaultTimeout is how long a sandbox may take to become Ready, once its programs are at hand.
	DefaultTimeout = 5 * time.Minute
	// maxClusters keeps a slip from exhausting the machine: each takes most of a gigabyte.
	maxClusters = 16

	supervisorLog = "sandbox"
)

// Options says what Up starts.
type Options struct {
	// Dir is the sandbox's folder. It is created if missing.
	Dir string
	// Clusters names the spokes. The default is the example's three.
	Clusters []string
	// HubReplicas is how many processes of pennant-hub to run. The default is one.
	HubReplicas int
	// HubAPIServerFlags are added to those of the hub's API server. A sandbox that is already up keeps its own.
	HubAPIServerFlags []string
	// SpokeAPIServerFlags are the same for the spokes, by name.
	SpokeAPIServerFlags map[string][]string
	// Empty starts the repository with only fleet/clusters.yaml, which holds unlabelled clusters.
	Empty bool
	// Exec lets the simulated nodes run exec commands as local processes, for anyone who can reach loopback.
	Exec bool
	// OwnerPID, if set, ends the sandbox's processes when that process ends. A test passes os.Getpid().
	OwnerPID int
	// Timeout defaults to DefaultTimeout.
	Timeout time.Duration
	// Pennant is the path of the pennant program, by default the running one. pennant-hub and pennant-agent are
	// looked for beside it, then on PATH.
	Pennant string
	// Progress, if set, receives a line for each step.
	Progress io.Writer
}

// complete fills in the defaults and checks the result.
func (o *Options) complete() (err error) {
	if o.Progress == nil {
		o.Progress = io.Discard
	}
	if o.OwnerPID < 0 || (o.OwnerPID > 0 && !isAlive(o.OwnerPID)) {
		return fmt.Errorf("--owner-pid %d is not a running process", o.OwnerPID)
	}
	if len(o.Clusters) == 0 {
		if o.Clusters, err = exampleClusterNames(); err != nil {
			return err
		}
	}
	if err := validateClusters(o.Clusters); err != nil {
		return err
	}
	if o.HubReplicas = cmp.Or(o.HubReplicas, 1); o.HubReplicas < 1 || o.HubReplicas > maxHubReplicas {
		return fmt.Errorf("--hub-replicas must be from 1 to %d", maxHubReplicas)
	}
	for _, name := range (Facts{HubReplicas: o.HubReplicas}).HubPrograms() {
		if slices.Contains(o.Clusters, name) {
			return fmt.Errorf("%s is the name of one of the hub's replicas; call the cluster something else", name)
		}
	}
	if o.Pennant == "" {
		if o.Pennant, err = os.Executable(); err != nil {
			return err
		}
	}
	if o.Pennant, err = filepath.EvalSymlinks(o.Pennant); err != nil {
		return err
	}
	o.Pennant, err = filepath.Abs(o.Pennant)
	return err
}

func validateClusters(names []string) error {
	if len(names) > maxClusters {
		return fmt.Errorf("a sandbox holds at most %d clusters, not %d", maxClusters, len(names))
	}
	for i, name := range names {
		if err := join.ValidateClusterName(name); err != nil {
			return err
		}
		if slices.Contains([]string{Hub, supervisorLog, "etcd"}, name) {
			return fmt.Errorf("%s is the name of one of the sandbox's own processes; call the cluster something else", name)
		}
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("the cluster %s is named twice", name)
		}
	}
	return nil
}
