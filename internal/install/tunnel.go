package install

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/tunnel"
)

const (
	// proxyConfigMap remembers whether the aggregated API is wanted, for the next install.
	proxyConfigMap   = "pennant-proxy"
	aggregatedAPIKey = "aggregatedAPI"

	tunnelFlag = "--tunnel="
)

func isAPIService(object *unstructured.Unstructured) bool { return object.GetKind() == "APIService" }

// chooseAggregatedAPI returns the hub's objects with or without the APIService. An
// unwanted one is removed from the hub, unless this is a dry run.
func chooseAggregatedAPI(ctx context.Context, hub cluster, options HubOptions, objects []*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	var recorded corev1.ConfigMap
	if _, err := hub.find(ctx, v1alpha1.HubNamespace, proxyConfigMap, &recorded); err != nil {
		return nil, fmt.Errorf("read ConfigMap %s: %w", proxyConfigMap, err)
	}
	wanted := recorded.Data[aggregatedAPIKey] != "false"
	if options.AggregatedAPI != nil {
		wanted = *options.AggregatedAPI
		choice, err := toManifests(&corev1.ConfigMap{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.HubNamespace, Name: proxyConfigMap},
			Data:       map[string]string{aggregatedAPIKey: strconv.FormatBool(wanted)},
		})
		if err != nil {
			return nil, err
		}
		objects = append(objects, choice...)
	}
	if wanted {
		return objects, nil
	}
	if at := slices.IndexFunc(objects, isAPIService); at >= 0 && options.DryRun == nil {
		if err := hub.Delete(ctx, objects[at]); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("remove APIService %s: %w", tunnel.APIService, err)
		}
	}
	return slices.DeleteFunc(objects, isAPIService), nil
}

// setTunnel gives the agent its --tunnel. With none asked for, an agent that runs keeps
// its own: an upgrade must not open a tunnel that was shut. spoke is nil if it cannot be read.
func setTunnel(ctx context.Context, spoke *cluster, agent *appsv1.Deployment, access tunnel.Access) error {
	if access == "" && spoke != nil {
		var live appsv1.Deployment
		if _, err := spoke.find(ctx, agent.Namespace, agent.Name, &live); err != nil {
			return fmt.Errorf("read Deployment %s: %w", agent.Name, err)
		}
		for _, container := range live.Spec.Template.Spec.Containers {
			for _, arg := range container.Args {
				if value, ok := strings.CutPrefix(arg, tunnelFlag); ok {
					access = tunnel.Access(value)
				}
			}
		}
	}
	if access != "" {
		container := &agent.Spec.Template.Spec.Containers[0]
		container.Args = append(container.Args, tunnelFlag+string(access))
	}
	return nil
}
