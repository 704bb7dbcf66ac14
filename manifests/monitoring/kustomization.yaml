# For a hub that runs the Prometheus Operator. Grafana's sidecar finds the dashboard by its label.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pennant-system
resources:
- podmonitor.yaml
- alerts.yaml
configMapGenerator:
- name: pennant-dashboard
  files: [pennant.json=dashboard.json]
  options:
    disableNameSuffixHash: true
    labels: {grafana_dashboard: "1"}
