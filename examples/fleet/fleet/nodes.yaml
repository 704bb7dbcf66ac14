# With clusters in place of placementRef, a Projection mirrors objects whoever made them.
apiVersion: pennant.dev/v1alpha1
kind: Projection
metadata:
  name: nodes
spec:
  clusters:
    selector:
      matchLabels: {env: prod, region: eu}
  resources:
  - {apiVersion: v1, kind: Node}
