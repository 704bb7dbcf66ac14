package gateway

import (
	"context"
	"sync"
	"time"

	"filippo.io/age"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/identity"
	"pennant.dev/pennant/internal/index"
	"pennant.dev/pennant/internal/wire"
)

// annotationInvitation records which token made an identity. It keeps the token
// single-use if the hub dies before it has deleted the invitation.
const annotationInvitation = "pennant.dev/invitation"

type enrolment struct {
	// strangers bounds the API requests that callers with no identity can cause.
	strangers *rate.Limiter
	// binding makes "this cluster has no other name" hold until the write.
	binding *sync.Mutex
}

func newEnrolment() enrolment {
	return enrolment{strangers: rate.NewLimiter(50, 200), binding: &sync.Mutex{}}
}

var errBadToken = status.Error(codes.Unauthenticated, "the join token is unknown, used or expired: run pennant join again")

// Enroll implements wire.GatewayServer.
func (g *gateway) Enroll(ctx context.Context, request *wire.EnrollRequest) (*wire.EnrollResponse, error) {
	caller, err := agentOf(ctx)
	if err != nil {
		return nil, err
	}
	_, notAdmitted := g.authenticate(ctx)
	if notAdmitted != nil && !g.enrolment.strangers.Allow() {
		return nil, status.Error(codes.ResourceExhausted, "too many agents are joining at once")
	}
	pinned, err := g.followSuccession(ctx, caller, request.GetSuccession())
	if err != nil {
		return nil, g.unavailable(err)
	}
	notAdmitted = caller.admittedBy(pinned)
	record, invitation, err := g.invitationFor(ctx, caller.Cluster, request.GetTokenSecret())
	switch {
	case err != nil:
		return nil, g.unavailable(err)
	case record == nil && notAdmitted == nil:
		return &wire.EnrollResponse{}, nil
	case record == nil && status.Code(notAdmitted) == codes.PermissionDenied:
		return nil, notAdmitted
	case record == nil:
		return nil, errBadToken
	}
	if notAdmitted != nil {
		if err := g.bind(ctx, caller, request.GetEncryptionKey(), invitation); err != nil {
			g.log.Info("refused to enroll an agent", "cluster", caller.Cluster, "reason", status.Convert(err).Message())
			return nil, err
		}
		g.log.Info("enrolled an agent", "cluster", caller.Cluster)
	}
	// An agent that had joined already spends its token too: left unspent, it
	// could undo a later revocation.
	err = g.live.Delete(ctx, record, client.Preconditions{ResourceVersion: &record.ResourceVersion})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return nil, g.unavailable(err)
	}
	return &wire.EnrollResponse{}, nil
}

// invitationFor returns a nil Secret unless the token is good now.
func (g *gateway) invitationFor(ctx context.Context, cluster, secret string) (*corev1.Secret, identity.Invitation, error) {
	record, err := find[corev1.Secret](ctx, g.live, client.ObjectKey{Namespace: v1alpha1.HubNamespace, Name: identity.InvitationSecret(cluster)})
	if record == nil || err != nil {
		return nil, identity.Invitation{}, err
	}
	invitation, err := identity.ParseInvitation(record.Data)
	if err != nil || !invitation.Matches(secret) || time.Now().After(invitation.Expires) {
		return nil, identity.Invitation{}, err
	}
	return record, invitation, nil
}

// bind ties the name, the cluster's UID and the keys together, one to one.
func (g *gateway) bind(ctx context.Context, caller agent, encryptionKey string, invitation identity.Invitation) error {
	if _, err := age.ParseX25519Recipient(encryptionKey); err != nil {
		return status.Error(codes.InvalidArgument, "the encryption key is not an age recipient")
	}
	g.enrolment.binding.Lock()
	defer g.enrolment.binding.Unlock()
	sameCluster, err := index.IdentitiesOfClusterUID(ctx, g.client, caller.ClusterUID)
	if err != nil {
		return g.unavailable(err)
	}
	for _, other := range sameCluster {
		if other.Name != caller.Cluster {
			return status.Errorf(codes.AlreadyExists, "this cluster has already joined as %s: run pennant leave %s first", other.Name, other.Name)
		}
	}
	held, err := find[v1alpha1.SpokeIdentity](ctx, g.client, client.ObjectKey{Name: caller.Cluster})
	if err != nil {
		return g.unavailable(err)
	}
	pinned := &v1alpha1.SpokeIdentity{
		ObjectMeta: metav1.ObjectMeta{Name: caller.Cluster, Annotations: map[string]string{annotationInvitation: invitation.SecretHash}},
		Spec:       v1alpha1.SpokeIdentitySpec{ClusterUID: caller.ClusterUID, PublicKey: caller.PublicKey, EncryptionKey: encryptionKey},
	}
	switch {
	case held == nil:
		err = g.client.Create(ctx, pinned)
	case held.Annotations[annotationInvitation] == invitation.SecretHash:
		return errBadToken
	case !invitation.Replace:
		return status.Errorf(codes.AlreadyExists, "the name %s belongs to another cluster or key: run pennant join --replace to take it over", caller.Cluster)
	default:
		pinned.ResourceVersion = held.ResourceVersion
		err = g.client.Update(ctx, pinned)
	}
	if err != nil {
		return g.unavailable(err)
	}
	return nil
}
