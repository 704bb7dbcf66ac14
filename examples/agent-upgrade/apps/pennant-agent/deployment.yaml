# Only the image. The rest of the Deployment stays as `pennant join` made it, with that cluster's options.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pennant-agent
  namespace: pennant-agent
spec:
  template:
    spec:
      containers:
      - name: agent
        image: ${{ values.image }}
