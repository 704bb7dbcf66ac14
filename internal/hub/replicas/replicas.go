// Package replicas keeps this replica's Lease, and follows the others'. A Lease
// says that a replica lives, and where its peers reach it.
package replicas

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"pennant.dev/pennant/api/v1alpha1"
)

// Options describe this replica.
type Options struct {
	Name string
	// PeerAddress is empty if this replica takes no calls from others.
	PeerAddress string
	// Lease is how long the others wait for a renewal.
	Lease time.Duration
	// Elected is closed once this replica leads.
	Elected <-chan struct{}
	// AskReachableFor gets ReachableFor from the replica at a peer address.
	AskReachableFor func(ctx context.Context, address string) (time.Duration, error)
	Log             logr.Logger
}

// Set is the hub's replicas, as one of them sees it. It is safe for concurrent use.
type Set struct {
	options  Options
	leases   coordinationclient.LeaseInterface
	members  members
	renewals renewalHistory
	joined   chan struct{}
	onGone   func()
}

// New makes no request. Add the Set to a manager.
func New(config *rest.Config, options Options) (*Set, error) {
	coordination, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Set{
		options: options, leases: coordination.Leases(v1alpha1.HubNamespace), joined: make(chan struct{}), onGone: func() {},
		members: members{leaseDuration: options.Lease, others: map[string]*member{}},
	}, nil
}

// Name returns this replica's name.
func (s *Set) Name() string { return s.options.Name }

// Joined is closed once this replica has its Lease, and knows the others'.
func (s *Set) Joined() <-chan struct{} { return s.joined }

// Elected is closed once this replica leads.
func (s *Set) Elected() <-chan struct{} { return s.options.Elected }

// Leads reports whether this replica has been elected.
func (s *Set) Leads() bool {
	select {
	case <-s.options.Elected:
		return true
	default:
		return false
	}
}

// Alone reports whether it is certain that no other replica runs, or ran within the last lease.
func (s *Set) Alone() bool { return s.members.alone(time.Now()) }

// AddressOf returns where another replica takes calls; nothing if it takes none.
func (s *Set) AddressOf(name string) string { return s.members.address(name) }

// OnGone sets a callback for when a replica may have gone. Call it before Start.
func (s *Set) OnGone(callback func()) { s.onGone = callback }

// Absent is Gone as far as the watch of Leases tells, without a request.
func (s *Set) Absent(name string) bool { return name != s.Name() && s.members.absent(name) }

// Lease returns how long a replica, or a cluster, may be silent.
func (s *Set) Lease() time.Duration { return s.options.Lease }

// Gone reports whether another replica has been dead or stopped for a whole lease.
func (s *Set) Gone(ctx context.Context, name string) (bool, error) {
	if !s.Absent(name) {
		return false, nil
	}
	// Ask the API server: the Lease may be too new for the watch.
	_, err := s.leases.Get(ctx, leaseName(name), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	return false, err
}
