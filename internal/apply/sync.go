package apply

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pennant.dev/pennant/api/v1alpha1"
)

// Request is the input of one pass.
type Request struct {
	Content *Content
	// Inventory is the one that was last recorded.
	Inventory []v1alpha1.InventoryEntry
	// Paused passes only watch and judge.
	Paused bool
	// Record stores an inventory together with the content's envelope. It is
	// called before any object is written, and again when entries have gone.
	Record func(context.Context, []v1alpha1.InventoryEntry) error
	// Outdated reports that the request has been overtaken, so that the pass
	// should start no further write. It is called concurrently.
	Outdated func() bool
	// Writing is called before the pass writes objects.
	Writing func()
}

// pass is one run of Sync.
type pass struct {
	*Owner
	Request
	started time.Time
	// The two below are done at most once, and only when needed.
	lines                  func() ([][]byte, error)
	ensureDefaultNamespace func() error
	// retryAt is when another pass is due, apart from the objects' own retries.
	retryAt time.Time
}

// Sync applies what differs, prunes what has left, and judges the rest. With
// nothing to do it makes no request. Watches that it starts last until ctx ends.
// Its only errors are those of Record.
func (o *Owner) Sync(ctx context.Context, request Request) (Result, error) {
	p := &pass{Owner: o, Request: request, started: time.Now()}
	p.lines = sync.OnceValues(func() ([][]byte, error) { return p.Content.lines(ctx) })
	p.ensureDefaultNamespace = sync.OnceValue(func() error { return p.createDefaultNamespace(ctx) })
	o.engine.mu.Lock()
	o.contended = false
	o.engine.mu.Unlock()

	o.retarget(request.Content)
	p.resolve(ctx)
	if err := p.record(ctx); err != nil {
		return Result{}, err
	}
	p.applyAll(ctx)
	p.pruneAll(ctx)
	if err := p.record(ctx); err != nil {
		return Result{}, err
	}
	p.unsubscribe(p.neededKinds())
	return p.judge(), nil
}

func (p *pass) readOnly() bool { return p.Paused || p.Content.recalled }

func (p *pass) record(ctx context.Context) error {
	if !p.readOnly() {
		p.Inventory = p.mergedInventory()
	}
	if err := p.Record(ctx, p.Inventory); err != nil {
		return err
	}
	p.claim(p.Content, p.Inventory)
	return nil
}

func (p *pass) neededKinds() map[schema.GroupKind]bool {
	needed := map[schema.GroupKind]bool{}
	for _, t := range p.targets {
		needed[t.id.kind] = true
	}
	for id := range p.removals {
		needed[id.kind] = true
	}
	return needed
}
