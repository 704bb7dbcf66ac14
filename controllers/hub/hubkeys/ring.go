// Package hubkeys keeps the running hub on the keys in its Secret, and moves
// Bundles from a retired signing key to the current one.
package hubkeys

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/bundle"
	"pennant.dev/pennant/internal/identity"
)

// Ring holds the hub's keys. All that it hands out follows a rotation.
type Ring struct {
	Signer *bundle.Signer
	// Verifier opens what the hub takes for its own: envelopes by the current key,
	// and by retired ones until pennant keys rotate has closed them.
	Verifier   *bundle.Verifier
	ContentKey []byte

	reader      client.Reader
	held        atomic.Pointer[generation]
	subscribers []func()
}

type generation struct {
	*identity.HubKeys
	certificate *tls.Certificate
	// current trusts the current signing key only.
	current *bundle.Verifier
}

// Load reads the keys through an uncached reader. It never makes any: new ones
// would lock every agent out.
func Load(ctx context.Context, reader client.Reader) (*Ring, error) {
	r := &Ring{Signer: &bundle.Signer{}, Verifier: &bundle.Verifier{}, reader: reader}
	if _, err := r.reload(ctx); err != nil {
		return nil, err
	}
	r.ContentKey = r.held.Load().ContentKey
	return r, nil
}

// TLS returns the gateway's TLS set-up.
func (r *Ring) TLS() *tls.Config {
	return identity.GatewayTLS(func() *tls.Certificate { return r.held.Load().certificate })
}

// Rotations returns the chain from the hub's first keys to its current ones.
func (r *Ring) Rotations() [][]byte { return r.held.Load().Rotations }

// OnRotation registers a callback. Call it before the manager starts.
func (r *Ring) OnRotation(callback func()) { r.subscribers = append(r.subscribers, callback) }

// reload must not run concurrently. If it fails, the keys in use stay.
func (r *Ring) reload(ctx context.Context) (rotated bool, _ error) {
	var secret corev1.Secret
	key := client.ObjectKey{Namespace: v1alpha1.HubNamespace, Name: identity.HubKeysSecret}
	if err := r.reader.Get(ctx, key, &secret); err != nil {
		return false, fmt.Errorf("reading the hub's keys, which pennant install puts in Secret %s: %w", key, err)
	}
	keys, err := identity.ParseHubKeys(secret.Data)
	if err != nil {
		return false, err
	}
	openFrom := keys.OpenFrom
	if before := r.held.Load(); before != nil {
		rotated = before.Generation() != keys.Generation() || before.PublicKey() != keys.PublicKey()
		// This process signed with its key until now, whatever the Secret has closed.
		openFrom = min(openFrom, before.Generation())
	}
	signer, signerErr := bundle.NewSigner(keys.Signing)
	current, currentErr := bundle.NewVerifier(&keys.Signing.PublicKey)
	open, openErr := identity.NewVerifier(keys.PublicKeysFrom(openFrom)...)
	certificate, certificateErr := keys.GatewayCertificate()
	if err := errors.Join(signerErr, currentErr, openErr, certificateErr); err != nil {
		return false, err
	}
	// Nothing is signed with a key before the hub and agents can learn to trust it.
	r.Verifier.Use(open)
	r.held.Store(&generation{HubKeys: keys, certificate: certificate, current: current})
	r.Signer.Use(signer)
	return rotated, nil
}
