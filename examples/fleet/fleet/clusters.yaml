# Labels decide what a cluster gets. Values are facts about it, which templates read as cluster.values.
apiVersion: pennant.dev/v1alpha1
kind: SpokeCluster
metadata:
  name: prod-eu
  labels: {env: prod, region: eu}
spec:
  values: {domain: eu.example.com}
---
apiVersion: pennant.dev/v1alpha1
kind: SpokeCluster
metadata:
  name: prod-us
  labels: {env: prod, region: us}
spec:
  values: {domain: us.example.com, currency: USD}
---
apiVersion: pennant.dev/v1alpha1
kind: SpokeCluster
metadata:
  name: staging
  labels: {env: staging, region: eu}
spec:
  values: {domain: staging.example.com}
