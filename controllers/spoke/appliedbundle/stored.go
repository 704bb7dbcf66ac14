package appliedbundle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/decode"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/protocol/inventory"
	"pennant.dev/pennant/internal/spoke/apply"
)

// errStoredChanged means that someone else wrote the AppliedBundle first.
var errStoredChanged = errors.New("the AppliedBundle has changed")

// stored is a Placement's AppliedBundle as the agent last read or wrote it. If the
// AppliedBundle is deleted, the inventory and lifecycle stay here to be written again.
type stored struct {
	version   version
	envelope  string
	inventory []v1alpha1.InventoryEntry
	lifecycle v1alpha1.Lifecycle
	suspended bool
	// problem is set if a part of the spec could not be decoded.
	problem error
	// watched is the version that the watch showed at the last refresh.
	watched version
}

func (s *stored) exists() bool { return s.version != version{} }

// watchedVersion returns the version of the AppliedBundle that the watch last saw.
func (p *placement) watchedVersion() version {
	// A namespace has no dot. The second check keeps an address with one from using another's AppliedBundle.
	name := nameOf(p.address)
	if watched := p.watched.Get("", name); watched != nil && addressOf(name) == p.address {
		return versionOf(watched)
	}
	return version{}
}

// storedIsStale reports whether the watch shows a change that the agent did not make.
func (p *placement) storedIsStale() bool {
	watched, own := p.watchedVersion(), p.stored.version
	return watched != p.stored.watched && (watched.uid != own.uid || watched.generation > own.generation)
}

// refreshStored reads the AppliedBundle if someone else has changed it.
func (p *placement) refreshStored(ctx context.Context) error {
	watched := p.watchedVersion()
	if p.storedIsStale() {
		if err := p.readStored(ctx); err != nil {
			return err
		}
	}
	p.stored.watched = watched
	return nil
}

// readStored reads the AppliedBundle, and tells the engine which objects it lists.
func (p *placement) readStored(ctx context.Context) error {
	object, err := p.client.get(ctx, p.address)
	if err != nil {
		return fmt.Errorf("reading AppliedBundle %s: %w", nameOf(p.address), err)
	}
	if object == nil {
		p.stored.version, p.stored.suspended, p.stored.problem = version{}, false, nil
		return nil
	}
	entries, err := inventory.Read(object.Spec)
	if err != nil {
		p.log.Error(err, "Part of the AppliedBundle's inventory is lost, so objects in it that have left git will not be pruned")
	}
	p.stored = stored{
		version: versionOf(object), watched: p.stored.watched,
		envelope: object.Spec.Envelope, inventory: entries, lifecycle: object.Spec.Lifecycle, suspended: object.Spec.Suspend,
		problem: decode.Problem(object),
	}
	p.reporter.noteStoredStatus(object)
	p.checker.Restore(object.Status.Checks)

	// The envelope was verified before it was stored, perhaps with a key that is no longer
	// trusted. It gives the sequence, but is applied only if loadCachedBundle can verify it again.
	statement, err := bundle.Peek(object.Spec.Envelope)
	if err != nil {
		statement = bundle.Statement{Action: bundle.Apply, Sequence: object.Status.Sequence, Revision: object.Status.Revision}
	}
	if p.accepted == nil || statement.Sequence > p.accepted.statement.Sequence {
		p.accepted = &loadedBundle{envelope: object.Spec.Envelope, statement: statement, content: apply.ContentFromInventory(statement, entries)}
	}
	p.applier.LoadClaims(p.accepted.content, entries)
	return nil
}

// accept stores a bundle's envelope and inventory in one write, unless they are stored
// already. That write is what accepts a bundle. It then starts to cache the layers.
func (p *placement) accept(ctx context.Context, b *loadedBundle, inventory []v1alpha1.InventoryEntry, lifecycle v1alpha1.Lifecycle) error {
	if s := &p.stored; !s.exists() || s.envelope != b.envelope || s.lifecycle != lifecycle || !slices.Equal(s.inventory, inventory) {
		read := s.version
		written, err := p.client.write(ctx, p.address, read, v1alpha1.AppliedBundleSpec{Envelope: b.envelope, Inventory: inventory, Lifecycle: lifecycle})
		if err != nil {
			if p.readStored(ctx) == nil && s.version != read {
				return errStoredChanged
			}
			return fmt.Errorf("writing AppliedBundle %s: %w", nameOf(p.address), err)
		}
		s.version, s.envelope, s.inventory, s.lifecycle = written, b.envelope, inventory, lifecycle
	}
	isNew := p.accepted == nil || p.accepted.envelope != b.envelope
	p.accepted = b
	if isNew {
		p.log.Info("Accepted a bundle", "sequence", b.statement.Sequence, "revision", b.statement.Revision, "action", b.statement.Action)
		p.publishIfSlow("Applying the bundle")
	}
	p.cache.startWrite(ctx, b, p.stored.version.uid)
	return nil
}
