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
          containers:
          - name: hub
            env:
            - {name: HTTPS_PROXY, value: "http://proxy.example.com:3128"}
            - {name: HTTP_PROXY, value: $(HTTPS_PROXY)}
            - {name: NO_PROXY, value: "$(KUBERNETES_SERVICE_HOST),.svc,.cluster.local,.internal.example.com"}
