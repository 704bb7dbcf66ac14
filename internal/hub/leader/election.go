package leader

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"pennant.dev/pennant/api/v1alpha1"
)

const (
	// LeaseName is the leader's Lease, in the hub's namespace.
	LeaseName = "pennant-hub"
	// MinLease is the shortest lease. A third of it is the safety margin, which must exceed the one
	// second to which client-go rounds renewals.
	MinLease = 4 * time.Second

	// forever, as client-go's deadline, keeps it from ever giving up on a renewal.
	forever = 10 * 365 * 24 * time.Hour
)

// Election wraps the lock with which client-go's elector reads and writes the Lease. From those
// calls it knows whether this replica leads. Only the elector may call its methods.
type Election struct {
	resourcelock.Interface
	lease       time.Duration
	term        *term
	onLostLease func(error)

	// lastWritten is what this replica wrote when it last took or renewed the Lease.
	lastWritten *resourcelock.LeaderElectionRecord
	// holder is who had the Lease at the last read.
	holder          string
	lastReadFailure time.Time
	// renewed is when, by its own clock, the holder had last renewed at the last read.
	renewed          time.Time
	onAnotherRenewal func()
}

// NewElection makes no request. A process that restarts under the same name takes its Lease back at
// once; if the old process still runs, it loses the lead. onLostLease must end the process.
func NewElection(config *rest.Config, name string, lease time.Duration, onLostLease func(error)) (*Election, error) {
	e := &Election{lease: lease.Truncate(time.Second), term: newTerm(), onLostLease: onLostLease, onAnotherRenewal: func() {}}
	var err error
	// The last argument sets each request's timeout, to half of it.
	e.Interface, err = resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, v1alpha1.HubNamespace, LeaseName,
		resourcelock.ResourceLockConfig{Identity: name}, config, min(e.validity(), 10*time.Second))
	return e, err
}

// Configure has a manager take part in the election.
func (e *Election) Configure(options *manager.Options) {
	options.LeaderElection, options.LeaderElectionID = true, LeaseName
	options.LeaderElectionResourceLockInterface, options.LeaderElectionReleaseOnCancel = e, true
	// Other replicas go by the duration in the Lease, which write sets.
	options.LeaseDuration, options.RenewDeadline, options.RetryPeriod = new(2*forever), new(forever), new(e.lease/8)
}

// validity is how long a renewal lets the leader write. The rest of the lease is for writes under way.
func (e *Election) validity() time.Duration { return e.lease * 2 / 3 }

// Get implements resourcelock.Interface.
func (e *Election) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	state, raw, err := e.Interface.Get(ctx)
	if err != nil {
		if e.holder = ""; !apierrors.IsNotFound(err) {
			e.lastReadFailure = time.Now()
		}
		return nil, nil, err
	}
	if state.HolderIdentity == e.holder && e.holder != "" && e.holder != e.Identity() && !state.RenewTime.Time.Equal(e.renewed) {
		e.onAnotherRenewal()
	}
	e.holder, e.renewed = state.HolderIdentity, state.RenewTime.Time
	if e.lastWritten != nil && (e.holder != e.Identity() || state.LeaderTransitions != e.lastWritten.LeaderTransitions) {
		e.term.end(ErrLostLease)
		e.onLostLease(ErrLostLease)
		return nil, nil, ErrLostLease
	}
	return state, raw, nil
}

// Create implements resourcelock.Interface.
func (e *Election) Create(ctx context.Context, state resourcelock.LeaderElectionRecord) error {
	return e.write(ctx, state, e.Interface.Create)
}

var errOutage = errors.New("the API server was away, so the leader gets another lease's time to renew")

// Update implements resourcelock.Interface.
func (e *Election) Update(ctx context.Context, state resourcelock.LeaderElectionRecord) error {
	if state.HolderIdentity == "" {
		e.term.end(ErrNotLeader)
		return e.Interface.Update(ctx, state)
	}
	if e.holder != "" && e.holder != e.Identity() && time.Since(e.lastReadFailure) < e.lease {
		return errOutage
	}
	return e.write(ctx, state, e.Interface.Update)
}

func (e *Election) write(ctx context.Context, state resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	if e.term.ended() {
		return ErrLostLease
	}
	state.LeaseDurationSeconds = int(e.lease / time.Second)
	// Count taking the Lease from a process of the same name as a transition, so that it notices.
	if e.lastWritten != nil {
		state.LeaderTransitions = e.lastWritten.LeaderTransitions
	} else if e.holder == e.Identity() {
		state.LeaderTransitions++
	}
	started := time.Now()
	if err := send(ctx, state); err != nil {
		return err
	}
	e.lastWritten, e.holder = &state, e.Identity()
	e.term.extend(started.Add(e.validity()))
	return nil
}
