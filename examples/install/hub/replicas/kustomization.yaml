apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: Deployment, name: pennant-hub}
  patch: |
    - {op: replace, path: /spec/replicas, value: 3}
    - {op: replace, path: /spec/strategy, value: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}
    - {op: replace, path: /spec/template/spec/containers/0/args/0, value: "--store=oci://registry.example.com/pennant/layers"}
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: pennant-hub, namespace: pennant-system}
    spec:
      template:
        spec:
          containers:
          - name: hub
            lifecycle: {preStop: {sleep: {seconds: 5}}}
            env: [{name: DOCKER_CONFIG, value: /etc/pennant/store}]
            volumeMounts:
            - {mountPath: /store, $patch: delete}
            - {name: store-login, mountPath: /etc/pennant/store, readOnly: true}
          volumes:
          - {name: store, $patch: delete}
          - name: store-login
            secret:
              secretName: store-login
              items: [{key: .dockerconfigjson, path: config.json}]
