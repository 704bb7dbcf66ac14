// Package publish turns planned content into stored layers and a signed envelope.
package publish

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"filippo.io/age"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/bundle"
	"pennant.dev/pennant/internal/plan"
	"pennant.dev/pennant/renderer"
)

// Store is the bundle store.
type Store interface {
	Put(blob []byte) error
	Intact(digest string) (bool, error)
}

// ContentID returns the ID of what a cluster would be sent, or an error if that
// is over a bundle's limits.
func ContentID(key []byte, content plan.Content, cluster v1alpha1.SpokeIdentitySpec) (string, error) {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%q\n", []string{cluster.ClusterUID, cluster.EncryptionKey, content.DefaultNamespace, content.Shared.Digest})
	fmt.Fprintf(mac, "%#v\n", content.Policy)
	size := 0
	for _, object := range content.Shared.Objects {
		size += len(object.JSON) + 1
	}
	for _, object := range content.Own {
		size += len(object.JSON) + 1
		mac.Write(object.JSON)
	}
	if objects := len(content.Shared.Objects) + len(content.Own); objects > bundle.MaxObjects || size > bundle.MaxContentBytes {
		return "", fmt.Errorf("it renders %d objects in %d MiB, and a bundle holds at most %d in %d MiB: split the Placement",
			objects, size>>20, bundle.MaxObjects, bundle.MaxContentBytes>>20)
	}
	return fmt.Sprintf("%x", mac.Sum(nil)[:16]), nil
}

// Batch stores the layers of one plan, doing once what its clusters share. It is
// safe for concurrent use.
type Batch struct {
	store  Store
	shared memo[*renderer.ObjectSet, []bundle.Layer]
	intact memo[string, bool]
}

// NewBatch returns a Batch that writes to store.
func NewBatch(store Store) *Batch { return &Batch{store: store} }

// Layers stores a cluster's content: a layer shared by all with the same build,
// one of its own, and one of Secrets that only it can read. Empty ones are left out.
func (b *Batch) Layers(content plan.Content, cluster v1alpha1.SpokeIdentitySpec) ([]bundle.Layer, error) {
	layers, err := b.plainLayers(content)
	if err != nil {
		return nil, err
	}
	recipient, err := age.ParseX25519Recipient(cluster.EncryptionKey)
	if err != nil {
		return nil, fmt.Errorf("the encryption key in the SpokeIdentity: %w", err)
	}
	secrets, err := b.put(append(only(content.Shared.Objects, true), only(content.Own, true)...), recipient)
	return append(layers, secrets...), err
}

func (b *Batch) plainLayers(content plan.Content) ([]bundle.Layer, error) {
	shared, err := b.shared.get(content.Shared, func() ([]bundle.Layer, error) { return b.put(only(content.Shared.Objects, false), nil) })
	if err != nil {
		return nil, err
	}
	own, err := b.put(only(content.Own, false), nil)
	return slices.Concat(shared, own), err
}

// Mend reports whether the store holds a statement's layers, after putting back
// those that content can reproduce. An encrypted one cannot be: it needs a new statement.
func (b *Batch) Mend(statement bundle.Statement, content plan.Content) (bool, error) {
	var rebuilt []bundle.Layer
	for _, layer := range statement.Layers {
		intact, err := b.intact.get(layer.Digest, func() (bool, error) { return b.store.Intact(layer.Digest) })
		if err != nil {
			return false, err
		}
		if !intact && rebuilt == nil {
			if rebuilt, err = b.plainLayers(content); err != nil {
				return false, err
			}
		}
		if !intact && !slices.Contains(rebuilt, layer) {
			return false, nil
		}
	}
	return true, nil
}

func (b *Batch) put(objects [][]byte, recipient age.Recipient) ([]bundle.Layer, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	layer, blob, err := bundle.Pack(objects, recipient)
	if err != nil {
		return nil, err
	}
	return []bundle.Layer{layer}, b.store.Put(blob)
}

// only returns the JSON of either the sensitive objects or the rest.
func only(objects []renderer.Object, sensitive bool) (picked [][]byte) {
	for _, object := range objects {
		if object.Sensitive == sensitive {
			picked = append(picked, object.JSON)
		}
	}
	return picked
}

// memo computes each key's value once.
type memo[K comparable, V any] struct{ values sync.Map }

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	once, _ := m.values.LoadOrStore(key, sync.OnceValues(compute))
	return once.(func() (V, error))()
}
