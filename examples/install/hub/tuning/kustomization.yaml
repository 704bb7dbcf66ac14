apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: Deployment, name: pennant-hub}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --log-level=debug}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --offline-after=1m}
    - op: replace
      path: /spec/template/spec/initContainers/0/resources
      value: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 4Gi}}
    - op: replace
      path: /spec/template/spec/containers/0/resources
      value: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 4Gi}}
