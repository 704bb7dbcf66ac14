package chart

import (
	"context"
	"errors"
	"net"
	"net/url"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const chartLayerType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

func fetchFromRegistry(ctx context.Context, repository *url.URL, request Request) ([]byte, error) {
	// A tag cannot hold "+", so Helm writes "_".
	tag, err := name.NewTag(path.Join(repository.Host, repository.Path, request.Name) + ":" + strings.ReplaceAll(request.Version, "+", "_"))
	if err != nil {
		return nil, err
	}
	access, err := newAccess(tag.RegistryStr(), request.Secret)
	if err != nil {
		return nil, err
	}
	defer access.close()
	access.plainHTTP = repository.Hostname() == "localhost" || net.ParseIP(repository.Hostname()).IsLoopback()
	login := authn.Anonymous
	if access.username != "" {
		login = &authn.Basic{Username: access.username, Password: access.password}
	}
	archive, err := pull(tag, remote.WithContext(ctx), remote.WithTransport(access), remote.WithAuth(login), remote.WithRetryStatusCodes())
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		return nil, statusError(tag.String(), refusal.StatusCode)
	}
	return archive, err
}

func pull(tag name.Tag, options ...remote.Option) ([]byte, error) {
	image, err := remote.Image(tag, options...)
	if err != nil {
		return nil, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	for _, described := range manifest.Layers {
		if described.MediaType != chartLayerType {
			continue
		}
		layer, err := image.LayerByDigest(described.Digest)
		if err != nil {
			return nil, err
		}
		body, err := layer.Compressed() // verifies the digest at its end
		if err != nil {
			return nil, err
		}
		defer body.Close()
		return readAtMost(body, maxArchiveSize, "the archive")
	}
	return nil, errors.New("that tag is not a Helm chart")
}
