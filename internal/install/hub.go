// Package install sets up a hub, and joins clusters to it and revokes them. Everything in it can be run twice.
package install

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/identity"
	"pennant.dev/pennant/internal/selection"
	"pennant.dev/pennant/internal/text"
	"pennant.dev/pennant/manifests"
)

const (
	// FleetName names the GitRepository and the Fleet that follow HubOptions.Repo.
	FleetName = "fleet"
	// WebhookSecret holds, under WebhookSecretKey, the key of that GitRepository's push webhook.
	WebhookSecret    = FleetName + "-webhook"
	WebhookSecretKey = "token"

	// settingsConfigMap is where install leaves the gateway's address for join.
	settingsConfigMap = "pennant-settings"
	gatewayAddressKey = "gatewayAddress"
)

// Hub installs or upgrades the hub.
func Hub(ctx context.Context, config *rest.Config, options HubOptions) error {
	if err := options.validate(); err != nil {
		return err
	}
	hub, err := connect(ctx, config)
	if err != nil {
		return err
	}
	secrets, err := missingSecrets(ctx, hub, options)
	if err != nil {
		return err
	}
	foundation, dependents, err := hubManifests(ctx, hub, options)
	if err != nil {
		return err
	}
	if options.DryRun != nil {
		for _, secret := range secrets {
			fmt.Fprintf(options.Progress, "Secret %s/%s would be generated too; it is not shown.\n", secret.Namespace, secret.Name)
		}
		set, err := toManifests(selection.DefaultSet())
		if err != nil {
			return err
		}
		return writeYAML(options.DryRun, slices.Concat(foundation, set, dependents))
	}

	if err := hub.apply(ctx, foundation...); err != nil {
		return err
	}
	if err := hub.awaitCRDs(ctx, foundation); err != nil {
		return err
	}
	for _, secret := range secrets {
		// Create, never apply: of two installs at once, the first one's keys must stand.
		if err := hub.Create(ctx, secret); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("create Secret %s/%s: %w", secret.Namespace, secret.Name, err)
		}
	}
	// Create, never apply: administrators may have narrowed its grants since.
	if err := hub.Create(ctx, selection.DefaultSet()); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create ClusterSet %s: %w", v1alpha1.AllClusters, err)
	}
	return hub.apply(ctx, dependents...)
}

// missingSecrets generates the Secrets that the hub lacks. Those that it has are never replaced.
func missingSecrets(ctx context.Context, hub cluster, options HubOptions) ([]*corev1.Secret, error) {
	var secrets []*corev1.Secret
	hasKeys, err := hub.hasSecret(ctx, v1alpha1.HubNamespace, identity.HubKeysSecret)
	if err != nil {
		return nil, fmt.Errorf("look for the hub's keys: %w", err)
	}
	if !hasKeys {
		if err := refuseIfClustersJoined(ctx, hub); err != nil {
			return nil, err
		}
		keys, err := identity.GenerateHubKeys()
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, newSecret(v1alpha1.HubNamespace, identity.HubKeysSecret, keys))
	}
	if options.Repo == "" {
		return secrets, nil
	}
	hasToken, err := hub.hasSecret(ctx, v1alpha1.FleetNamespace, WebhookSecret)
	if !hasToken {
		secrets = append(secrets, newSecret(v1alpha1.FleetNamespace, WebhookSecret, map[string][]byte{WebhookSecretKey: []byte(rand.Text())}))
	}
	return secrets, err
}

func refuseIfClustersJoined(ctx context.Context, hub cluster) error {
	identities, err := hub.identities(ctx)
	if err != nil || len(identities) == 0 {
		return err
	}
	var names []string
	for _, joined := range identities {
		names = append(names, joined.Name)
	}
	return fmt.Errorf("the hub's keys, Secret %s/%s, are missing, and new ones would lock out the clusters that have joined (%s); "+
		"restore the Secret, or run 'pennant leave' for each, install, and join them again with --replace",
		v1alpha1.HubNamespace, identity.HubKeysSecret, text.Sample(names, 5))
}

// hubManifests returns what must exist before the Secrets, and what needs them or the CRDs.
func hubManifests(ctx context.Context, hub cluster, options HubOptions) (foundation, dependents []*unstructured.Unstructured, err error) {
	crds, err := readManifests(manifests.HubCRDs())
	if err != nil {
		return nil, nil, err
	}
	flux, err := gitRepositoryCRD(ctx, hub, options.Progress)
	if err != nil {
		return nil, nil, err
	}
	base, err := readBase(manifests.Hub())
	if err != nil {
		return nil, nil, err
	}
	if base.supporting, err = chooseAggregatedAPI(ctx, hub, options, base.supporting); err != nil {
		return nil, nil, err
	}
	workload, err := base.workload(ctx, &hub, options.Workload, options.Progress)
	if err != nil {
		return nil, nil, err
	}
	settings, err := toManifests(options.objects()...)
	return slices.Concat(crds, flux, base.supporting), slices.Concat(workload, settings), err
}

func (o HubOptions) objects() []runtime.Object {
	var objects []runtime.Object
	if o.GatewayAddress != "" {
		objects = append(objects, &corev1.ConfigMap{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.HubNamespace, Name: settingsConfigMap},
			Data:       map[string]string{gatewayAddressKey: o.GatewayAddress},
		})
	}
	if o.Repo == "" {
		return objects
	}
	name := metav1.ObjectMeta{Namespace: v1alpha1.FleetNamespace, Name: FleetName}
	repository := &sourcev1.GitRepository{
		TypeMeta:   metav1.TypeMeta{APIVersion: sourcev1.GroupVersion.String(), Kind: sourcev1.GitRepositoryKind},
		ObjectMeta: name,
		Spec:       sourcev1.GitRepositorySpec{URL: o.Repo, Interval: metav1.Duration{Duration: time.Minute}},
	}
	if o.Branch != "" {
		repository.Spec.Reference = &sourcev1.GitRepositoryRef{Branch: o.Branch}
	}
	return append(objects, repository, &v1alpha1.Fleet{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Fleet"},
		ObjectMeta: name,
		Spec:       v1alpha1.FleetSpec{SourceRef: v1alpha1.SourceReference{Kind: sourcev1.GitRepositoryKind, Name: FleetName}},
	})
}
