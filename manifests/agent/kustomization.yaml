# The agent, with its defaults. It waits for the token that `pennant join` issues.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- definitions
- namespace.yaml
- rbac.yaml
- deployment.yaml
