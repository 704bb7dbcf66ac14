apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
- {name: pennant-agent, newName: mirror.example.com/pennant/pennant-agent, newTag: v1.0.0}
patches:
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: pennant-agent, namespace: pennant-agent}
    spec:
      template:
        spec:
          imagePullSecrets: [{name: mirror-login}]
