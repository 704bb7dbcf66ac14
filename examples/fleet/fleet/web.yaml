apiVersion: pennant.dev/v1alpha1
kind: Placement
metadata:
  name: web
spec:
  clusters: {all: true}
  template:
    path: apps/web
    defaultNamespace: web
  # A change that would delete more of its objects from a cluster waits for pennant approve.
  pruneLimit: 50%
  values:
    greeting: Hello
    replicas: 1
    tag: "1.29"
  overrides:
  # Production runs more replicas, of the version that staging has proved.
  - selector:
      matchLabels: {env: prod}
    values:
      replicas: 3
      tag: "1.28"
---
# One ProjectedStatus on the hub for each Deployment that the Placement delivered.
apiVersion: pennant.dev/v1alpha1
kind: Projection
metadata:
  name: web
spec:
  placementRef: {name: web}
  resources:
  - {apiVersion: apps/v1, kind: Deployment}
