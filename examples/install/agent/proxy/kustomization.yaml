apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: pennant-agent, namespace: pennant-agent}
    spec:
      template:
        spec:
          containers:
          - name: agent
            env:
            - {name: HTTPS_PROXY, valueFrom: {secretKeyRef: {name: proxy-login, key: url}}}
            - {name: HTTP_PROXY, value: $(HTTPS_PROXY)}
            - {name: NO_PROXY, value: "$(KUBERNETES_SERVICE_HOST),.svc,.cluster.local"}
