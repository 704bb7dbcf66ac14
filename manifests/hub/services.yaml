# Neither Service sets a type, so one that you set survives an upgrade.
apiVersion: v1
kind: Service
metadata: {name: pennant-gateway, namespace: pennant-system}
spec:
  selector: {app.kubernetes.io/name: pennant-hub}
  ports:
  - {name: gateway, port: 443, targetPort: gateway, protocol: TCP}
---
apiVersion: v1
kind: Service
metadata: {name: pennant-webhook, namespace: pennant-system}
spec:
  selector: {app.kubernetes.io/name: pennant-hub}
  ports:
  - {name: webhook, port: 80, targetPort: webhook, protocol: TCP}
