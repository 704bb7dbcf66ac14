apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  # A string that is exactly one expression takes its type: here, a number.
  replicas: ${{ values.replicas }}
  template:
    metadata:
      labels:
        region: ${{ cluster.labels.region }}
    spec:
      containers:
      - name: web
        image: nginx:${{ values.tag }}
        ports:
        - {name: http, containerPort: 80}
        envFrom:
        - configMapRef: {name: web}
