apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- deployment.yaml
- service.yaml
labels:
- pairs: {app.kubernetes.io/name: web}
  includeSelectors: true
# The name's hash follows each cluster's final content, so a new value rolls the pods.
configMapGenerator:
- name: web
  literals:
  - GREETING=${{ values.greeting }} from ${{ cluster.name }}
  - PUBLIC_URL=https://${{ cluster.values.domain }}
  # A missing key is an error, unless you give a default.
  - CURRENCY=${{ cluster.values.?currency.orValue("EUR") }}
