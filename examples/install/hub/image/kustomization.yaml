apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
- {name: pennant-hub, newName: mirror.example.com/pennant/pennant-hub, newTag: v1.0.0}
patches:
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: pennant-hub, namespace: pennant-system}
    spec:
      template:
        spec:
          imagePullSecrets: [{name: mirror-login}]
