package scale

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
)

// standardObjects is the size of a Placement, and how many objects of each cluster are projected.
const standardObjects = 20

const clusterPrefix = "edge-"

func clusterName(i int) string { return fmt.Sprintf("%s%04d", clusterPrefix, i) }

func appName(i int) string { return fmt.Sprintf("app-%02d", i) }

// clustersPerFile keeps 10,000 clusters within the Fleet's limit of files.
const clustersPerFile = 100

func clusterFiles(count int) files {
	all := files{}
	for from := 0; from < count; from += clustersPerFile {
		maps.Copy(all, clustersFile(from, min(from+clustersPerFile, count), "region-0"))
	}
	return all
}

// clustersFile has a range of clusters. It gives the fleet's first a region of its own.
func clustersFile(from, to int, firstRegion string) files {
	var all strings.Builder
	for i := from; i < to; i++ {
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
	return files{"fleet/clusters/" + clusterName(from) + ".yaml": all.String()}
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

// chartFiles is a Placement on every cluster, of a chart of ConfigMaps of 1 KB. Its values differ by cluster, so Helm
// runs for each.
func chartFiles(name string, objects int) files {
	dir := "charts/" + name + "/"
	return files{
		"fleet/" + name + ".yaml": fmt.Sprintf(`apiVersion: pennant.dev/v1alpha1
kind: Placement
metadata: {name: %s}
spec:
  clusters: {all: true}
  template: {path: charts/%[1]s, defaultNamespace: %[1]s}
  values: {host: "shop.${{ cluster.values.domain }}", region: "${{ cluster.labels.region }}"}
`, name),
		dir + "Chart.yaml":  "{apiVersion: v2, name: shop, version: 1.0.0}\n",
		dir + "values.yaml": fmt.Sprintf("{host: example.com, region: none, settings: %d}\n", objects-1),
		dir + "templates/_helpers.tpl": `{{- define "shop.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}
`,
		dir + "templates/site.yaml": `apiVersion: v1
kind: ConfigMap
metadata:
  name: site
  labels: {{- include "shop.labels" . | nindent 4 }}
data:
  host: {{ .Values.host | quote }}
  region: {{ .Values.region | quote }}
  tls: {{ .Capabilities.APIVersions.Has "cert-manager.io/v1" | quote }}
`,
		dir + "templates/settings.yaml": `{{- range $i := until (int .Values.settings) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: config-{{ $i }}
  labels: {{- include "shop.labels" $ | nindent 4 }}
data:
  padding: "{{ range $j := until 14 }}{{ printf "%d/%d" $i $j | sha256sum }}{{ end }}"
{{- end }}
`,
	}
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

// servedAPIs is what a cluster with a few operators reports.
func servedAPIs() []string {
	return strings.Split(`v1 Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount
acme.cert-manager.io/v1 Challenge Order
admissionregistration.k8s.io/v1 MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration
apiextensions.k8s.io/v1 CustomResourceDefinition
apiregistration.k8s.io/v1 APIService
apps/v1 ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet
authentication.k8s.io/v1 SelfSubjectReview TokenReview
authorization.k8s.io/v1 LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview
autoscaling/v1 HorizontalPodAutoscaler
autoscaling/v2 HorizontalPodAutoscaler
batch/v1 CronJob Job
cert-manager.io/v1 Certificate CertificateRequest ClusterIssuer Issuer
certificates.k8s.io/v1 CertificateSigningRequest
cilium.io/v2 CiliumClusterwideNetworkPolicy CiliumEndpoint CiliumIdentity CiliumNetworkPolicy CiliumNode CiliumNodeConfig
coordination.k8s.io/v1 Lease
discovery.k8s.io/v1 EndpointSlice
events.k8s.io/v1 Event
external-secrets.io/v1 ClusterExternalSecret ClusterSecretStore ExternalSecret SecretStore
flowcontrol.apiserver.k8s.io/v1 FlowSchema PriorityLevelConfiguration
gateway.networking.k8s.io/v1 GRPCRoute Gateway GatewayClass HTTPRoute
gateway.networking.k8s.io/v1beta1 Gateway GatewayClass HTTPRoute ReferenceGrant
metrics.k8s.io/v1beta1 NodeMetrics PodMetrics
monitoring.coreos.com/v1 Alertmanager PodMonitor Probe Prometheus PrometheusRule ServiceMonitor ThanosRuler
monitoring.coreos.com/v1alpha1 AlertmanagerConfig PrometheusAgent ScrapeConfig
networking.k8s.io/v1 IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR
node.k8s.io/v1 RuntimeClass
pennant.dev/v1alpha1 AppliedBundle
policy/v1 PodDisruptionBudget
rbac.authorization.k8s.io/v1 ClusterRole ClusterRoleBinding Role RoleBinding
resource.k8s.io/v1 DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice
scheduling.k8s.io/v1 PriorityClass
snapshot.storage.k8s.io/v1 VolumeSnapshot VolumeSnapshotClass VolumeSnapshotContent
storage.k8s.io/v1 CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment VolumeAttributesClass`, "\n")
}
