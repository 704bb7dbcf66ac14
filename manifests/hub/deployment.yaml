apiVersion: apps/v1
kind: Deployment
metadata: {name: pennant-hub, namespace: pennant-system}
spec:
  # The store is a local folder, so there is never more than one pod.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: pennant-hub}
  template:
    metadata:
      labels: {app.kubernetes.io/name: pennant-hub}
    spec:
      serviceAccountName: pennant-hub
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: hub
        image: pennant-hub:unpublished
        args:
        - --store=/store
        - --gateway-listen=:9443
        - --proxy-listen=:9444
        - --webhook-listen=:9292
        - --health-listen=:8081
        ports:
        - {name: gateway, containerPort: 9443, protocol: TCP}
        - {name: proxy, containerPort: 9444, protocol: TCP}
        - {name: webhook, containerPort: 9292, protocol: TCP}
        - {name: health, containerPort: 8081, protocol: TCP}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests: {cpu: 100m, memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: store, mountPath: /store}
        - {name: tmp, mountPath: /tmp}
      volumes:
      # The hub rebuilds lost layers from git.
      - {name: store, emptyDir: {}}
      - {name: tmp, emptyDir: {}}
