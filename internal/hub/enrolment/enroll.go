// Package enrolment lets agents join the hub, and pins their keys in SpokeIdentities.
package enrolment

import (
	"context"
	"errors"
	"sync"
	"time"

	"filippo.io/age"
	"github.com/go-logr/logr"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/index"
	"pennant.dev/pennant/internal/hub/replicas"
	"pennant.dev/pennant/internal/protocol/identity"
	"pennant.dev/pennant/internal/protocol/wire"
)

// annotationInvitation records which token made an identity. It keeps the token
// single-use if the hub dies before it has deleted the invitation.
const annotationInvitation = "pennant.dev/invitation"

// Enroller creates and updates SpokeIdentities.
type Enroller struct {
	// Reads from Client wait until the cache has its own writes. Live has no cache.
	Client, Live client.Client
	Replicas     *replicas.Set
	Refusals     *Refusals
	Log          logr.Logger

	// pinning serializes the check that a cluster has no other name with the write, on this replica.
	pinning sync.Mutex
}

var (
	errBadToken  = status.Error(codes.Unauthenticated, "the join token is unknown, replaced or revoked: run pennant join again")
	errTokenUsed = refuse(codes.Unauthenticated, v1alpha1.ReasonTokenUsed,
		"the join token has been used already, with other keys: if the cluster was reimaged or swapped, run pennant join --replace")
)

// Enroll pins the caller's keys. An error without a gRPC status is the hub's own fault.
func (e *Enroller) Enroll(ctx context.Context, caller Agent, request *wire.EnrollRequest) error {
	pinned, err := e.followKeyRotation(ctx, caller, request.GetSuccession())
	if err != nil {
		return err
	}
	notAdmitted := caller.AdmittedBy(pinned)
	stored, invitation, err := e.invitationFor(ctx, caller.Cluster, request.GetTokenSecret())
	switch {
	case err != nil:
		return err
	case (stored != nil || notAdmitted == nil) && caller.CheckProtocol() != nil:
		return caller.CheckProtocol() // The token stays valid.
	case stored == nil && (notAdmitted == nil || errors.As(notAdmitted, new(*Refusal))):
		return notAdmitted
	case stored == nil && pinned != nil && (identity.Invitation{SecretHash: pinned.Annotations[annotationInvitation]}).Matches(request.GetTokenSecret()):
		return errTokenUsed
	case stored == nil:
		return errBadToken
	}
	if notAdmitted != nil {
		if err := e.pin(ctx, caller, request.GetEncryptionKey(), invitation); err != nil {
			return err
		}
		e.Refusals.DropBeforeJoin(caller.Cluster, caller.PublicKey)
		e.Log.Info("enrolled an agent", "cluster", caller.Cluster)
	}
	// Delete the invitation even if the agent had joined already: its token could otherwise undo a later
	// revocation.
	err = e.Live.Delete(ctx, stored, client.Preconditions{ResourceVersion: &stored.ResourceVersion})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return err
	}
	return nil
}

// invitationFor returns a nil Secret unless the token is the cluster's latest, and unspent.
func (e *Enroller) invitationFor(ctx context.Context, cluster, secret string) (*corev1.Secret, identity.Invitation, error) {
	stored, err := index.Find[corev1.Secret](ctx, e.Live, client.ObjectKey{Namespace: v1alpha1.HubNamespace, Name: identity.InvitationSecret(cluster)})
	if stored == nil || err != nil {
		return nil, identity.Invitation{}, err
	}
	invitation, err := identity.ParseInvitation(stored.Data)
	if err != nil || !invitation.Matches(secret) {
		return nil, identity.Invitation{}, err
	}
	return stored, invitation, nil
}

// pin writes the SpokeIdentity. A name, a cluster UID and a key each belong to one identity only.
func (e *Enroller) pin(ctx context.Context, caller Agent, encryptionKey string, invitation identity.Invitation) error {
	if time.Now().After(invitation.Expires) {
		return refuse(codes.Unauthenticated, v1alpha1.ReasonTokenExpired, "the join token expired at %s: run pennant join again", invitation.Expires.Format(time.RFC3339))
	}
	if _, err := age.ParseX25519Recipient(encryptionKey); err != nil {
		return status.Error(codes.InvalidArgument, "the encryption key is not an age recipient")
	}
	e.pinning.Lock()
	defer e.pinning.Unlock()
	existing, err := e.identityToReplace(ctx, caller)
	if err != nil {
		return err
	}
	pinned := &v1alpha1.SpokeIdentity{
		ObjectMeta: metav1.ObjectMeta{Name: caller.Cluster, Annotations: map[string]string{annotationInvitation: invitation.SecretHash}},
		Spec:       v1alpha1.SpokeIdentitySpec{ClusterUID: caller.ClusterUID, PublicKey: caller.PublicKey, EncryptionKey: encryptionKey},
	}
	switch {
	case existing == nil:
		err = e.Client.Create(ctx, pinned)
	case caller.AdmittedBy(existing) == nil:
		return nil // A concurrent retry has written it.
	case existing.Annotations[annotationInvitation] == invitation.SecretHash:
		return errTokenUsed
	case !invitation.Replace:
		return refuse(codes.AlreadyExists, v1alpha1.ReasonNameTaken, "the name %s belongs to another cluster or key: run pennant join --replace to take it over", caller.Cluster)
	default:
		pinned.ResourceVersion = existing.ResourceVersion
		err = e.Client.Update(ctx, pinned)
	}
	if err != nil {
		return err
	}
	return e.undoIfDuplicate(ctx, pinned, existing)
}

// identityToReplace returns the identity that has the caller's name, if any. It
// refuses a cluster or a key that has another name.
func (e *Enroller) identityToReplace(ctx context.Context, caller Agent) (*v1alpha1.SpokeIdentity, error) {
	same, err := index.IdentitiesWith(ctx, e.Client, caller.ClusterUID, caller.PublicKey)
	if err != nil {
		return nil, err
	}
	for i := range same {
		switch other := &same[i]; {
		case other.Name == caller.Cluster:
		case other.Spec.ClusterUID == caller.ClusterUID:
			return nil, alreadyJoined(other.Name)
		case other.Spec.PublicKey == caller.PublicKey:
			return nil, refuse(codes.AlreadyExists, v1alpha1.ReasonKeysCopied, "this agent has a copy of the keys of %s: on its cluster, delete Secret %s/%s and restart it",
				other.Name, v1alpha1.AgentNamespace, identity.AgentKeysSecret)
		}
	}
	return index.Find[v1alpha1.SpokeIdentity](ctx, e.Client, client.ObjectKey{Name: caller.Cluster})
}
