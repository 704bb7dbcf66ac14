# One replica at a time. A lone replica, or one that is not ready, never blocks a drain.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: pennant-hub, namespace: pennant-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: pennant-hub}
