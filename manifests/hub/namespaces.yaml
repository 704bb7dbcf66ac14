apiVersion: v1
kind: Namespace
metadata:
  name: pennant-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: Namespace
metadata:
  name: fleet
