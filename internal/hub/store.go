package hub

import (
	"context"
	"errors"
	"flag"

	ctrl "sigs.k8s.io/controller-runtime"

	"pennant.dev/pennant/internal/store"
)

// StoreOptions say where bundle layers are kept.
type StoreOptions struct {
	// Location is a folder.
	Location string
}

// AddFlags binds the options to flags.
func (o *StoreOptions) AddFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Location, "store", "", "the `folder` that holds bundle layers (required)")
}

func (o StoreOptions) validate() error {
	if o.Location == "" {
		return errors.New("--store is required")
	}
	return nil
}

func setUpStore(_ context.Context, _ ctrl.Manager, options StoreOptions) (*store.Dir, error) {
	return store.OpenDir(options.Location)
}
