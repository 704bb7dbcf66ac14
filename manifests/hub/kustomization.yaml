# The hub, without its CRDs (../crds/hub, ../crds/flux) and keys. `pennant install` applies these files and adds both.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespaces.yaml
- rbac.yaml
- roles.yaml
- services.yaml
- proxy.yaml
- deployment.yaml
