package scale

import (
	"crypto"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/ops/hubkeys"
	"pennant.dev/pennant/internal/protocol/identity"
)

// connectsPerSecond paces the agents when they start, or move to another replica.
const connectsPerSecond = 400

// remembered returns what a file in the hub's folder holds. If there is none, it calls create and writes that.
func remembered[T any](h *hub, name string, create func() T) (value T) {
	path := filepath.Join(h.dir, name)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		value = create()
		data, err = json.Marshal(value)
		check(h.t, err)
		check(h.t, os.WriteFile(path, data, 0o600))
		return value
	}
	check(h.t, err)
	check(h.t, json.Unmarshal(data, &value))
	return value
}

// makeAgents gives each cluster an agent with its own keys.
func (f *fleet) makeAgents(clusters int) {
	hubKeys, err := hubkeys.Read(f.t.Context(), f.config)
	check(f.t, err)
	for i, keys := range remembered(f.hub, "agent-keys.json", func() []map[string][]byte {
		all := make([]map[string][]byte, clusters)
		for i := range all {
			all[i], err = identity.GenerateAgentKeys()
			check(f.t, err)
		}
		return all
	}) {
		token, _ := hubKeys.Invite(clusterName(i), f.gateway, time.Now(), false)
		a, err := newAgent(token, keys)
		check(f.t, err)
		f.agents = append(f.agents, a)
	}
}

// pinKeys writes each agent's SpokeIdentity, as a restore does. Joining with tokens ends in the same objects, but the
// gateway admits only 50 a second.
func (f *fleet) pinKeys() {
	if f.stored(spokeIdentities, etcdRange{CountOnly: true}).Count == len(f.agents) {
		return
	}
	var group errgroup.Group
	group.SetLimit(floorWorkers)
	for _, a := range f.agents {
		group.Go(func() error {
			config, err := a.keys.ClientTLS(a.token)
			if err != nil {
				return err
			}
			public, err := identity.EncodePublicKey(config.Certificates[0].PrivateKey.(crypto.Signer).Public())
			if err != nil {
				return err
			}
			return client.IgnoreAlreadyExists(f.api.Create(f.ctx, &v1alpha1.SpokeIdentity{
				ObjectMeta: metav1.ObjectMeta{Name: a.address.Name},
				Spec:       v1alpha1.SpokeIdentitySpec{ClusterUID: a.address.UID, PublicKey: public, EncryptionKey: a.keys.Encryption.Recipient().String()},
			}))
		})
	}
	check(f.t, group.Wait())
}

// connect gives each of the agents a new connection, and waits until the hub has answered on all.
func (f *fleet) connect(agents ...*agent) {
	pace, before := rate.NewLimiter(connectsPerSecond, 50), map[*agent]int64{}
	for _, a := range agents {
		check(f.t, pace.Wait(f.t.Context()))
		a.disconnect()
		before[a] = a.states.Load()
		check(f.t, a.connect(f.ctx))
	}
	f.awaitAgents("to connect", func(i int) bool {
		states, connecting := before[f.agents[i]]
		return !connecting || f.agents[i].states.Load() > states
	})
}

// awaitConnected waits until each SpokeCluster is Connected, at the replica that replicaOf names.
func (f *fleet) awaitConnected(replicaOf func(cluster string) string) {
	connected := map[string]bool{}
	watchUntil(f.hub, "every cluster to be Connected", &v1alpha1.SpokeClusterList{}, func(cluster *v1alpha1.SpokeCluster) bool {
		if condition.Connected(cluster) && cluster.Status.Replica == replicaOf(cluster.Name) {
			connected[cluster.Name] = true
		}
		return len(connected) == len(f.agents)
	})
}

// churn reconnects a hundredth of the agents each minute, in turn, until the returned function is called.
func (f *fleet) churn() (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan error, 1)
	go func() {
		ticker := time.NewTicker(100 * time.Minute / time.Duration(len(f.agents)))
		defer ticker.Stop()
		var err error
		for err == nil {
			select {
			case <-stopping:
				stopped <- nil
				return
			case <-ticker.C:
				f.reconnects++
				err = f.agents[f.reconnects%len(f.agents)].connect(f.ctx)
			}
		}
		stopped <- err
	}()
	return func() {
		close(stopping)
		if err := <-stopped; err != nil {
			f.t.Error(err)
		}
	}
}
