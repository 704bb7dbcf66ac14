# Copy fleet/ and apps/ into your fleet repository. To upgrade the agents, change the image and push.
apiVersion: pennant.dev/v1alpha1
kind: Placement
metadata:
  name: pennant-agent
spec:
  clusters: {all: true}
  template:
    path: apps/pennant-agent
  values:
    image: registry.example.com/pennant/pennant-agent:v1.1.0
  # An agent whose image cannot start cannot take a fix either, and an offline cluster does not halt a rollout.
  # So look at the first clusters before you approve the rest.
  rollout:
    stages:
    - name: canary
      selector:
        matchLabels: {env: staging}
    - name: rest
      approval: Manual
      maxConcurrent: 10%
