# The agent, without its CRD (../crds/spoke) and join token. `pennant join` applies these files and adds both.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- rbac.yaml
- deployment.yaml
