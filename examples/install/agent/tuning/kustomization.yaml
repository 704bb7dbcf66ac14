apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: Deployment, name: pennant-agent}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --log-level=debug}
    - op: replace
      path: /spec/template/spec/containers/0/resources
      value: {requests: {cpu: 500m, memory: 128Mi}, limits: {memory: 1Gi}}
