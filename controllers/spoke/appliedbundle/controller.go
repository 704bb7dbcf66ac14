// Package appliedbundle verifies the bundles that the hub offers, has them
// applied, and reports on them.
package appliedbundle

import (
	"context"
	"errors"

	"filippo.io/age"
	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"pennant.dev/pennant/internal/bundle"
	"pennant.dev/pennant/internal/kinds"
	"pennant.dev/pennant/internal/wire"
)

// Options configure a Controller.
type Options struct {
	Config   *rest.Config
	Kinds    *kinds.Resolver
	Cluster  bundle.Cluster
	Verifier *bundle.Verifier
	Key      age.Identity
	Layers   bundle.LayerSource
	Report   func(*wire.BundleReport)
	Log      logr.Logger
}

// Controller delivers every Placement of one cluster.
type Controller struct{}

// New returns a Controller.
func New(Options) (*Controller, error) { return &Controller{}, nil }

// Run works until ctx ends.
func (*Controller) Run(context.Context) error { return errors.New("applying bundles is not built yet") }

// SetDesired takes the hub's full desired state.
func (*Controller) SetDesired([]*wire.Bundle) {}
