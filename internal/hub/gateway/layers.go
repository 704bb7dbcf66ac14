package gateway

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/hub/enrolment"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/protocol/wire"
)

const chunkBytes = 256 << 10

// FetchLayer implements wire.GatewayServer.
func (g *gateway) FetchLayer(request *wire.FetchLayerRequest, stream grpc.ServerStreamingServer[wire.LayerChunk]) error {
	caller, err := g.authenticate(stream.Context())
	if err != nil {
		return err
	}
	bundles, err := g.bundlesOf(stream.Context(), caller.Cluster)
	if err != nil {
		return g.unavailable(err)
	}
	if authorized, err := g.anyAuthorizes(stream.Context(), bundles, caller, request.GetDigest()); err != nil {
		return g.unavailable(err)
	} else if !authorized {
		return status.Error(codes.PermissionDenied, "no current bundle of this cluster has that layer")
	}
	blob, err := g.Layers.Get(request.GetDigest())
	if errors.Is(err, fs.ErrNotExist) {
		return status.Error(codes.NotFound, "the layer is missing from the store")
	}
	if err != nil {
		return g.unavailable(err)
	}
	for chunk := range slices.Chunk(blob, chunkBytes) {
		if err := stream.Send(&wire.LayerChunk{Data: chunk}); err != nil {
			return err
		}
	}
	return nil
}

// anyAuthorizes first tries the Bundles that have no report yet, as the layer most likely belongs to one of them.
func (g *gateway) anyAuthorizes(ctx context.Context, bundles []*v1alpha1.Bundle, caller enrolment.Agent, digest string) (bool, error) {
	var reported []*v1alpha1.Bundle
	for _, listed := range bundles {
		switch b, err := g.Bundles.Whole(ctx, listed); {
		case err != nil:
			return false, err
		case b == nil: // Its envelope has just been replaced.
		case b.Status.ObservedGeneration == b.Generation:
			reported = append(reported, b)
		case g.authorizesLayer(b, caller, digest):
			return true, nil
		}
	}
	return slices.ContainsFunc(reported, func(b *v1alpha1.Bundle) bool { return g.authorizesLayer(b, caller, digest) }), nil
}

// authorizesLayer reports whether the envelope names the layer, is addressed to the caller, and was
// signed by the hub. The signature matters because anyone who may write a Bundle can choose its
// address.
func (g *gateway) authorizesLayer(b *v1alpha1.Bundle, caller enrolment.Agent, digest string) bool {
	signed := g.layersOf(b)
	return signed.cluster == bundle.Cluster{Name: caller.Cluster, UID: caller.ClusterUID} &&
		slices.ContainsFunc(signed.layers, func(layer bundle.Layer) bool { return layer.Digest == digest })
}

// layersOf returns nothing for an envelope that does not verify. An agent fetches for several Placements at once, so
// the fetches share one verification.
func (g *gateway) layersOf(b *v1alpha1.Bundle) signedLayers {
	version := bundleVersion{b.UID, b.Generation}
	if signed, known := g.verified.Get(version); known {
		return signed
	}
	signed, _, _ := g.verifying.Do(fmt.Sprint(version), func() (any, error) {
		statement, err := g.Verifier.Open(b.Spec.Envelope)
		if err != nil {
			return signedLayers{}, err // This is not remembered, as the replica may not have read a new key yet.
		}
		signed := signedLayers{statement.Cluster, statement.Layers}
		g.verified.Add(version, signed, (1+len(signed.layers))*bytesPerLayer)
		return signed, nil
	})
	return signed.(signedLayers)
}

// bundleVersion identifies a Bundle's envelope.
type bundleVersion struct {
	uid        types.UID
	generation int64
}

// signedLayers is what the gateway remembers of a verified envelope. Without it, a commit that changes many
// Placements would have each fetch verify the envelopes of all.
type signedLayers struct {
	cluster bundle.Cluster
	layers  []bundle.Layer
}

// maxVerifiedBytes is room for the signedLayers of a few thousand envelopes.
const (
	maxVerifiedBytes = 2 << 20
	bytesPerLayer    = 128
)
