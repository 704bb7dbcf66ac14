apiVersion: pennant.dev/v1alpha1
kind: Placement
metadata:
  name: migrate
spec:
  clusters:
    selector:
      matchLabels: {env: prod}
  template:
    path: apps/migrate
    defaultNamespace: database
  values:
    # A Job cannot be edited, so a change here replaces it and it runs again.
    schema: 1
---
apiVersion: pennant.dev/v1alpha1
kind: Projection
metadata:
  name: migrate
spec:
  placementRef: {name: migrate}
  resources:
  - {apiVersion: batch/v1, kind: Job}
