package scale

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/internal/delivery/ownership"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/protocol/identity"
)

// layer is one that an agent has fetched, and the objects in it.
type layer struct {
	blob    []byte
	objects []bundle.ObjectKey
}

// knownLayers has a *layer for each digest. Every agent fetches and checks its own, but they all keep the same copy.
var knownLayers sync.Map

// unpack returns a statement's layers by digest. It fetches those that are not held.
func unpack(ctx context.Context, statement bundle.Statement, hub bundle.LayerSource, held map[string]*layer, keys *identity.AgentKeys) (map[string]*layer, error) {
	source := layerSource{hub: hub, held: held, used: map[string][]byte{}}
	contents, err := bundle.UnpackLayers(ctx, statement, source, keys.Keyring())
	if err != nil {
		return nil, err
	}
	layers := map[string]*layer{}
	for i, objects := range contents {
		digest := statement.Layers[i].Digest
		known, found := knownLayers.Load(digest)
		if !found {
			read := &layer{blob: source.used[digest]}
			for _, data := range objects {
				var object metav1.PartialObjectMetadata
				if err := json.Unmarshal(data, &object); err != nil {
					return nil, err
				}
				read.objects = append(read.objects, bundle.ObjectKey{Group: object.GroupVersionKind().Group, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name})
			}
			known, _ = knownLayers.LoadOrStore(digest, read)
		}
		layers[digest] = known.(*layer)
	}
	return layers, nil
}

type layerSource struct {
	hub  bundle.LayerSource
	held map[string]*layer
	used map[string][]byte
}

func (s layerSource) FetchLayer(ctx context.Context, wanted bundle.Layer) (blob []byte, err error) {
	if held := s.held[wanted.Digest]; held != nil {
		blob = held.blob
	} else {
		blob, err = s.hub.FetchLayer(ctx, wanted)
	}
	s.used[wanted.Digest] = blob
	return blob, err
}

// content yields the release's objects. Every kind in the benchmark has a namespace.
func (r release) content() iter.Seq[bundle.ObjectKey] {
	return func(yield func(bundle.ObjectKey) bool) {
		for _, l := range r.layers {
			for _, key := range l.objects {
				if key.Namespace = cmp.Or(key.Namespace, r.defaultNamespace); !yield(key) {
					return
				}
			}
		}
	}
}

func (r release) has(wanted bundle.ObjectKey) bool {
	for key := range r.content() {
		if key == wanted {
			return true
		}
	}
	return false
}

// droppedBy returns what is in the release's inventory, and not in the content of the next.
func (r release) droppedBy(next release) []bundle.ObjectKey {
	return slices.Clone(slices.DeleteFunc(slices.AppendSeq(slices.Clone(r.leftovers), r.content()), next.has))
}

// prune applies the agent's rule to a Placement's leftovers, and reports whether it had any. unread is true if the hub
// offers a bundle that has not been accepted. It needs the lock.
func (a *agent) prune(placement bundle.Placement, unread bool) bool {
	held := a.accepted[placement]
	if len(held.leftovers) == 0 {
		return false
	}
	var left []bundle.ObjectKey
	held.waiting = ""
	for _, key := range held.leftovers {
		leftover := ownership.Leftover{Placement: placement, Owner: placement, KeptFor: held.kept.For(key), Unconfirmed: unread}
		for other, theirs := range a.accepted {
			if other != placement && theirs.has(key) {
				present := ownership.Copy{Present: true}
				leftover.Others = append(leftover.Others, ownership.Claim{Placement: other, Accepted: present, Offered: present, Listed: true})
			}
		}
		switch step := ownership.Prune(leftover); step.Action {
		case ownership.Wait:
			left, held.waiting = append(left, key), step.Why
		case ownership.Keep:
			left = append(left, key)
		default:
			a.pruned[step.Action]++
		}
	}
	held.leftovers = left
	a.accepted[placement] = held
	return true
}

// outcomes returns how many leftovers the agent has deleted, and how many it has handed over.
func (a *agent) outcomes() (deleted, handedOver int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.pruned[ownership.Delete], a.pruned[ownership.HandOver]
}
