apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: pennant-hub, namespace: pennant-system}
    spec:
      template:
        spec:
          initContainers:
          - name: setup
            args:
            - setup
            - --branch=live
            - --git-secret=git-login
            - --repo=https://git.example.com/fleet.git
