package install

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// The ServiceAccounts in manifests/.
const (
	HubServiceAccount   = "pennant-hub"
	AgentServiceAccount = "pennant-agent"
)

// Workload says how the hub or an agent runs.
type Workload struct {
	// Image is the container image. If empty, an existing Deployment keeps the one that it has.
	Image string
	// External leaves the Deployment out, because the caller runs the program itself.
	External bool
}

// base is one of the kustomize bases, with its Deployment apart.
type base struct {
	supporting []*unstructured.Unstructured
	deployment appsv1.Deployment
}

func readBase(folder fs.FS) (*base, error) {
	objects, err := readManifests(folder)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(objects, func(object *unstructured.Unstructured) bool { return object.GetKind() == "Deployment" })
	b := &base{}
	err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(objects[at].Object, &b.deployment, true)
	b.supporting = slices.Delete(objects, at, at+1)
	return b, err
}

// workload returns the Deployment, if one is wanted. target is nil when the cluster cannot be read.
func (b *base) workload(ctx context.Context, target *cluster, options Workload, progress io.Writer) ([]*unstructured.Unstructured, error) {
	if options.External {
		return nil, nil
	}
	container := &b.deployment.Spec.Template.Spec.Containers[0]
	if options.Image != "" {
		container.Image = options.Image
	} else if target != nil {
		var live appsv1.Deployment
		if _, err := target.find(ctx, b.deployment.Namespace, b.deployment.Name, &live); err != nil {
			return nil, fmt.Errorf("read Deployment %s: %w", b.deployment.Name, err)
		}
		for _, running := range live.Spec.Template.Spec.Containers {
			if running.Name == container.Name {
				container.Image = running.Image
			}
		}
	}
	if strings.HasSuffix(container.Image, ":unpublished") {
		fmt.Fprintf(progress, "Warning: no images are published yet, so %s cannot start until --image names one that you built.\n", b.deployment.Name)
	}
	return toManifests(&b.deployment)
}
