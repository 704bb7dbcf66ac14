apiVersion: pennant.dev/v1alpha1
kind: Release
metadata:
  creationTimestamp: "2026-12-31T22:29:39Z"
  generation: 2
  labels:
    pennant.dev/placement: web
  name: web-1
  namespace: test-1
  resourceVersion: "260"
  uid: 256f877f-06bd-4f7a-ad24-7e905307dfd0
spec:
  number: 1
  placement: web
  placementSpec: eyJzb3VyY2VSZWYiOnsia2luZCI6IkdpdFJlcG9zaXRvcnkiLCJuYW1lIjoicmVwbyJ9LCJjbHVzdGVycyI6eyJhbGwiOnRydWV9LCJ0ZW1wbGF0ZSI6eyJwYXRoIjoid2ViIn0sIm1vZGUiOiJFbmZvcmNlIiwiYWRvcHRpb25Qb2xpY3kiOiJBZG9wdCIsImVtcHR5UG9saWN5IjoiSG9sZCIsImRlbGV0aW9uUG9saWN5IjoiRGVsZXRlIiwicHJ1bmVMaW1pdCI6MX0=
  revision: sha1:9a6bc446d898a91db65cd822bf988bfd0b38d5ed
  sourceRef:
    kind: GitRepository
    name: repo
status:
  clusters: H4sIAAAAAAAA/3zLsbHDIAwG4P6N8dcuwA+wpFVyKQCJxEXwnXHS+Lx7NsgA3wnTh0FO1K0f1g8IgloyDb5Fi5jQ88sGBI3nooldaNVhwv7uA3L7Acfaq0H8wrTE5MlN2O2zjnXrEIxn9sI5lRpCUmLK7LWkWJXmuTQmKk1d+SeNprju1/X3DQAA//91UvFOrQAAAA==
  finishTime: "2026-12-31T22:29:40Z"
  phase: Complete
  startTime: "2026-12-31T22:29:39Z"
