apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
- {name: pennant-ca, namespace: pennant-system, files: [ca.crt]}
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
            env: [{name: SSL_CERT_DIR, value: /etc/pennant/ca}]
            volumeMounts: [{name: ca, mountPath: /etc/pennant/ca, readOnly: true}]
          volumes: [{name: ca, configMap: {name: pennant-ca}}]
