package scale

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// standardObjects is the size of a Placement, and how many objects of each cluster are projected.
const standardObjects = 20

const clusterPrefix = "edge-"

func clusterName(i int) string { return fmt.Sprintf("%s%04d", clusterPrefix, i) }

func appName(i int) string { return fmt.Sprintf("app-%02d", i) }

// clustersFile gives the first cluster a region of its own.
func clustersFile(count int, firstRegion string) files {
	var all strings.Builder
	for i := range count {
		region := fmt.Sprint("region-", i%10)
		if i == 0 {
			region = firstRegion
		}
		fmt.Fprintf(&all, `---
apiVersion: pennant.dev/v1alpha1
kind: SpokeCluster
metadata: {name: %s, labels: {env: prod, region: %s}}
spec: {values: {domain: %[1]s.example.com}}
`, clusterName(i), region)
	}
	return files{"fleet/clusters.yaml": all.String()}
}

// app is a Placement on every cluster, of a kustomization of ConfigMaps of 1 KB. One of them differs by cluster.
func app(name string, objects int) files {
	all := files{
		"fleet/" + name + ".yaml": fmt.Sprintf(`apiVersion: pennant.dev/v1alpha1
kind: Placement
metadata: {name: %s}
spec: {clusters: {all: true}, template: {path: apps/%[1]s, defaultNamespace: %[1]s}}
`, name),
		"apps/" + name + "/site.yaml": configMap(name, "site", "${{ cluster.values.domain }} in ${{ cluster.labels.region }}"),
	}
	kustomization := "labels: [{pairs: {team: platform}}]\nresources:\n- site.yaml\n"
	for i := 1; i < objects; i++ {
		all[fmt.Sprintf("apps/%s/config-%d.yaml", name, i)] = configMap(name, fmt.Sprint("config-", i), "first")
		kustomization += fmt.Sprintf("- config-%d.yaml\n", i)
	}
	all["apps/"+name+"/kustomization.yaml"] = kustomization
	return all
}

// edit changes one of an app's shared ConfigMaps.
func edit(name, value string) files {
	return files{"apps/" + name + "/config-1.yaml": configMap(name, "config-1", value)}
}

// configMap is padded with hashes, which compress no better than real settings.
func configMap(app, name, value string) string {
	var padding []byte
	for i := 0; len(padding) < 900; i++ {
		padding = fmt.Appendf(padding, "%x", sha256.Sum256(fmt.Append(nil, app, name, i)))
	}
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {value: %q, padding: %q}\n", name, value, padding)
}

// projectionFile mirrors the Deployments of every cluster. Its figure steps counts their changes.
var projectionFile = files{"fleet/deployments.yaml": `apiVersion: pennant.dev/v1alpha1
kind: Projection
metadata: {name: deployments}
spec:
  clusters: {all: true}
  resources:
  - {apiVersion: apps/v1, kind: Deployment, fields: {step: object.status.observedGeneration}}
  summary:
  - {name: steps, op: Sum, value: fields.step, groupBy: cluster.labels.region}
`}

func deploymentStatus(step int) []byte {
	return fmt.Appendf(nil, `{"availableReplicas":3,"conditions":[`+
		`{"lastTransitionTime":"2026-01-01T00:00:00Z","lastUpdateTime":"2026-01-01T00:00:00Z","message":"Deployment has minimum availability.","reason":"MinimumReplicasAvailable","status":"True","type":"Available"},`+
		`{"lastTransitionTime":"2026-01-01T00:00:00Z","lastUpdateTime":"2026-01-01T00:00:00Z","message":"ReplicaSet \"web-5d78c9869d\" has successfully progressed.","reason":"NewReplicaSetAvailable","status":"True","type":"Progressing"}`+
		`],"observedGeneration":%d,"readyReplicas":3,"replicas":3,"updatedReplicas":3}`, step)
}

// servedAPIs is about as long as what a cluster with a few operators reports.
func servedAPIs() (apis []string) {
	for i := range 30 {
		apis = append(apis, fmt.Sprintf("group-%d.example.com/v1 Certificate Issuer Policy PolicyBinding", i))
	}
	return apis
}
