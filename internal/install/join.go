package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/identity"
	"pennant.dev/pennant/manifests"
)

// JoinOptions says which cluster joins, and how.
type JoinOptions struct {
	Workload
	// Name is the SpokeCluster's.
	Name string
	// Replace takes the name over from another cluster or key, or the cluster over from another hub.
	Replace bool
	// Progress receives notes for the user.
	Progress io.Writer
}

// joining is one run of Join or PrintJoin.
type joining struct {
	JoinOptions
	hub        cluster
	keys       *HubKeys
	identities []v1alpha1.SpokeIdentity
	token      identity.Token
	invitation identity.Invitation
}

// Join registers a cluster on the hub and installs its agent.
func Join(ctx context.Context, hubConfig, spokeConfig *rest.Config, options JoinOptions) error {
	j, err := beginJoin(ctx, hubConfig, options)
	if err != nil {
		return err
	}
	spoke, err := connect(ctx, spokeConfig)
	if err != nil {
		return err
	}
	state, err := readSpoke(ctx, spoke)
	if err != nil {
		return err
	}
	if err := j.checkSpoke(state); err != nil {
		return err
	}
	invite := j.Replace || j.pinned() == nil
	if err := j.keepUsableSecret(ctx, state, invite); err != nil {
		return err
	}
	objects, err := j.agentManifests(ctx, &spoke, true)
	if err != nil {
		return err
	}
	if err := j.register(ctx, invite); err != nil {
		return err
	}
	if err := spoke.apply(ctx, objects...); err != nil {
		return fmt.Errorf("on the spoke: %w", err)
	}
	return spoke.awaitCRDs(ctx, objects)
}

// PrintJoin registers a cluster on the hub and writes its agent's manifests, for someone else to apply.
func PrintJoin(ctx context.Context, hubConfig *rest.Config, options JoinOptions, out io.Writer) error {
	j, err := beginJoin(ctx, hubConfig, options)
	if err != nil {
		return err
	}
	invite := j.Replace || j.pinned() == nil
	objects, err := j.agentManifests(ctx, nil, invite)
	if err != nil {
		return err
	}
	if err := j.register(ctx, invite); err != nil {
		return err
	}
	if invite {
		fmt.Fprintf(j.Progress, "These manifests hold a token that admits one cluster as %s, until %s. Keep them private.\n",
			j.Name, j.invitation.Expires.Format(time.RFC3339))
	} else {
		fmt.Fprintf(j.Progress, "%s has joined already, so these manifests hold no token. To give the name to a new cluster, add --replace.\n", j.Name)
	}
	return writeYAML(out, objects)
}

// beginJoin reads the hub and makes a token, which is worthless until register records it.
func beginJoin(ctx context.Context, hubConfig *rest.Config, options JoinOptions) (*joining, error) {
	if err := ValidateClusterName(options.Name); err != nil {
		return nil, err
	}
	keys, err := ReadHubKeys(ctx, hubConfig)
	if err != nil {
		return nil, err
	}
	hub := keys.hub
	var settings corev1.ConfigMap
	if _, err := hub.find(ctx, v1alpha1.HubNamespace, settingsConfigMap, &settings); err != nil {
		return nil, fmt.Errorf("read the gateway's address: %w", err)
	}
	gateway := settings.Data[gatewayAddressKey]
	if gateway == "" {
		return nil, errors.New("the hub does not know where agents can reach it; run 'pennant install --gateway-address HOST:PORT'")
	}

	j := &joining{JoinOptions: options, hub: hub, keys: keys}
	if j.identities, err = hub.identities(ctx); err != nil {
		return nil, err
	}
	j.token, j.invitation = keys.Invite(j.Name, gateway, time.Now().Add(identity.DefaultTokenTTL), j.Replace)
	return j, nil
}

// pinned returns the identity that holds the name, if any.
func (j *joining) pinned() *v1alpha1.SpokeIdentity {
	for i := range j.identities {
		if j.identities[i].Name == j.Name {
			return &j.identities[i]
		}
	}
	return nil
}

// register writes the hub's side. An existing SpokeCluster is left as it is: git's labels win.
func (j *joining) register(ctx context.Context, invite bool) error {
	err := j.hub.Create(ctx, &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: j.Name}})
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create SpokeCluster %s: %w", j.Name, err)
	}
	if !invite {
		return nil
	}
	record, err := toManifests(newSecret(v1alpha1.HubNamespace, identity.InvitationSecret(j.Name), j.invitation.Data()))
	if err != nil {
		return err
	}
	return j.hub.apply(ctx, record...)
}

func (j *joining) agentManifests(ctx context.Context, spoke *cluster, withToken bool) ([]*unstructured.Unstructured, error) {
	crds, err := readManifests(manifests.SpokeCRDs())
	if err != nil {
		return nil, err
	}
	base, err := readBase(manifests.Agent())
	if err != nil {
		return nil, err
	}
	var token []*unstructured.Unstructured
	if withToken {
		encoded, err := j.token.Encode()
		if err != nil {
			return nil, err
		}
		secret := newSecret(v1alpha1.AgentNamespace, identity.JoinSecret, map[string][]byte{identity.JoinSecretKey: encoded})
		if token, err = toManifests(secret); err != nil {
			return nil, err
		}
	}
	workload, err := base.workload(ctx, spoke, j.Workload, j.Progress)
	return slices.Concat(crds, base.supporting, token, workload), err
}

// AwaitConnected waits until the agent of this very spoke is connected under the name.
func AwaitConnected(ctx context.Context, hubConfig, spokeConfig *rest.Config, name string) error {
	hub, err := connect(ctx, hubConfig)
	if err != nil {
		return err
	}
	spoke, err := connect(ctx, spokeConfig)
	if err != nil {
		return err
	}
	uid, err := clusterUID(ctx, spoke)
	if err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) {
		var pinned v1alpha1.SpokeIdentity
		if _, err := hub.find(ctx, "", name, &pinned); err != nil {
			return false, err
		}
		var record v1alpha1.SpokeCluster
		if _, err := hub.find(ctx, "", name, &record); err != nil {
			return false, err
		}
		if pinned.Spec.ClusterUID == uid && meta.IsStatusConditionTrue(record.Status.Conditions, v1alpha1.ConditionConnected) {
			return true, nil
		}
		return false, fmt.Errorf("%s has not connected; on the spoke, see 'kubectl -n %s logs deployment/pennant-agent'", name, v1alpha1.AgentNamespace)
	})
}
